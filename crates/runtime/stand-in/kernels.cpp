// A kernel's attributes and its occupancy.
#include <algorithm>

#include "modules.h"

namespace {

Answer<gpu::KernelAttributes> attributes_of(const void *function) {
    const Answer<gpu::FoundKernel> found = find_kernel(function);
    return found.status ? Answer<gpu::KernelAttributes>{found.status} : gpu::kernel_attributes(found->kernel);
}

cudaError_t get_kernel_attributes(cudaFuncAttributes *is, const void *function) {
    REQUIRE(is);
    const auto found = attributes_of(function);
    *is = {};
    is->sharedSizeBytes = found->shared_bytes;
    is->constSizeBytes = found->constant_bytes;
    is->localSizeBytes = found->local_bytes;
    is->maxThreadsPerBlock = found->most_threads;
    is->numRegs = found->registers;
    is->binaryVersion = found->binary_version;
    is->ptxVersion = found->ptx_version;
    is->maxDynamicSharedSizeBytes = found->most_dynamic_shared;
    is->preferredShmemCarveout = found->carveout;
    is->requiredClusterWidth = found->required_cluster[0];
    is->requiredClusterHeight = found->required_cluster[1];
    is->requiredClusterDepth = found->required_cluster[2];
    is->nonPortableClusterSizeAllowed = found->allows_large_clusters;
    return found;
}

cudaError_t get_kernel_attribute(int *value, CUfunction_attribute which, const void *function) {
    cudaFuncAttributes is;
    TRY(get_kernel_attributes(&is, function));
    // In the order of CUfunction_attribute.
    const int values[] = {is.maxThreadsPerBlock,
                          int(is.sharedSizeBytes),
                          int(is.constSizeBytes),
                          int(is.localSizeBytes),
                          is.numRegs,
                          is.ptxVersion,
                          is.binaryVersion,
                          is.cacheModeCA,
                          is.maxDynamicSharedSizeBytes,
                          is.preferredShmemCarveout,
                          is.clusterDimMustBeSet,
                          is.requiredClusterWidth,
                          is.requiredClusterHeight,
                          is.requiredClusterDepth,
                          is.nonPortableClusterSizeAllowed,
                          is.clusterSchedulingPolicyPreference};
    return unsigned(which) < std::size(values) ? answer(value, values[which])
                                               : fail(cudaErrorInvalidValue, "there is no such attribute");
}

cudaError_t set_kernel_attribute(const void *function, int which, int value) {
    return with_kernel(function, [&](KernelId kernel) { return gpu::set_kernel_attribute(kernel, which, value); });
}

cudaError_t prefer_kernel_cache(const void *function, int preference) {
    return with_kernel(function, [&](KernelId kernel) { return gpu::prefer_kernel_cache(kernel, preference); });
}

cudaError_t set_kernel_bank_size(const void *function, int size) {
    return with_kernel(function, [&](KernelId kernel) { return gpu::set_kernel_bank_size(kernel, size); });
}

// Programs count a kernel's parameters by asking until it fails, so that is no finding.
cudaError_t get_parameter(const void *function, size_t index, size_t *offset, size_t *bytes) {
    const auto found = find_kernel(function);
    TRY(found);
    if (index >= found->parameters.size()) return cudaErrorInvalidValue;
    offer(offset, found->parameters[index].offset);
    offer(bytes, found->parameters[index].bytes);
    return cudaSuccess;
}

cudaError_t get_occupancy(int *blocks, const void *function, int threads, size_t shared) {
    return with_kernel(function, [&](KernelId kernel) { return gpu::occupancy(kernel, threads, shared).into(blocks); });
}

cudaError_t get_best_dynamic_shared(size_t *bytes, const void *function, int blocks, int threads) {
    return with_kernel(function,
                       [&](KernelId kernel) { return gpu::best_dynamic_shared(kernel, blocks, threads).into(bytes); });
}

// The largest block among those that keep the most threads resident. Only this side can call `shared_for`.
cudaError_t get_best_block(int *grid, int *block, CUfunction function, CUoccupancyB2DSize shared_for, size_t shared,
                           int limit) {
    int most = 0, best = 0, best_blocks = 0;
    TRY(get_kernel_attribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    for (int threads = limit > 0 ? std::min(limit, most) : most; threads > 0; threads = (threads - 1) / 32 * 32) {
        int blocks = 0;
        TRY(get_occupancy(&blocks, function, threads, shared_for ? shared_for(threads) : shared));
        if (blocks * threads > best_blocks * best) {
            best = threads;
            best_blocks = blocks;
        }
    }
    return answer(grid, best_blocks * device_attribute(cudaDevAttrMultiProcessorCount)) ?: answer(block, best);
}

}  // namespace

RUNTIME_CALL(cudaFuncGetName, find_kernel(stub).status ?: answer(name, name_of(stub)), const char **name,
             const void *stub)
RUNTIME_CALL(cudaFuncGetParamInfo, get_parameter(stub, index, offset, bytes), const void *stub, size_t index,
             size_t *offset, size_t *bytes)
RUNTIME_CALL(cudaFuncGetAttributes, get_kernel_attributes(is, stub), cudaFuncAttributes *is, const void *stub)
RUNTIME_CALL(cudaFuncSetAttribute, set_kernel_attribute(stub, which, value), const void *stub, cudaFuncAttribute which,
             int value)
RUNTIME_CALL(cudaKernelSetAttributeForDevice, check_device(device) ?: set_kernel_attribute(kernel, which, value),
             cudaKernel_t kernel, cudaFuncAttribute which, int value, int device)
RUNTIME_CALL(cudaFuncSetCacheConfig, prefer_kernel_cache(stub, preference), const void *stub, cudaFuncCache preference)
RUNTIME_CALL(cudaFuncSetSharedMemConfig, set_kernel_bank_size(stub, banks), const void *stub, cudaSharedMemConfig banks)
RUNTIME_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor, get_occupancy(blocks, stub, threads, shared), int *blocks,
             const void *stub, int threads, size_t shared)
RUNTIME_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, get_occupancy(blocks, stub, threads, shared),
             int *blocks, const void *stub, int threads, size_t shared, unsigned)
RUNTIME_CALL(cudaOccupancyAvailableDynamicSMemPerBlock, get_best_dynamic_shared(bytes, stub, blocks, threads),
             size_t *bytes, const void *stub, int blocks, int threads)
RUNTIME_CALL(cudaOccupancyMaxPotentialClusterSize,
             attributes_of(stub).into(blocks, &gpu::KernelAttributes::largest_cluster), int *blocks, const void *stub,
             const cudaLaunchConfig_t *)

DRIVER_CALL(cuFuncGetAttribute, get_kernel_attribute(value, which, function), int *value, CUfunction_attribute which,
            CUfunction function)
DRIVER_CALL(cuFuncLoad, find_kernel(function), CUfunction function)
#if CUDA_VERSION >= 12040
DRIVER_CALL(cuFuncIsLoaded, find_kernel(function).status ?: answer(state, CU_FUNCTION_LOADING_STATE_LOADED),
            CUfunctionLoadingState *state, CUfunction function)
#endif
DRIVER_CALL(cuKernelGetAttribute, get_kernel_attribute(value, which, kernel), int *value, CUfunction_attribute which,
            CUkernel kernel, CUdevice)
DRIVER_CALL(cuKernelSetAttribute, set_kernel_attribute(kernel, which, value), CUfunction_attribute which, int value,
            CUkernel kernel, CUdevice)
DRIVER_CALL(cuKernelSetCacheConfig, prefer_kernel_cache(kernel, preference), CUkernel kernel, CUfunc_cache preference,
            CUdevice)
#define BEST_BLOCK int *grid, int *block, CUfunction function, CUoccupancyB2DSize shared_for, size_t shared, int limit
DRIVER_CALL(cuOccupancyMaxPotentialBlockSize, get_best_block(grid, block, function, shared_for, shared, limit),
            BEST_BLOCK)
DRIVER_CALL(cuOccupancyMaxPotentialBlockSizeWithFlags, get_best_block(grid, block, function, shared_for, shared, limit),
            BEST_BLOCK, unsigned)
SAME_SYMBOL(cuFuncGetName, cudaFuncGetName)
SAME_SYMBOL(cuKernelGetName, cudaFuncGetName)
SAME_SYMBOL(cuFuncGetParamInfo, cudaFuncGetParamInfo)
SAME_SYMBOL(cuKernelGetParamInfo, cudaFuncGetParamInfo)
SAME_CALL(cuFuncSetAttribute, cudaFuncSetAttribute)
SAME_CALL(cuFuncSetCacheConfig, cudaFuncSetCacheConfig)
SAME_CALL(cuFuncSetSharedMemConfig, cudaFuncSetSharedMemConfig)
SAME_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, cudaOccupancyMaxActiveBlocksPerMultiprocessor)
SAME_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)
SAME_CALL(cuOccupancyAvailableDynamicSMemPerBlock, cudaOccupancyAvailableDynamicSMemPerBlock)
SAME_CALL(cuOccupancyMaxPotentialClusterSize, cudaOccupancyMaxPotentialClusterSize)
