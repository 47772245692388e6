// Allocation, questions about pointers, and advice on managed memory.
#include "client.h"

namespace {

cudaError_t allocate(void **pointer, size_t bytes, gpu::MemoryType type, unsigned flags) {
    REQUIRE(pointer);
    return gpu::allocate(bytes, type, flags).into(pointer);
}

cudaError_t allocate_rows(void **pointer, size_t *pitch, cudaExtent size) {
    REQUIRE(pointer && pitch);
    const auto rows = gpu::allocate_rows(size.width, size.height, size.depth);
    return rows.into(pointer, &gpu::Rows::start) ?: rows.into(pitch, &gpu::Rows::pitch);
}

cudaError_t allocate_box(cudaPitchedPtr *box, cudaExtent size) {
    REQUIRE(box);
    box->xsize = size.width;
    box->ysize = size.height;
    return allocate_rows(&box->ptr, &box->pitch, size);
}

cudaError_t get_memory_info(size_t *available, size_t *total) {
    const auto info = gpu::memory_info();
    TRY(info);
    offer(available, info->available);
    offer(total, info->total);
    return cudaSuccess;
}

cudaError_t get_pointer_attributes(cudaPointerAttributes *is, const void *pointer) {
    REQUIRE(is);
    const auto found = gpu::describe_pointer(pointer);
    *is = {};
    is->type = cudaMemoryType(found->memory_type);
    is->device = found->device;
    is->devicePointer = static_cast<void *>(found->on_device);
    is->hostPointer = static_cast<void *>(found->on_host);
    return found;
}

cudaError_t get_pointer_attribute(void *place, CUpointer_attribute which, const gpu::PointerDescription &is) {
    const bool is_known = is.memory_type != gpu::MemoryType::Unregistered;
    const bool is_managed = is.memory_type == gpu::MemoryType::Managed;
    const auto number = [&](int value) { return answer(static_cast<int *>(place), value); };
    const auto word = [&](Word value) { return answer(static_cast<uint64_t *>(place), value); };
    const auto truth = [&](bool value) { return answer(static_cast<bool *>(place), value); };
    switch (which) {
        case CU_POINTER_ATTRIBUTE_CONTEXT:
            return word(is_known ? context_on(is.device) : nullptr);
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
            return number(is_managed ? int(CU_MEMORYTYPE_DEVICE) : int(is.memory_type));
        case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
            return word(is.on_device);
        case CU_POINTER_ATTRIBUTE_HOST_POINTER:
            return word(is.on_host);
        case CU_POINTER_ATTRIBUTE_IS_MANAGED:
            return truth(is_managed);
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
            return number(is.device);
        case CU_POINTER_ATTRIBUTE_MAPPED:
            return truth(is_known);
        case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
            return truth(false);
        case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
            return truth(is.memory_type == gpu::MemoryType::Device);
        case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
            return word(is.start);
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
            return word(is.bytes);
        // XLA asks whether it could export a buffer. No way is offered.
        case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
            return word(0);
        default:
            return cudaError_t(unsupported("the pointer attribute " + std::to_string(which)));
    }
}

// Programs ask about a pointer to learn whether it is the device's, so a strange one is no finding.
cudaError_t describe_pointer(unsigned count, CUpointer_attribute *which, void **places, CUdeviceptr pointer,
                             bool must_be_known) {
    const auto found = gpu::describe_pointer(pointer);
    TRY(found);
    if (must_be_known && found->memory_type == gpu::MemoryType::Unregistered) return cudaErrorInvalidValue;
    for (unsigned at = 0; at < count; at++) TRY(get_pointer_attribute(places[at], which[at], found.value));
    return cudaSuccess;
}

cudaError_t allocation_holding(CUdeviceptr *start, size_t *bytes, CUdeviceptr pointer) {
    const auto found = gpu::describe_pointer(pointer);
    TRY(found);
    if (found->memory_type == gpu::MemoryType::Unregistered) return cudaErrorSymbolNotFound;
    offer(start, found->start);
    offer(bytes, found->bytes);
    return cudaSuccess;
}

cudaError_t get_range_attribute(void *values, size_t room, int which, const void *start, size_t bytes) {
    REQUIRE(values);
    const auto found = gpu::range_attribute(start, bytes, which, room);
    if (!found.status) std::memcpy(values, found->data(), room);
    return found;
}

cudaError_t get_range_attributes(void **values, size_t *rooms, cudaMemRangeAttribute *which, size_t count,
                                 const void *start, size_t bytes) {
    REQUIRE(values && rooms && which);
    for (size_t at = 0; at < count; at++) TRY(get_range_attribute(values[at], rooms[at], which[at], start, bytes));
    return cudaSuccess;
}

#if CUDART_VERSION >= 13000
// Each location serves from its index in `firsts` on.
cudaError_t prefetch_batch(void **starts, size_t *sizes, size_t count, cudaMemLocation *locations, size_t *firsts,
                           size_t location_count, cudaStream_t stream) {
    REQUIRE(starts && sizes && locations && firsts && location_count);
    for (size_t at = 0, chosen = 0; at < count; at++) {
        while (chosen + 1 < location_count && firsts[chosen + 1] <= at) chosen++;
        TRY(gpu::prefetch(starts[at], sizes[at], location_of(locations[chosen]), 0, stream));
    }
    return cudaSuccess;
}

cudaError_t discard_batch(void **starts, size_t *sizes, size_t count, cudaStream_t stream) {
    REQUIRE(starts && sizes);
    for (size_t at = 0; at < count; at++) TRY(gpu::discard(starts[at], sizes[at], stream));
    return cudaSuccess;
}
#endif

}  // namespace

RUNTIME_CALL(cudaMalloc, allocate(pointer, bytes, gpu::MemoryType::Device, 0), void **pointer, size_t bytes)
RUNTIME_CALL(cudaMallocManaged, allocate(pointer, bytes, gpu::MemoryType::Managed, flags), void **pointer, size_t bytes,
             unsigned flags)
RUNTIME_CALL(cudaMallocHost, allocate(pointer, bytes, gpu::MemoryType::Host, 0), void **pointer, size_t bytes)
RUNTIME_CALL(cudaHostAlloc, allocate(pointer, bytes, gpu::MemoryType::Host, flags), void **pointer, size_t bytes,
             unsigned flags)
RUNTIME_CALL(cudaMallocPitch, allocate_rows(pointer, pitch, {width, height, 1}), void **pointer, size_t *pitch,
             size_t width, size_t height)
RUNTIME_CALL(cudaMalloc3D, allocate_box(box, size), cudaPitchedPtr *box, cudaExtent size)
RUNTIME_CALL(cudaFree, (close_import(pointer), gpu::free(pointer, false)), void *pointer)
RUNTIME_CALL(cudaFreeHost, gpu::free(pointer, true), void *pointer)
RUNTIME_CALL(cudaMemGetInfo, get_memory_info(available, total), size_t *available, size_t *total)
RUNTIME_CALL(cudaPointerGetAttributes, get_pointer_attributes(is, pointer), cudaPointerAttributes *is,
             const void *pointer)
RUNTIME_CALL(cudaHostGetFlags, gpu::host_flags(pointer).into(flags), unsigned *flags, void *pointer)
RUNTIME_CALL(cudaHostGetDevicePointer, gpu::device_pointer_of(pointer, flags).into(on_device), void **on_device,
             void *pointer, unsigned flags)

RUNTIME_CALL(CUDA13(cudaMemAdvise), gpu::advise(start, bytes, advice, location_of(where)), const void *start,
             size_t bytes, cudaMemoryAdvise advice, cudaMemLocation where)
RUNTIME_CALL(CUDA13(cudaMemPrefetchAsync), gpu::prefetch(start, bytes, location_of(where), flags, stream),
             const void *start, size_t bytes, cudaMemLocation where, unsigned flags, cudaStream_t stream)
RUNTIME_CALL(cudaStreamAttachMemAsync, gpu::attach(stream, start, bytes, flags), cudaStream_t stream, void *start,
             size_t bytes, unsigned flags)
RUNTIME_CALL(cudaMemRangeGetAttribute, get_range_attribute(values, room, which, start, bytes), void *values,
             size_t room, cudaMemRangeAttribute which, const void *start, size_t bytes)
RUNTIME_CALL(cudaMemRangeGetAttributes, get_range_attributes(values, rooms, which, count, start, bytes), void **values,
             size_t *rooms, cudaMemRangeAttribute *which, size_t count, const void *start, size_t bytes)
#if CUDART_VERSION >= 13000
#define BATCH void **starts, size_t *sizes, size_t count
#define LOCATIONS cudaMemLocation *locations, size_t *firsts, size_t location_count
RUNTIME_CALL(cudaMemPrefetchBatchAsync, prefetch_batch(starts, sizes, count, locations, firsts, location_count, stream),
             BATCH, LOCATIONS, unsigned long long, cudaStream_t stream)
RUNTIME_CALL(cudaMemDiscardAndPrefetchBatchAsync,
             prefetch_batch(starts, sizes, count, locations, firsts, location_count, stream), BATCH, LOCATIONS,
             unsigned long long, cudaStream_t stream)
RUNTIME_CALL(cudaMemDiscardBatchAsync, discard_batch(starts, sizes, count, stream), BATCH, unsigned long long,
             cudaStream_t stream)
SAME_CALL(cuMemPrefetchBatchAsync, cudaMemPrefetchBatchAsync)
SAME_CALL(cuMemDiscardAndPrefetchBatchAsync, cudaMemDiscardAndPrefetchBatchAsync)
SAME_CALL(cuMemDiscardBatchAsync, cudaMemDiscardBatchAsync)
#endif

CONTEXT_CALL(cuMemAlloc,
             bytes ? cudaMalloc((void **)pointer, bytes) : fail(cudaErrorInvalidValue, "it asks for 0 bytes"),
             CUdeviceptr *pointer, size_t bytes)
CONTEXT_CALL(cuMemAllocPitch, cudaMallocPitch((void **)pointer, pitch, width, height), CUdeviceptr *pointer,
             size_t *pitch, size_t width, size_t height, unsigned)
CONTEXT_CALL(cuMemAllocManaged, cudaMallocManaged((void **)pointer, bytes, flags), CUdeviceptr *pointer, size_t bytes,
             unsigned flags)
CONTEXT_CALL(cuMemAllocHost, cudaMallocHost(pointer, bytes), void **pointer, size_t bytes)
CONTEXT_CALL(cuMemHostAlloc, cudaHostAlloc(pointer, bytes, flags), void **pointer, size_t bytes, unsigned flags)
CONTEXT_CALL(cuMemGetInfo, cudaMemGetInfo(available, total), size_t *available, size_t *total)
DRIVER_CALL(cuMemGetAddressRange, allocation_holding(start, bytes, pointer), CUdeviceptr *start, size_t *bytes,
            CUdeviceptr pointer)
DRIVER_CALL(cuPointerGetAttribute, describe_pointer(1, &which, &place, pointer, true), void *place,
            CUpointer_attribute which, CUdeviceptr pointer)
DRIVER_CALL(cuPointerGetAttributes, describe_pointer(count, which, places, pointer, false), unsigned count,
            CUpointer_attribute *which, void **places, CUdeviceptr pointer)
SAME_CALL(cuMemFree, cudaFree)
SAME_CALL(cuMemFreeHost, cudaFreeHost)
SAME_CALL(cuMemHostGetFlags, cudaHostGetFlags)
SAME_CALL(cuMemHostGetDevicePointer, cudaHostGetDevicePointer)
SAME_CALL(cuStreamAttachMemAsync, cudaStreamAttachMemAsync)
SAME_CALL(cuMemRangeGetAttribute, cudaMemRangeGetAttribute)
SAME_CALL(cuMemRangeGetAttributes, cudaMemRangeGetAttributes)
SAME_SYMBOL(cuMemAdvise_v2, CUDA13(cudaMemAdvise))
SAME_SYMBOL(cuMemPrefetchAsync_v2, CUDA13(cudaMemPrefetchAsync))
