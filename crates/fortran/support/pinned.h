// The memory of `pinned` allocatables.
#pragma once

#include <cstddef>

// Returns false if the memory is malloc's.
bool free_if_pinned(void *memory);
// Returns null if the memory is malloc's.
void *reallocate_if_pinned(void *memory, size_t bytes);
// After cudaDeviceReset, which has freed it all.
void forget_pinned();
