// Prints the toolkit's blocks an SM for each line of stdin: a GPU's limits, then threads, registers, shared bytes,
// barriers and the preferred carve-out.
#include <cstdio>
#include <cuda_occupancy.h>

int main() {
    cudaOccDeviceProp gpu;
    gpu.warpSize = 32, gpu.numSms = 1;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024, kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    cudaOccDeviceState state;
    for (int threads; 15 == std::scanf("%d %d %d %d %d %d %zu %zu %zu %zu %d %d %zu %d %d", &gpu.computeMajor, &gpu.computeMinor,
                                       &gpu.maxThreadsPerBlock, &gpu.maxThreadsPerMultiprocessor, &gpu.regsPerBlock,
                                       &gpu.regsPerMultiprocessor, &gpu.sharedMemPerBlock, &gpu.sharedMemPerMultiprocessor,
                                       &gpu.sharedMemPerBlockOptin, &gpu.reservedSharedMemPerBlock, &threads, &kernel.numRegs,
                                       &kernel.maxDynamicSharedSizeBytes, &kernel.numBlockBarriers, &state.carveoutConfig);) {
        cudaOccResult result;
        // Before Volta, only this is read.
        state.cacheConfig = state.carveoutConfig == 0 ? CACHE_PREFER_L1 : state.carveoutConfig == 50 ? CACHE_PREFER_EQUAL : CACHE_PREFER_NONE;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads, kernel.maxDynamicSharedSizeBytes)) return 1;
        std::printf("%d\n", result.activeBlocksPerMultiprocessor);
    }
}
