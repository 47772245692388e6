// Puts `pinned` allocatables in CUDA's pinned memory. gfortran allocates with malloc, and the program is linked with
// --wrap.
#include "pinned.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

namespace {

// A bit for each of this thread's next allocations, from the lowest: whether it is to be pinned.
thread_local unsigned long long pin_next;

struct Pinned {
    std::mutex mutex;
    // The size is 0 if the memory has gone with cudaDeviceReset.
    std::map<void *, size_t> sizes;
};

// Never destroyed, as `free` is called until the very end.
Pinned &pinned() {
    static Pinned *all = new Pinned;
    return *all;
}

// Fortran frees a program's variables for it, so what is left at the end is no leak.
void free_all() {
    const std::lock_guard lock(pinned().mutex);
    for (auto &[memory, bytes] : pinned().sizes) {
        if (bytes) cudaFreeHost(memory);
        bytes = 0;
    }
}

void *allocate_pinned(size_t bytes) {
    void *memory = nullptr;
    if (!bytes || cudaMallocHost(&memory, bytes) != cudaSuccess) return nullptr;
    [[maybe_unused]] static const int registered = std::atexit(free_all);
    const std::lock_guard lock(pinned().mutex);
    pinned().sizes[memory] = bytes;
    return memory;
}

}  // namespace

bool free_if_pinned(void *memory) {
    const std::lock_guard lock(pinned().mutex);
    const auto found = pinned().sizes.find(memory);
    if (found == pinned().sizes.end()) return false;
    if (found->second) cudaFreeHost(memory);
    pinned().sizes.erase(found);
    return true;
}

void *reallocate_if_pinned(void *memory, size_t bytes) {
    size_t kept = 0;
    {
        const std::lock_guard lock(pinned().mutex);
        const auto found = pinned().sizes.find(memory);
        if (found == pinned().sizes.end()) return nullptr;
        kept = std::min(found->second, bytes);
    }
    void *moved = allocate_pinned(bytes);
    if (!moved) moved = std::malloc(std::max<size_t>(bytes, 1));
    if (!moved) std::abort();
    std::memcpy(moved, memory, kept);
    free_if_pinned(memory);
    return moved;
}

void forget_pinned() {
    const std::lock_guard lock(pinned().mutex);
    for (auto &[memory, bytes] : pinned().sizes) bytes = 0;
}

extern "C" {

void wsf_pin(unsigned long long objects) { pin_next = objects; }

void *__real_malloc(size_t bytes);

// As with nvfortran, memory that can't be pinned is pageable.
void *__wrap_malloc(size_t bytes) {
    const unsigned long long wanted = pin_next;
    pin_next = 0;
    void *memory = wanted & 1 ? allocate_pinned(bytes) : nullptr;
    pin_next = wanted >> 1;
    return memory ? memory : __real_malloc(bytes);
}

}  // extern "C"
