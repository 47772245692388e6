// Describes work from a call's arguments, and does it.
#include "arrays.h"
#include "modules.h"
#include "work.h"

#include <cstdio>
#include <algorithm>

namespace {

Work refused(const char *api, const std::string &reason) { return {api, {}, fail(api, cudaErrorInvalidValue, reason.c_str())}; }

struct Rows {
    const void *start;
    size_t pitch, slice;

    char *row(size_t y, size_t z) const { return reach(start) + y * pitch + z * slice; }
};

Rows rows_of(cudaPitchedPtr box, cudaPos at) {
    return {(char *)box.ptr + at.x + box.pitch * (at.y + box.ysize * at.z), box.pitch, box.pitch * box.ysize};
}

cudaError_t copy(const char *api, Rows to, Rows from, cudaExtent size, cudaMemcpyKind kind, When when) {
    const cudaError_t status = request(api, "copy", {to.start, to.pitch, to.slice, from.start, from.pitch, from.slice, size.width,
                                                     size.height, size.depth, kind, when.async, when.stream}).status;
    for (size_t z = 0; !status && size.width && size.height && z < size.depth; z++)
        for (size_t y = 0; y < size.height; y++) std::memmove(to.row(y, z), from.row(y, z), size.width);
    return status;
}

cudaError_t copy(const char *api, cudaMemcpy3DParms what, When when) {
    if (const cudaError_t status = without_arrays(api, what)) return status;
    return copy(api, rows_of(what.dstPtr, what.dstPos), rows_of(what.srcPtr, what.srcPos), what.extent, what.kind, when);
}

void fill_row(char *row, size_t bytes, unsigned value, size_t element) {
    if (element == 1) return void(std::memset(row, value, bytes));
    std::memcpy(row, &value, element);
    for (size_t done = element; done < bytes; done *= 2) std::memcpy(row + done, row, std::min(done, bytes - done));
}

cudaError_t fill(const Work &work, cudaStream_t stream) {
    const cudaMemsetParams &what = work.fill;
    const size_t width = what.width > SIZE_MAX / what.elementSize ? SIZE_MAX : what.width * what.elementSize;
    const Rows to{what.dst, what.height == 1 && !what.pitch ? width : what.pitch, work.fill_slice};
    bool is_filled = false;
    const cudaError_t status = request(work.api, "fill", {to.start, to.pitch, to.slice, width, what.height, work.fill_depth, stream,
                                                          what.value, what.elementSize}).into(&is_filled);
    for (size_t z = 0; !status && !is_filled && z < work.fill_depth; z++)
        for (size_t y = 0; y < what.height; y++) fill_row(to.row(y, z), width, what.value, what.elementSize);
    return status;
}

cudaError_t launch(const char *api, const KernelLaunch &it, cudaStream_t stream) {
    const Reply kernel = find_kernel(api, it.function);
    if (kernel.status) return kernel.status;
    mirror_registered_memory(true);
    // The program may be ended during this launch.
    std::fflush(stdout);
    const Reply done = request(api, "launch", {kernel.values[0], it.grid.x, it.grid.y, it.grid.z, it.block.x, it.block.y, it.block.z,
                                               it.shared, stream, it.cooperative, it.cluster.x, it.cluster.y, it.cluster.z}, it.parameters);
    mirror_registered_memory(false);
    return done.status || !it.signal ? done.status : request(api, "record_event", {stream, it.signal}).status;
}

// The stream's earlier work is done by now, so the function runs at once. Whatever it tells the host comes after that work.
cudaError_t call_host(const Work &work, cudaStream_t stream) {
    const cudaError_t status = request(work.api, "synchronize_stream", {stream}).status;
    const Scoped<Thread> plain(this_thread(), {});
    if (!status) work.host.fn(work.host.userData);
    return status;
}

}  // namespace

Work kernel_work(const void *function, dim3 grid, dim3 block, size_t shared, void **arguments, void **extra) {
    const char *api = "the launch";
    const Reply kernel = find_kernel(api, function);
    Work work{api, cudaGraphNodeTypeKernel, kernel.status, {function, grid, block, shared}};
    if (kernel.status) return work;
    const char *buffer = nullptr;
    size_t buffer_bytes = 0;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<char *>(extra[1]);
        if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) buffer_bytes = *static_cast<size_t *>(extra[1]);
    }
    if (buffer && arguments) return refused(api, "the kernel's arguments are given both one by one and in a buffer");
    for (const Parameter &parameter : parameters_of(kernel)) {
        if (buffer && parameter.offset + parameter.bytes > buffer_bytes) return refused(api, "the buffer of arguments is too short");
        if (!buffer && !(arguments && *arguments)) return refused(api, "the kernel's arguments are a null pointer");
        work.kernel.parameters.resize(parameter.offset);
        work.kernel.parameters.append(buffer ? buffer + parameter.offset : static_cast<char *>(*arguments++), parameter.bytes);
    }
    return work;
}

// The other attributes are hints, or let a kernel start early, which it need not.
void apply_attribute(KernelLaunch &launch, cudaLaunchAttributeID which, const cudaLaunchAttributeValue &value) {
    if (which == cudaLaunchAttributeCooperative) launch.cooperative = value.cooperative;
    if (which == cudaLaunchAttributeProgrammaticEvent) launch.signal = value.programmaticEvent.event;
#if CUDART_VERSION >= 12030
    if (which == cudaLaunchAttributeLaunchCompletionEvent) launch.signal = value.launchCompletionEvent.event;
#endif
    if (which == cudaLaunchAttributeClusterDimension) launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
}

Work copy_work(const char *api, const cudaMemcpy3DParms *what) {
    if (!what) return refused(api, "its parameters are a null pointer");
    Work work{api, cudaGraphNodeTypeMemcpy};
    return work.copy = *what, work;
}

Work copy_work(const char *api, const void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
               cudaMemcpyKind kind) {
    cudaMemcpy3DParms what{};
    what.dstPtr = {(void *)to, to_pitch, width, height}, what.srcPtr = {(void *)from, from_pitch, width, height};
    what.extent = {width, height, 1}, what.kind = kind;
    return copy_work(api, &what);
}

Work copy_work(const char *api, const void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return copy_work(api, to, bytes, from, bytes, bytes, 1, kind);
}

Work symbol_work(const char *api, bool to_symbol, const void *symbol, const void *other, size_t bytes, size_t offset, cudaMemcpyKind kind) {
    char *start;
    size_t size;
    if (const cudaError_t status = find_variable(api, symbol).into(&start, &size)) return {api, {}, status};
    if (offset > size || bytes > size - offset)
        return refused(api, std::to_string(bytes) + " bytes at offset " + std::to_string(offset) + " do not fit the symbol's " +
                                std::to_string(size) + " bytes");
    return to_symbol ? copy_work(api, start + offset, other, bytes, kind) : copy_work(api, other, start + offset, bytes, kind);
}

Work fill_work(const char *api, const cudaMemsetParams *what, size_t depth, size_t slice) {
    if (!what) return refused(api, "its parameters are a null pointer");
    const unsigned element = what->elementSize;
    if (element != 1 && element != 2 && element != 4) return refused(api, "an element must have 1, 2 or 4 bytes");
    if (Word(what->dst).bits % element) return refused(api, "the destination is not aligned to its elements");
    Work work{api, cudaGraphNodeTypeMemset};
    work.fill = *what, work.fill_depth = depth, work.fill_slice = slice;
    return work;
}

Work host_work(const char *api, const cudaHostNodeParams *what) {
    if (!what || !what->fn) return refused(api, "the function is a null pointer");
    Work work{api, cudaGraphNodeTypeHost};
    return work.host = *what, work;
}

Work event_work(const char *api, cudaGraphNodeType type, cudaEvent_t event) {
    Work work{api, type};
    return work.event = event, work;
}

Work free_work(const char *api, void *address) {
    Work work{api, cudaGraphNodeTypeMemFree};
    return work.address = address, work;
}

cudaError_t perform(const Work &work, When when) {
    switch (work.type) {
    case cudaGraphNodeTypeKernel: return launch(work.api, work.kernel, when.stream);
    case cudaGraphNodeTypeMemcpy: return copy(work.api, work.copy, when);
    case cudaGraphNodeTypeMemset: return fill(work, when.stream);
    case cudaGraphNodeTypeHost: return call_host(work, when.stream);
    case cudaGraphNodeTypeWaitEvent: return request(work.api, "wait_for_event", {when.stream, work.event}).status;
    case cudaGraphNodeTypeEventRecord: return request(work.api, "record_event", {when.stream, work.event}).status;
    case cudaGraphNodeTypeMemAlloc: return allocate_for_graph(work);
    case cudaGraphNodeTypeMemFree:
        forget_allocation(work.api, work.address);
        return request(work.api, "free", {work.address, false, true, when.stream}).status;
    default: return cudaSuccess;
    }
}
