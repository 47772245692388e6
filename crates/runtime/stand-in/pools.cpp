// Stream-ordered allocation, and its pools.
#include "client.h"

namespace {

cudaError_t allocate_in_stream(void **pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
    REQUIRE(pointer);
    return gpu::allocate_in_stream(on(stream), pool, bytes).into(pointer, &gpu::Allocated::start);
}

cudaError_t create_pool(cudaMemPool_t *pool, const cudaMemPoolProps *how) {
    REQUIRE(how);
    return gpu::create_pool(how->allocType, location_of(how->location)).into(pool);
}

bool is_reuse_policy(int which) { return which < cudaMemPoolAttrReleaseThreshold; }

cudaError_t get_pool_attribute(cudaMemPool_t pool, int which, void *value) {
    const auto found = gpu::pool_attribute(pool, which);
    return is_reuse_policy(which) ? found.into(static_cast<int *>(value)) : found.into(static_cast<uint64_t *>(value));
}

cudaError_t set_pool_attribute(cudaMemPool_t pool, int which, void *value) {
    REQUIRE(value);
    const Word number =
        is_reuse_policy(which) ? Word(*static_cast<int *>(value)) : Word(*static_cast<uint64_t *>(value));
    return gpu::set_pool_attribute(pool, which, number);
}

cudaError_t set_pool_access(cudaMemPool_t pool, const cudaMemAccessDesc *all, size_t count) {
    for (const cudaMemAccessDesc &access : list_of(all, count))
        TRY(gpu::set_pool_access(pool, location_of(access.location), access.flags));
    return cudaSuccess;
}

cudaError_t get_pool_access(cudaMemAccessFlags *access, cudaMemPool_t pool, cudaMemLocation *where) {
    REQUIRE(where);
    return gpu::pool_access(pool, where->id).into(access);
}

// Graphs have a pool of their own on each device.
template <class Use>
cudaError_t with_graph_attribute(int device, unsigned which, void *value, Use use) {
    const int attributes[] = {cudaMemPoolAttrUsedMemCurrent, cudaMemPoolAttrUsedMemHigh,
                              cudaMemPoolAttrReservedMemCurrent, cudaMemPoolAttrReservedMemHigh};
    const auto pool = gpu::graph_pool(device);
    return pool.status ?: use(pool.value, which < std::size(attributes) ? attributes[which] : 0, value);
}

cudaError_t trim_graph_memory(int device) {
    const auto pool = gpu::graph_pool(device);
    return pool.status ?: gpu::trim_pool(pool.value, 0).status;
}

#if CUDART_VERSION >= 13000
cudaError_t check_pool_location(const cudaMemLocation *where, cudaMemAllocationType type) {
    REQUIRE(where);
    if (where->type == cudaMemLocationTypeDevice && type == cudaMemAllocationTypePinned) return cudaSuccess;
    return cudaError_t(unsupported("a default pool of host or managed memory"));
}
#endif

}  // namespace

RUNTIME_CALL(cudaMallocAsync, allocate_in_stream(pointer, bytes, nullptr, stream), void **pointer, size_t bytes,
             cudaStream_t stream)
RUNTIME_CALL(cudaMallocFromPoolAsync, allocate_in_stream(pointer, bytes, pool, stream), void **pointer, size_t bytes,
             cudaMemPool_t pool, cudaStream_t stream)
RUNTIME_CALL(cudaFreeAsync, (close_import(pointer), gpu::free_in_stream(on(stream), pointer)), void *pointer,
             cudaStream_t stream)
RUNTIME_CALL(cudaMemPoolCreate, create_pool(pool, how), cudaMemPool_t *pool, const cudaMemPoolProps *how)
RUNTIME_CALL(cudaMemPoolDestroy, gpu::destroy_pool(pool), cudaMemPool_t pool)
RUNTIME_CALL(cudaDeviceGetDefaultMemPool, gpu::default_pool(device).into(pool), cudaMemPool_t *pool, int device)
RUNTIME_CALL(cudaDeviceGetMemPool, gpu::current_pool(device).into(pool), cudaMemPool_t *pool, int device)
RUNTIME_CALL(cudaDeviceSetMemPool, gpu::set_current_pool(device, pool), int device, cudaMemPool_t pool)
RUNTIME_CALL(cudaMemPoolGetAttribute, get_pool_attribute(pool, which, value), cudaMemPool_t pool, cudaMemPoolAttr which,
             void *value)
RUNTIME_CALL(cudaMemPoolSetAttribute, set_pool_attribute(pool, which, value), cudaMemPool_t pool, cudaMemPoolAttr which,
             void *value)
RUNTIME_CALL(cudaMemPoolTrimTo, gpu::trim_pool(pool, kept), cudaMemPool_t pool, size_t kept)
RUNTIME_CALL(cudaMemPoolSetAccess, set_pool_access(pool, access, count), cudaMemPool_t pool,
             const cudaMemAccessDesc *access, size_t count)
RUNTIME_CALL(cudaMemPoolGetAccess, get_pool_access(access, pool, where), cudaMemAccessFlags *access, cudaMemPool_t pool,
             cudaMemLocation *where)
RUNTIME_CALL(cudaDeviceGetGraphMemAttribute, with_graph_attribute(device, which, value, get_pool_attribute), int device,
             cudaGraphMemAttributeType which, void *value)
RUNTIME_CALL(cudaDeviceSetGraphMemAttribute, with_graph_attribute(device, which, value, set_pool_attribute), int device,
             cudaGraphMemAttributeType which, void *value)
RUNTIME_CALL(cudaDeviceGraphMemTrim, trim_graph_memory(device), int device)
#if CUDART_VERSION >= 13000
RUNTIME_CALL(cudaMemGetDefaultMemPool, check_pool_location(where, type) ?: cudaDeviceGetDefaultMemPool(pool, where->id),
             cudaMemPool_t *pool, cudaMemLocation *where, cudaMemAllocationType type)
RUNTIME_CALL(cudaMemGetMemPool, check_pool_location(where, type) ?: cudaDeviceGetMemPool(pool, where->id),
             cudaMemPool_t *pool, cudaMemLocation *where, cudaMemAllocationType type)
RUNTIME_CALL(cudaMemSetMemPool, check_pool_location(where, type) ?: cudaDeviceSetMemPool(where->id, pool),
             cudaMemLocation *where, cudaMemAllocationType type, cudaMemPool_t pool)
SAME_CALL(cuMemGetDefaultMemPool, cudaMemGetDefaultMemPool)
SAME_CALL(cuMemGetMemPool, cudaMemGetMemPool)
SAME_CALL(cuMemSetMemPool, cudaMemSetMemPool)
#endif

SAME_CALL(cuMemAllocAsync, cudaMallocAsync)
SAME_CALL(cuMemAllocFromPoolAsync, cudaMallocFromPoolAsync)
SAME_CALL(cuMemFreeAsync, cudaFreeAsync)
SAME_CALL(cuMemPoolCreate, cudaMemPoolCreate)
SAME_CALL(cuMemPoolDestroy, cudaMemPoolDestroy)
SAME_CALL(cuMemPoolTrimTo, cudaMemPoolTrimTo)
SAME_CALL(cuMemPoolGetAttribute, cudaMemPoolGetAttribute)
SAME_CALL(cuMemPoolSetAttribute, cudaMemPoolSetAttribute)
SAME_CALL(cuMemPoolSetAccess, cudaMemPoolSetAccess)
SAME_CALL(cuMemPoolGetAccess, cudaMemPoolGetAccess)
SAME_CALL(cuDeviceGetDefaultMemPool, cudaDeviceGetDefaultMemPool)
SAME_CALL(cuDeviceGetMemPool, cudaDeviceGetMemPool)
SAME_CALL(cuDeviceSetMemPool, cudaDeviceSetMemPool)
SAME_CALL(cuDeviceGetGraphMemAttribute, cudaDeviceGetGraphMemAttribute)
SAME_CALL(cuDeviceSetGraphMemAttribute, cudaDeviceSetGraphMemAttribute)
SAME_CALL(cuDeviceGraphMemTrim, cudaDeviceGraphMemTrim)
