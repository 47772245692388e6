// Calls that use a stream. With CUDA_API_PER_THREAD_DEFAULT_STREAM, CUDA's header gives them other names.
#include "client.h"

namespace {

cudaStream_t resolved(cudaStream_t stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (!stream) stream = cudaStreamPerThread;
#endif
    return stream == cudaStreamPerThread ? this_threads_stream() : stream == cudaStreamLegacy ? nullptr : stream;
}

struct Rows {
    const void *start;
    size_t pitch, slice;

    char *row(size_t y, size_t z) const { return reach(start) + y * pitch + z * slice; }
};

Rows rows_of(cudaPitchedPtr box, cudaPos at) {
    return {(char *)box.ptr + at.x + box.pitch * (at.y + box.ysize * at.z), box.pitch, box.pitch * box.ysize};
}

// Whether the host waits, and on which stream the work goes.
struct When {
    bool async;
    cudaStream_t stream;
};

constexpr When NOW{false, nullptr};

cudaError_t copy(const char *api, Rows to, Rows from, cudaExtent size, cudaMemcpyKind kind, When when) {
    const cudaError_t status = request(api, "copy", {to.start, to.pitch, to.slice, from.start, from.pitch, from.slice, size.width,
                                                     size.height, size.depth, kind, when.async, resolved(when.stream)}).status;
    for (size_t z = 0; !status && size.width && size.height && z < size.depth; z++)
        for (size_t y = 0; y < size.height; y++) std::memmove(to.row(y, z), from.row(y, z), size.width);
    return status;
}

cudaError_t copy(const char *api, const void *to, const void *from, size_t bytes, cudaMemcpyKind kind, When when) {
    return copy(api, {to, bytes}, {from, bytes}, {bytes, 1, 1}, kind, when);
}

cudaError_t copy(const char *api, const cudaMemcpy3DParms *what, When when) {
    if (!what) return fail(api, cudaErrorInvalidValue, "its parameters are a null pointer");
    if (what->srcArray || what->dstArray) return cudaError_t(unsupported("cudaMemcpy3D with a CUDA array"));
    return copy(api, rows_of(what->dstPtr, what->dstPos), rows_of(what->srcPtr, what->srcPos), what->extent, what->kind, when);
}

cudaError_t copy_symbol(const char *api, bool to_symbol, const void *symbol, const void *other, size_t bytes, size_t offset,
                        cudaMemcpyKind kind, When when) {
    char *start;
    size_t size;
    if (const cudaError_t status = find_variable(api, symbol).into(&start, &size)) return status;
    if (offset > size || bytes > size - offset) {
        const std::string reason = std::to_string(bytes) + " bytes at offset " + std::to_string(offset) +
                                   " do not fit the symbol's " + std::to_string(size) + " bytes";
        return fail(api, cudaErrorInvalidValue, reason.c_str());
    }
    return to_symbol ? copy(api, start + offset, other, bytes, kind, when) : copy(api, other, start + offset, bytes, kind, when);
}

cudaError_t fill(const char *api, Rows to, int value, cudaExtent size, When when) {
    const cudaError_t status = request(api, "fill", {to.start, to.pitch, to.slice, size.width, size.height, size.depth, resolved(when.stream)}).status;
    for (size_t z = 0; !status && size.width && size.height && z < size.depth; z++)
        for (size_t y = 0; y < size.height; y++) std::memset(to.row(y, z), value, size.width);
    return status;
}

cudaError_t launch(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream, bool cooperative) {
    const char *api = "the launch";
    const Reply kernel = find_kernel(api, stub);
    if (kernel.status) return kernel.status;
    if (!arguments && !kernel.data.empty()) return fail(api, cudaErrorInvalidValue, "the kernel's arguments are a null pointer");
    struct Parameter {
        uint32_t offset, bytes;
    } parameter;
    std::string packed;
    for (size_t at = 0; at * sizeof parameter < kernel.data.size(); at++) {
        std::memcpy(&parameter, kernel.data.data() + at * sizeof parameter, sizeof parameter);
        packed.resize(parameter.offset);
        packed.append(static_cast<char *>(arguments[at]), parameter.bytes);
    }
    mirror_registered_memory(true);
    const Reply done = request(api, "launch", {kernel.values[0], grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                                               resolved(stream), cooperative}, packed);
    mirror_registered_memory(false);
    return done.status;
}

cudaError_t check_stream(const char *api, cudaStream_t stream) { return request(api, "stream_info", {resolved(stream)}).status; }

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) { return copy(__func__, to, from, bytes, kind, NOW); }

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, to, from, bytes, kind, {true, stream});
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind) {
    return copy(__func__, {to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, NOW);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(__func__, {to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, {true, stream});
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *what) { return copy(__func__, what, NOW); }

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *what, cudaStream_t stream) { return copy(__func__, what, {true, stream}); }

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return copy_symbol(__func__, true, symbol, from, bytes, offset, kind, NOW);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t bytes, size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_symbol(__func__, true, symbol, from, bytes, offset, kind, {true, stream});
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    return copy_symbol(__func__, false, symbol, to, bytes, offset, kind, NOW);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t bytes, size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_symbol(__func__, false, symbol, to, bytes, offset, kind, {true, stream});
}

cudaError_t cudaMemset(void *to, int value, size_t bytes) { return fill(__func__, {to, bytes}, value, {bytes, 1, 1}, NOW); }

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    return fill(__func__, {to, bytes}, value, {bytes, 1, 1}, {true, stream});
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
    return fill(__func__, {to, pitch}, value, {width, height, 1}, NOW);
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
    return fill(__func__, {to, pitch}, value, {width, height, 1}, {true, stream});
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent size) { return fill(__func__, rows_of(to, {}), value, size, NOW); }

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent size, cudaStream_t stream) {
    return fill(__func__, rows_of(to, {}), value, size, {true, stream});
}

cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream) {
    REQUIRE(pointer);
    const cudaError_t status = check_stream(__func__, stream);
    return status ? status : request(__func__, "allocate", {bytes, cudaMemoryTypeDevice}).into(pointer);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) { return request(__func__, "free", {pointer, false, true, resolved(stream)}).status; }

// Managed memory never migrates here.
#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void *, size_t, cudaMemLocation, unsigned, cudaStream_t stream) { return check_stream(__func__, stream); }
#else
cudaError_t cudaMemPrefetchAsync(const void *, size_t, int, cudaStream_t stream) { return check_stream(__func__, stream); }
#endif

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *, size_t, unsigned) { return check_stream(__func__, stream); }

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream) {
    return launch(stub, grid, block, arguments, shared, stream, false);
}

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define __cudaLaunchKernel __cudaLaunchKernel_ptsz
#endif
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream) {
    return launch(kernel, grid, block, arguments, shared, stream, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream) {
    return launch(stub, grid, block, arguments, shared, stream, true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *how, const void *stub, void **arguments) {
    REQUIRE(how);
    bool cooperative = false;
    for (const cudaLaunchAttribute *it = how->attrs; it < how->attrs + how->numAttrs; it++) {
        if (it->id == cudaLaunchAttributeCooperative) cooperative = it->val.cooperative;
        if (it->id == cudaLaunchAttributeClusterDimension && it->val.clusterDim.x * it->val.clusterDim.y * it->val.clusterDim.z > 1)
            return cudaError_t(unsupported("a launch with clusters"));
    }
    return launch(stub, how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes, how->stream, cooperative);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return request(__func__, "synchronize_stream", {resolved(stream)}).status; }

cudaError_t cudaStreamQuery(cudaStream_t stream) { return request(__func__, "synchronize_stream", {resolved(stream)}).status; }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return request(__func__, "wait_for_event", {resolved(stream), event}).status;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return request(__func__, "record_event", {resolved(stream), event}).status; }

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) { return cudaEventRecord(event, stream); }

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) { return request(__func__, "stream_info", {resolved(stream)}).into(flags); }

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
    return request(__func__, "stream_info", {resolved(stream)}).into((unsigned *)nullptr, priority);
}

// No capture can have begun, as that call is refused.
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
    REQUIRE(status);
    *status = cudaStreamCaptureStatusNone;
    return check_stream(__func__, stream);
}

// The stream's earlier work is done by now, so host functions run at once.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    const cudaError_t status = check_stream(__func__, stream);
    if (!status) function(data);
    return status;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned) {
    const cudaError_t status = check_stream(__func__, stream);
    if (!status) callback(stream, cudaSuccess, data);
    return status;
}

}  // extern "C"
