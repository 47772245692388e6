// Preloaded into each version of a program that is being compared. The first run records the seeds of its random
// numbers in the folder $WARPSIGHT_SEEDS, and later runs get the same ones, so that all work on the same input.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

// The values that one function has had, in order.
struct Record {
    const char *name;
    uint64_t most_calls;
    std::atomic<uint64_t> calls{0};

    // What this call had in the first run that made it.
    int64_t repeat(int64_t value) {
        const uint64_t call = calls++;
        const char *folder = std::getenv("WARPSIGHT_SEEDS");
        if (folder == nullptr || call >= most_calls) return value;
        const int callers_errno = errno;
        char path[PATH_MAX];
        std::snprintf(path, sizeof path, "%s/%s", folder, name);
        const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (file >= 0) {
            int64_t recorded;
            if (pread(file, &recorded, sizeof recorded, call * sizeof recorded) == sizeof recorded) {
                value = recorded;
            } else if (pwrite(file, &value, sizeof value, call * sizeof value) < 0) {
                // The runs will then differ, and the comparison says so.
            }
            close(file);
        }
        errno = callers_errno;
        return value;
    }
};

constexpr uint64_t MOST_SEEDS = 1 << 16;
// A program that goes on asking for the time is waiting, and must see it pass.
constexpr uint64_t MOST_TIMES = 16;

template <class Function>
Function *original(const char *name) {
    return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

void srand(unsigned seed) noexcept {
    static Record seeds{"srand", MOST_SEEDS};
    original<void(unsigned)>("srand")(seeds.repeat(seed));
}

void srandom(unsigned seed) noexcept {
    static Record seeds{"srandom", MOST_SEEDS};
    original<void(unsigned)>("srandom")(seeds.repeat(seed));
}

void srand48(long seed) noexcept {
    static Record seeds{"srand48", MOST_SEEDS};
    original<void(long)>("srand48")(seeds.repeat(seed));
}

time_t time(time_t *result) noexcept {
    static Record times{"time", MOST_TIMES};
    timespec clock{};
    clock_gettime(CLOCK_REALTIME, &clock);
    const time_t now = times.repeat(clock.tv_sec);
    if (result != nullptr) *result = now;
    return now;
}

// std::random_device::_M_getval()
unsigned _ZNSt13random_device9_M_getvalEv(void *) {
    static Record values{"random_device", MOST_SEEDS};
    unsigned value = 0;
    while (getrandom(&value, sizeof value, 0) < 0 && errno == EINTR) {
    }
    return values.repeat(value);
}

}  // extern "C"
