// cudaHostRegister. Whole pages of private memory are swapped for the device's own, so they are the same bytes on both
// sides. The rest shares its pages with other data, and is brought into step before and after each call.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>

#include "client.h"

namespace {

struct Mirror {
    char *own;
    char *on_device;
    // What both held when they were last in step.
    std::string agreed;
};

struct Registration {
    size_t bytes;
    int device;
    char *shared;
    size_t shared_bytes;
};

struct Registry {
    std::recursive_mutex lock;
    std::map<char *, Registration> registrations;
    std::multimap<char *, Mirror> mirrors;
};

Registry &registered() {
    static Registry *only = new Registry;
    return *only;
}

std::atomic<bool> has_registered;

// A program may free memory that it has not unregistered.
bool is_mapped(char *start, size_t bytes) {
    const size_t offset = Word(start).bits % getpagesize();
    return !msync(start - offset, offset + bytes, MS_ASYNC);
}

void bring_into_step(Mirror &mirror) {
    char *agreed = mirror.agreed.data();
    const size_t bytes = mirror.agreed.size();
    if (!is_mapped(mirror.own, bytes)) return;
    for (const auto &[from, to] : {std::pair(mirror.own, mirror.on_device), {mirror.on_device, mirror.own}}) {
        if (!std::memcmp(from, agreed, bytes)) continue;
        for (size_t at = 0; at < bytes; at++) {
            const char value = from[at];
            if (value != agreed[at]) to[at] = agreed[at] = value;
        }
    }
}

cudaError_t register_memory(char *start, size_t bytes, unsigned flags) {
    const auto made = gpu::register_host_memory(start, bytes, flags);
    TRY(made);
    const std::lock_guard<std::recursive_mutex> lock(registered().lock);
    char *on_device = reach(made->on_device);
    std::memcpy(on_device, start, bytes);
    const size_t shared_bytes = made->shared_bytes.bits;
    char *shared = shared_bytes ? static_cast<char *>(made->shared_start) : start;
    if (shared_bytes) share_pages(shared, shared_bytes, made->on_device.bits + (shared - start));
    for (const auto &[first, end] : {std::pair(start, shared), {shared + shared_bytes, start + bytes}}) {
        if (first < end) registered().mirrors.insert({start, {first, on_device + (first - start), {first, end}}});
    }
    registered().registrations[start] = {bytes, this_thread().device, shared, shared_bytes};
    has_registered = true;
    return cudaSuccess;
}

void make_private(char *pages, size_t bytes) {
    void *own = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (own == MAP_FAILED) die("can't give registered memory back");
    std::memcpy(own, pages, bytes);
    if (mremap(own, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == MAP_FAILED)
        die("can't give registered memory back");
}

cudaError_t unregister_memory(char *start) {
    TRY(gpu::unregister_host_memory(start, false));
    {
        const std::lock_guard<std::recursive_mutex> lock(registered().lock);
        const Registration registration = registered().registrations[start];
        registered().registrations.erase(start);
        registered().mirrors.erase(start);
        if (registration.shared_bytes && is_mapped(registration.shared, registration.shared_bytes)) {
            make_private(registration.shared, registration.shared_bytes);
        }
    }
    return gpu::unregister_host_memory(start, true);
}

}  // namespace

void keep_registered_memory_in_step() {
    if (!has_registered) return;
    const std::lock_guard<std::recursive_mutex> lock(registered().lock);
    for (auto &[start, mirror] : registered().mirrors) bring_into_step(mirror);
}

bool may_be_registered(const void *pointer) {
    if (!has_registered) return false;
    const std::lock_guard<std::recursive_mutex> lock(registered().lock);
    auto after = registered().registrations.upper_bound(static_cast<char *>(const_cast<void *>(pointer)));
    if (after == registered().registrations.begin()) return false;
    --after;
    return pointer < after->first + after->second.bytes;
}

void unregister_all(int device) {
    std::vector<char *> starts;
    {
        const std::lock_guard<std::recursive_mutex> lock(registered().lock);
        for (const auto &[start, registration] : registered().registrations) {
            if (registration.device == device) starts.push_back(start);
        }
    }
    for (char *start : starts) unregister_memory(start);
}

RUNTIME_CALL(cudaHostRegister, register_memory(static_cast<char *>(start), bytes, flags), void *start, size_t bytes,
             unsigned flags)
RUNTIME_CALL(cudaHostUnregister, unregister_memory(static_cast<char *>(start)), void *start)
SAME_CALL(cuMemHostRegister, cudaHostRegister)
SAME_CALL(cuMemHostUnregister, cudaHostUnregister)
