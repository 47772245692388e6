// Copies and fills. We move the bytes of pageable memory, which only this process can reach.
#include "modules.h"
#include "work.h"

namespace {

constexpr cudaMemcpyKind TO_DEVICE = cudaMemcpyHostToDevice, TO_HOST = cudaMemcpyDeviceToHost;
constexpr cudaMemcpyKind ON_DEVICE = cudaMemcpyDeviceToDevice;

gpu::Side rows_at(Word pointer, size_t pitch) { return {nullptr, pointer, pitch}; }

gpu::Side in_array(const void *array, size_t x, size_t y) { return {cudaArray_t(array), {}, {}, {}, {x, y, 0}}; }

gpu::Side side_of(cudaArray_t array, cudaPos at, cudaPitchedPtr rows) {
    return {array, rows.ptr, rows.pitch, rows.ysize, {at.x, at.y, at.z}};
}

std::string staged_rows(const gpu::Region &from) {
    const uint64_t slice = from.width.bits * from.height.bits;
    std::string bytes(slice * from.depth.bits, 0);
    copy_rows({bytes.data(), from.width, from.height, from.depth, from.width, slice}, from);
    return bytes;
}

Submitted stage_and_copy(gpu::Target target, gpu::CopyRequest request) {
    Answer<gpu::CopyAnswer> asked = gpu::copy(target, request);
    if (asked->duty == gpu::Duty::Stage) {
        request.staged = staged_rows(asked->from);
        asked = gpu::copy(target, request);
    }
    if (asked->duty == gpu::Duty::Copy) copy_rows(asked->to, asked->from);
    return {asked.status, {}, asked->node};
}

Submitted copy_rectangle(gpu::Target target, gpu::Side to, gpu::Side from, size_t width, size_t height,
                         cudaMemcpyKind kind) {
    return stage_and_copy(target, {to, from, {width, height, 1}, kind, gpu::Unit::Bytes});
}

Submitted copy_across_rows(gpu::Target target, gpu::Side to, gpu::Side from, size_t bytes, cudaMemcpyKind kind) {
    return stage_and_copy(target, {to, from, {bytes, 1, 1}, kind, gpu::Unit::BytesAcrossRows});
}

Submitted copy_between_devices(gpu::Target target, Word to, int to_device, Word from, int from_device, size_t bytes) {
    if (const cudaError_t status = check_device(to_device) ?: check_device(from_device)) return {status};
    return copy(target, to, from, bytes, ON_DEVICE);
}

Submitted copy_between_devices(gpu::Target target, const cudaMemcpy3DPeerParms *what) {
    if (!what) return refused("its parameters are a null pointer");
    if (const cudaError_t status = check_device(what->dstDevice) ?: check_device(what->srcDevice)) return {status};
    const cudaMemcpy3DParms plain{what->srcArray, what->srcPos, what->srcPtr, what->dstArray,
                                  what->dstPos,   what->dstPtr, what->extent, ON_DEVICE};
    return copy(target, &plain);
}

// For the driver's structures, which have the same names for their fields.
template <class Parameters>
Submitted copy_for_driver(gpu::Target target, const Parameters *what) {
    if (!what) return refused("its parameters are a null pointer");
    constexpr bool IS_FLAT = std::is_same_v<Parameters, CUDA_MEMCPY2D>;
    const auto side = [&](CUmemorytype type, const void *host, CUdeviceptr device, CUarray array, size_t pitch) {
        if (type == CU_MEMORYTYPE_ARRAY) return in_array(array, 0, 0);
        return rows_at(type == CU_MEMORYTYPE_HOST ? Word(host) : Word(device), pitch ?: what->WidthInBytes);
    };
    gpu::CopyRequest request{side(what->dstMemoryType, what->dstHost, what->dstDevice, what->dstArray, what->dstPitch),
                             side(what->srcMemoryType, what->srcHost, what->srcDevice, what->srcArray, what->srcPitch),
                             {what->WidthInBytes, what->Height, 1},
                             cudaMemcpyDefault,
                             gpu::Unit::Bytes};
    request.to.at = {what->dstXInBytes, what->dstY, 0};
    request.from.at = {what->srcXInBytes, what->srcY, 0};
    if constexpr (!IS_FLAT) {
        request.to.at[2] = what->dstZ;
        request.from.at[2] = what->srcZ;
        request.to.rows = what->dstHeight ?: what->Height;
        request.from.rows = what->srcHeight ?: what->Height;
        request.extent[2] = what->Depth;
    }
    return stage_and_copy(target, request);
}

Submitted fill_box(gpu::Target target, cudaPitchedPtr to, int value, cudaExtent size) {
    return gpu::fill(target, {to.ptr, size.width, size.height, size.depth, to.pitch, to.pitch * to.ysize}, value, 1);
}

Submitted fill_elements(gpu::Target target, CUdeviceptr to, size_t pitch, unsigned value, unsigned element,
                        size_t width, size_t height) {
    return gpu::fill(target, {to, width, height, 1, pitch, 0}, value, element);
}

#if CUDART_VERSION >= 13000
cudaError_t copy_batch(void *const *to, const void *const *from, const size_t *sizes, size_t count,
                       cudaStream_t stream) {
    REQUIRE(to && from && sizes);
    for (size_t at = 0; at < count; at++) TRY(copy(on(stream), to[at], from[at], sizes[at], cudaMemcpyDefault));
    return cudaSuccess;
}

cudaError_t copy_boxes(const cudaMemcpy3DBatchOp *boxes, size_t count, cudaStream_t stream) {
    for (const cudaMemcpy3DBatchOp &box : list_of(boxes, count)) {
        if (box.src.type != cudaMemcpyOperandTypePointer || box.dst.type != cudaMemcpyOperandTypePointer) {
            return cudaError_t(unsupported("arrays in a batch of copies"));
        }
        const auto side = [&](const auto &rows) {
            return gpu::Side{nullptr, rows.ptr, rows.rowLength ?: box.extent.width,
                             rows.layerHeight ?: box.extent.height};
        };
        TRY(stage_and_copy(on(stream), {side(box.dst.op.ptr),
                                        side(box.src.op.ptr),
                                        {box.extent.width, box.extent.height, box.extent.depth},
                                        cudaMemcpyDefault,
                                        gpu::Unit::Bytes}));
    }
    return cudaSuccess;
}
#endif

}  // namespace

Submitted copy(gpu::Target target, Word to, Word from, size_t bytes, cudaMemcpyKind kind) {
    return copy_rectangle(target, rows_at(to, bytes), rows_at(from, bytes), bytes, 1, kind);
}

Submitted copy(gpu::Target target, const cudaMemcpy3DParms *what) {
    if (!what) return refused("its parameters are a null pointer");
    target.given = bytes_of(*what);
    return stage_and_copy(target, {side_of(what->dstArray, what->dstPos, what->dstPtr),
                                   side_of(what->srcArray, what->srcPos, what->srcPtr),
                                   {what->extent.width, what->extent.height, what->extent.depth},
                                   what->kind,
                                   gpu::Unit::Elements});
}

Submitted copy(gpu::Target target, const CUDA_MEMCPY3D *what) { return copy_for_driver(target, what); }

Submitted copy_to_symbol(gpu::Target target, const void *symbol, const void *from, size_t bytes, size_t offset,
                         cudaMemcpyKind kind) {
    if (kind == cudaMemcpyHostToHost || kind == TO_HOST)
        return {fail(cudaErrorInvalidMemcpyDirection, "a symbol is on the device")};
    const Answer<Word> to = place_in_symbol(symbol, offset, bytes);
    return to.status ? Submitted{to.status} : copy(target, to.value, from, bytes, kind);
}

Submitted copy_from_symbol(gpu::Target target, void *to, const void *symbol, size_t bytes, size_t offset,
                           cudaMemcpyKind kind) {
    if (kind == cudaMemcpyHostToHost || kind == TO_DEVICE)
        return {fail(cudaErrorInvalidMemcpyDirection, "a symbol is on the device")};
    const Answer<Word> from = place_in_symbol(symbol, offset, bytes);
    return from.status ? Submitted{from.status} : copy(target, to, from.value, bytes, kind);
}

Submitted fill(gpu::Target target, const cudaMemsetParams *what) {
    if (!what) return refused("its parameters are a null pointer");
    return fill_elements(target, CUdeviceptr(what->dst), what->height > 1 ? what->pitch : 0, what->value,
                         what->elementSize, what->width, what->height);
}

// Each defines a call and its asynchronous twin, by an expression in `target`.
#define WITH_TARGET(place, body) [&](const gpu::Target &target) { return body; }(place)
#define TWINS(Status, name, async_name, body, ...)               \
    ENTRY(Status, name, WITH_TARGET(now(), (body)), __VA_ARGS__) \
    ENTRY(Status, async_name, WITH_TARGET(on(stream), (body)), __VA_ARGS__, cudaStream_t stream)
#define RUNTIME_TWINS(name, ...) TWINS(cudaError_t, name, name##Async, __VA_ARGS__)
#define DRIVER_TWINS(name, async_name, ...) TWINS(CUresult, name, async_name, __VA_ARGS__)

RUNTIME_TWINS(cudaMemcpy, copy(target, to, from, bytes, kind), void *to, const void *from, size_t bytes,
              cudaMemcpyKind kind)
RUNTIME_TWINS(cudaMemcpyPeer, copy_between_devices(target, to, to_device, from, from_device, bytes), void *to,
              int to_device, const void *from, int from_device, size_t bytes)
RUNTIME_TWINS(cudaMemcpy2D,
              copy_rectangle(target, rows_at(to, to_pitch), rows_at(from, from_pitch), width, height, kind), void *to,
              size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind)
RUNTIME_TWINS(cudaMemcpy3D, copy(target, what), const cudaMemcpy3DParms *what)
RUNTIME_TWINS(cudaMemcpy3DPeer, copy_between_devices(target, what), const cudaMemcpy3DPeerParms *what)
RUNTIME_TWINS(cudaMemcpyToSymbol, copy_to_symbol(target, symbol, from, bytes, offset, kind), const void *symbol,
              const void *from, size_t bytes, size_t offset, cudaMemcpyKind kind)
RUNTIME_TWINS(cudaMemcpyFromSymbol, copy_from_symbol(target, to, symbol, bytes, offset, kind), void *to,
              const void *symbol, size_t bytes, size_t offset, cudaMemcpyKind kind)
RUNTIME_TWINS(cudaMemset, fill_box(target, {to, bytes, 0, 0}, value, {bytes, 1, 1}), void *to, int value, size_t bytes)
RUNTIME_TWINS(cudaMemset2D, fill_box(target, {to, pitch, 0, 0}, value, {width, height, 1}), void *to, size_t pitch,
              int value, size_t width, size_t height)
RUNTIME_TWINS(cudaMemset3D, fill_box(target, to, value, size), cudaPitchedPtr to, int value, cudaExtent size)

RUNTIME_TWINS(cudaMemcpy2DToArray,
              copy_rectangle(target, in_array(to, x, y), rows_at(from, pitch ?: width), width, height, kind),
              cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height,
              cudaMemcpyKind kind)
RUNTIME_TWINS(cudaMemcpy2DFromArray,
              copy_rectangle(target, rows_at(to, pitch ?: width), in_array(from, x, y), width, height, kind), void *to,
              size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height,
              cudaMemcpyKind kind)
RUNTIME_TWINS(cudaMemcpyToArray, copy_across_rows(target, in_array(to, x, y), rows_at(from, 0), bytes, kind),
              cudaArray_t to, size_t x, size_t y, const void *from, size_t bytes, cudaMemcpyKind kind)
RUNTIME_TWINS(cudaMemcpyFromArray, copy_across_rows(target, rows_at(to, 0), in_array(from, x, y), bytes, kind),
              void *to, cudaArray_const_t from, size_t x, size_t y, size_t bytes, cudaMemcpyKind kind)
RUNTIME_CALL(cudaMemcpy2DArrayToArray,
             copy_rectangle(now(), in_array(to, x, y), in_array(from, from_x, from_y), width, height, kind),
             cudaArray_t to, size_t x, size_t y, cudaArray_const_t from, size_t from_x, size_t from_y, size_t width,
             size_t height, cudaMemcpyKind kind)
RUNTIME_CALL(cudaMemcpyArrayToArray,
             copy_across_rows(now(), in_array(to, x, y), in_array(from, from_x, from_y), bytes, kind), cudaArray_t to,
             size_t x, size_t y, cudaArray_const_t from, size_t from_x, size_t from_y, size_t bytes,
             cudaMemcpyKind kind)

#if CUDART_VERSION >= 13000
// The attributes are hints, or allow a source to be read sooner than the stream would.
RUNTIME_CALL(cudaMemcpyBatchAsync, copy_batch(to, from, sizes, count, stream), void *const *to, const void *const *from,
             const size_t *sizes, size_t count, cudaMemcpyAttributes *, size_t *, size_t, cudaStream_t stream)
RUNTIME_CALL(cudaMemcpy3DBatchAsync, copy_boxes(boxes, count, stream), size_t count, cudaMemcpy3DBatchOp *boxes,
             unsigned long long, cudaStream_t stream)
RUNTIME_CALL(CUDA12(cudaMemcpyBatchAsync), copy_batch(to, from, sizes, count, stream), void *const *to,
             const void *const *from, const size_t *sizes, size_t count, cudaMemcpyAttributes *, size_t *, size_t,
             size_t *, cudaStream_t stream)
RUNTIME_CALL(CUDA12(cudaMemcpy3DBatchAsync), copy_boxes(boxes, count, stream), size_t count, cudaMemcpy3DBatchOp *boxes,
             size_t *, unsigned long long, cudaStream_t stream)
SAME_CALL(cuMemcpyBatchAsync, cudaMemcpyBatchAsync)
SAME_CALL(cuMemcpy3DBatchAsync, cudaMemcpy3DBatchAsync)
#endif

DRIVER_TWINS(cuMemcpy, cuMemcpyAsync, copy(target, to, from, bytes, cudaMemcpyDefault), CUdeviceptr to,
             CUdeviceptr from, size_t bytes)
DRIVER_TWINS(cuMemcpyHtoD, cuMemcpyHtoDAsync, copy(target, to, from, bytes, TO_DEVICE), CUdeviceptr to,
             const void *from, size_t bytes)
DRIVER_TWINS(cuMemcpyDtoH, cuMemcpyDtoHAsync, copy(target, to, from, bytes, TO_HOST), void *to, CUdeviceptr from,
             size_t bytes)
DRIVER_TWINS(cuMemcpyDtoD, cuMemcpyDtoDAsync, copy(target, to, from, bytes, ON_DEVICE), CUdeviceptr to,
             CUdeviceptr from, size_t bytes)
DRIVER_TWINS(cuMemcpyPeer, cuMemcpyPeerAsync, copy(target, to, from, bytes, ON_DEVICE), CUdeviceptr to, CUcontext,
             CUdeviceptr from, CUcontext, size_t bytes)
DRIVER_TWINS(cuMemcpy2D, cuMemcpy2DAsync, copy_for_driver(target, what), const CUDA_MEMCPY2D *what)
DRIVER_TWINS(cuMemcpy3D, cuMemcpy3DAsync, copy_for_driver(target, what), const CUDA_MEMCPY3D *what)
DRIVER_TWINS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, copy_for_driver(target, what), const CUDA_MEMCPY3D_PEER *what)
DRIVER_CALL(cuMemcpy2DUnaligned, copy_for_driver(now(), what), const CUDA_MEMCPY2D *what)
DRIVER_TWINS(cuMemcpyHtoA, cuMemcpyHtoAAsync,
             copy_across_rows(target, in_array(to, x, 0), rows_at(from, 0), bytes, TO_DEVICE), CUarray to, size_t x,
             const void *from, size_t bytes)
DRIVER_TWINS(cuMemcpyAtoH, cuMemcpyAtoHAsync,
             copy_across_rows(target, rows_at(to, 0), in_array(from, x, 0), bytes, TO_HOST), void *to, CUarray from,
             size_t x, size_t bytes)
DRIVER_CALL(cuMemcpyDtoA, copy_across_rows(now(), in_array(to, x, 0), rows_at(from, 0), bytes, ON_DEVICE), CUarray to,
            size_t x, CUdeviceptr from, size_t bytes)
DRIVER_CALL(cuMemcpyAtoD, copy_across_rows(now(), rows_at(to, 0), in_array(from, x, 0), bytes, ON_DEVICE),
            CUdeviceptr to, CUarray from, size_t x, size_t bytes)
DRIVER_CALL(cuMemcpyAtoA, copy_across_rows(now(), in_array(to, x, 0), in_array(from, from_x, 0), bytes, ON_DEVICE),
            CUarray to, size_t x, CUarray from, size_t from_x, size_t bytes)

#define FILLS(bits, Element)                                                                                           \
    DRIVER_TWINS(cuMemsetD##bits, cuMemsetD##bits##Async, fill_elements(target, to, 0, value, sizeof value, count, 1), \
                 CUdeviceptr to, Element value, size_t count)                                                          \
    DRIVER_TWINS(cuMemsetD2D##bits, cuMemsetD2D##bits##Async,                                                          \
                 fill_elements(target, to, pitch, value, sizeof value, width, height), CUdeviceptr to, size_t pitch,   \
                 Element value, size_t width, size_t height)
FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)
