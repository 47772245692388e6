// Blocks an SM by named barriers and the preferred carve-out, and the shared memory that the driver reserves.
#include <cstdio>

template <int LAST> __global__ void barriers(int *out) {
    asm volatile("bar.sync %0, 32;" ::"n"(LAST));
    out[threadIdx.x] = 1;
}

__global__ void barrier_in_register(int *out) { asm volatile("bar.sync %0, 32;" ::"r"(*out)); }

__global__ void plain(int *out) { out[threadIdx.x] = 1; }

#define SPECIAL(name) \
    asm("mov.u32 %0, %%" #name ";" : "=r"(value)); \
    printf(#name " %u\n", value)

__global__ void reserve() {
    unsigned value;
    SPECIAL(reserved_smem_offset_begin);
    SPECIAL(reserved_smem_offset_end);
    SPECIAL(reserved_smem_offset_cap);
    SPECIAL(reserved_smem_offset_0);
    SPECIAL(reserved_smem_offset_1);
}

int blocks(void (*kernel)(int *), size_t shared) {
    int count;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, 32, shared);
    return count;
}

void print_by_shared_memory() {
    for (size_t shared : {0, 1000, 7168, 16384, 40000}) printf(" %d", blocks(plain, shared));
    printf("\n");
}

int main() {
    printf("barriers:");
    for (auto kernel : {plain, barriers<0>, barriers<1>, barriers<2>, barriers<4>, barriers<15>, barrier_in_register}) printf(" %d", blocks(kernel, 0));
    printf("\n");
    for (int percent : {0, 1, 4, 14, 15, 25, 50, 99, 100, -1}) {
        cudaFuncSetAttribute(plain, cudaFuncAttributePreferredSharedMemoryCarveout, percent);
        printf("carve-out %d:", percent);
        print_by_shared_memory();
    }
    for (auto preference : {cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual, cudaFuncCachePreferNone}) {
        cudaFuncSetCacheConfig(plain, preference);
        printf("the kernel's cache preference %d:", preference);
        print_by_shared_memory();
    }
    for (auto preference : {cudaFuncCachePreferShared, cudaFuncCachePreferEqual, cudaFuncCachePreferNone, cudaFuncCachePreferL1}) {
        cudaDeviceSetCacheConfig(preference);
        printf("the device's cache preference %d:", preference);
        print_by_shared_memory();
    }
    cudaFuncSetCacheConfig(plain, cudaFuncCachePreferEqual);
    printf("both:");
    print_by_shared_memory();
    cudaFuncSetAttribute(plain, cudaFuncAttributePreferredSharedMemoryCarveout, 25);
    printf("and a carve-out:");
    print_by_shared_memory();
    reserve<<<1, 1>>>();
    cudaDeviceSynchronize();
}
