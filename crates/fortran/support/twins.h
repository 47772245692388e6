// Each device variable of a translated program is an ordinary Fortran variable with a twin in device memory.
#pragma once
#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

// Fortran 2018's C descriptor, as gfortran lays it out. Its header does not come with g++.
struct Data {
    char *start;
    size_t element;
    int version;
    int8_t rank, attribute;
    int16_t type;
    struct Axis { ptrdiff_t lower, extent, step; } axis[15];

    static constexpr int16_t C_POINTER = 7;

    bool has_gaps() const {
        ptrdiff_t step = element;
        for (int at = 0; at < rank; at++) {
            if (axis[at].extent > 1 && axis[at].step != step) return true;
            step *= axis[at].extent;
        }
        return false;
    }

    size_t bytes() const {
        size_t bytes = element;
        for (int at = 0; at < rank; at++) bytes *= axis[at].extent > 0 ? axis[at].extent : 0;
        return bytes;
    }
    char *address() const { return type == C_POINTER ? *reinterpret_cast<char **>(start) : start; }
    size_t unit() const { return type == C_POINTER ? 1 : element; }
    long long number() const {
        return element == 8 ? *(int64_t *)start : element == 4 ? *(int32_t *)start : element == 2 ? *(int16_t *)start : *(int8_t *)start;
    }
};

// The host's copy of managed data is the true one, except while a kernel runs.
enum Flags { MANAGED = 1, HAS_VALUE = 2, HOLDS_ADDRESSES = 4 };

struct Twin {
    char *host, *device;
    size_t bytes;
    int flags;
    // The device memory is a symbol's, or C's, so it is not ours to free.
    bool is_borrowed;
    cudaStream_t stream = nullptr;
    // A copy that an OpenACC loop made of host data.
    bool is_temporary = false;
    // Each device has its own copy of a module's data of fixed size.
    bool is_module_data = false;
};

// A statement has no status to return, so a failure ends the program, as it does with nvfortran.
[[noreturn]] inline void stop(const char *what, const char *why) {
    std::fprintf(stderr, "%s failed: %s\n", what, why);
    std::exit(1);
}

inline void require(cudaError_t status, const char *what) {
    if (status != cudaSuccess) stop(what, cudaGetErrorString(status));
}

class Twins {
    std::recursive_mutex mutex;
    bool has_bound_modules = false;
    bool is_binding = false;
    std::vector<void (*)()> binders;
    std::map<int, std::vector<Twin>> of_other_devices;

public:
    std::map<char *, Twin> by_host;
    // Kernels, symbols and external procedures, as each unit's constructor lists them.
    std::map<long long, const void *> by_key;
    // A foreign procedure has been given managed data, so for now the device's copy is the true one.
    bool has_lent_managed = false;
    cudaStream_t default_stream = nullptr;

    // Never destroyed, as `free` is called until the very end.
    static Twins &all() {
        static Twins *twins = new Twins;
        return *twins;
    }

    void add_binder(void (*binder)()) {
        binders.push_back(binder);
        has_bound_modules = false;
    }

    void bind_modules() {
        std::lock_guard lock(mutex);
        has_bound_modules = true;
        is_binding = true;
        for (const auto binder : binders) binder();
        is_binding = false;
    }

    void change_device(int from, int to) {
        std::lock_guard lock(mutex);
        for (auto entry = by_host.begin(); entry != by_host.end();) {
            if (entry->second.is_module_data) of_other_devices[from].push_back(entry->second);
            entry = entry->second.is_module_data ? by_host.erase(entry) : std::next(entry);
        }
        for (const Twin &twin : of_other_devices[to]) by_host[twin.host] = twin;
        of_other_devices.erase(to);
        has_bound_modules = false;
    }

    // The address for code that uses it on the device, such as a library's.
    char *lend(char *host) {
        const Twin *twin = find(host);
        if (twin && twin->flags & MANAGED && !has_lent_managed) {
            copy_managed(true);
            has_lent_managed = true;
        }
        return on_device(host);
    }

    void take_back() {
        if (!has_lent_managed) return;
        has_lent_managed = false;
        cudaDeviceSynchronize();
        copy_managed(false);
    }

    Twin *find(const char *host) {
        std::lock_guard lock(mutex);
        if (!has_bound_modules) bind_modules();
        auto after = by_host.upper_bound(const_cast<char *>(host));
        if (after == by_host.begin()) return nullptr;
        Twin &twin = (--after)->second;
        return host < twin.host + twin.bytes ? &twin : nullptr;
    }

    // An address without a twin stays as it is, so that a kernel's use of it is reported.
    char *on_device(char *host) {
        const Twin *twin = find(host);
        return twin ? twin->device + (host - twin->host) : host;
    }

    char *true_copy(char *host) {
        const Twin *twin = find(host);
        return twin && twin->flags & MANAGED ? host : on_device(host);
    }

    void add(const Twin &twin) {
        std::lock_guard lock(mutex);
        by_host[twin.host] = twin;
        by_host[twin.host].is_module_data = is_binding;
        // Fortran frees a program's variables for it, so what is left at the end is no leak.
        [[maybe_unused]] static const int registered = std::atexit([] {
            for (const auto &[device, twins] : all().of_other_devices)
                for (const Twin &other : twins)
                    if (!other.is_borrowed) cudaFree(other.device);
            while (!all().by_host.empty()) all().forget(all().by_host.begin()->first);
        });
    }

    void forget(void *host) {
        std::lock_guard lock(mutex);
        const auto found = by_host.find(static_cast<char *>(host));
        if (found == by_host.end()) return;
        if (!found->second.is_borrowed) cudaFree(found->second.device);
        by_host.erase(found);
    }

    void copy_managed(bool to_device) {
        std::lock_guard lock(mutex);
        for (auto &[host, twin] : by_host) {
            if (!(twin.flags & MANAGED)) continue;
            // The descriptors in a structure are known by the addresses in them.
            std::vector<char *> words(twin.flags & HOLDS_ADDRESSES ? twin.bytes / sizeof(char *) : 0);
            char **own = reinterpret_cast<char **>(host);
            void *staged = words.empty() ? static_cast<void *>(host) : words.data();
            if (to_device) {
                for (size_t at = 0; at < words.size(); at++) words[at] = on_device(own[at]);
                cudaMemcpy(twin.device, staged, twin.bytes, cudaMemcpyDefault);
            } else if (cudaMemcpy(staged, twin.device, twin.bytes, cudaMemcpyDefault) == cudaSuccess) {
                for (size_t at = 0; at < words.size(); at++)
                    if (!find(own[at])) own[at] = words[at];
            }
        }
    }
};
