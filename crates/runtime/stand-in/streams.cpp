// Streams, events, and what a stream shares with the host.
#include "work.h"

namespace {

cudaError_t get_stream_attribute(cudaStream_t stream, int which, cudaStreamAttrValue *value) {
    const auto stored = gpu::stream_attribute(stream, which);
    return stored.status ?: answer(value, from_bytes<cudaStreamAttrValue>(stored.value));
}

cudaError_t set_stream_attribute(cudaStream_t stream, int which, const cudaStreamAttrValue *value) {
    REQUIRE(value);
    return gpu::set_stream_attribute(stream, which, bytes_of(*value));
}

cudaError_t use_value(cudaStream_t stream, gpu::ValueRequest request) { return gpu::use_values(on(stream), {request}); }

}  // namespace

Answer<cudaGraphNode_t> use_values(gpu::Target target, const CUstreamBatchMemOpParams *operations, unsigned count) {
    std::vector<gpu::ValueRequest> requests;
    for (const CUstreamBatchMemOpParams &operation : list_of(operations, count)) {
        // A write's parameters are laid out as a wait's.
        const auto &word = operation.waitValue;
        const bool is_wide =
            word.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 || word.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
        const bool waits =
            word.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || word.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
        // The others are barriers, which every operation is here.
        if (is_wide || waits || word.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) {
            requests.push_back(
                {word.address, is_wide ? 8u : 4u, is_wide ? word.value64 : word.value, waits, word.flags});
        }
    }
    return gpu::use_values(target, requests);
}

RUNTIME_CALL(cudaStreamCreate, gpu::create_stream(0, 0).into(stream), cudaStream_t *stream)
RUNTIME_CALL(cudaStreamCreateWithFlags, gpu::create_stream(flags, 0).into(stream), cudaStream_t *stream, unsigned flags)
RUNTIME_CALL(cudaStreamCreateWithPriority, gpu::create_stream(flags, priority).into(stream), cudaStream_t *stream,
             unsigned flags, int priority)
RUNTIME_CALL(cudaStreamDestroy, gpu::destroy_stream(stream), cudaStream_t stream)
RUNTIME_CALL(cudaStreamGetFlags, gpu::describe_stream(stream, true).into(flags, &gpu::StreamDescription::flags),
             cudaStream_t stream, unsigned *flags)
RUNTIME_CALL(cudaStreamGetPriority,
             gpu::describe_stream(stream, false).into(priority, &gpu::StreamDescription::priority), cudaStream_t stream,
             int *priority)
RUNTIME_CALL(cudaStreamGetId, gpu::describe_stream(stream, false).into(id, &gpu::StreamDescription::id),
             cudaStream_t stream, unsigned long long *id)
RUNTIME_CALL(cudaStreamGetDevice, gpu::stream_device(stream).into(device), cudaStream_t stream, int *device)
RUNTIME_CALL(cudaStreamSetAttribute, set_stream_attribute(stream, which, value), cudaStream_t stream,
             cudaStreamAttrID which, const cudaStreamAttrValue *value)
RUNTIME_CALL(cudaStreamGetAttribute, get_stream_attribute(stream, which, value), cudaStream_t stream,
             cudaStreamAttrID which, cudaStreamAttrValue *value)
RUNTIME_CALL(cudaStreamCopyAttributes, gpu::copy_stream_attributes(to, from), cudaStream_t to, cudaStream_t from)
RUNTIME_CALL(cudaStreamSynchronize, gpu::synchronize_stream(stream), cudaStream_t stream)
RUNTIME_CALL(cudaStreamQuery, gpu::query_stream(stream), cudaStream_t stream)
RUNTIME_CALL(cudaStreamWaitEvent, gpu::await_event(on(stream), event, flags), cudaStream_t stream, cudaEvent_t event,
             unsigned flags)
RUNTIME_CALL(cudaLaunchHostFunc, (start_helper_thread(), gpu::host_function(on(stream), function, data)),
             cudaStream_t stream, cudaHostFn_t function, void *data)
RUNTIME_CALL(cudaStreamAddCallback, (start_helper_thread(), gpu::add_callback(stream, callback, data, flags)),
             cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags)

RUNTIME_CALL(cudaEventCreate, gpu::create_event(0).into(event), cudaEvent_t *event)
RUNTIME_CALL(cudaEventCreateWithFlags, gpu::create_event(flags).into(event), cudaEvent_t *event, unsigned flags)
RUNTIME_CALL(cudaEventDestroy, gpu::destroy_event(event), cudaEvent_t event)
RUNTIME_CALL(cudaEventRecord, gpu::record_event(on(stream), event, 0), cudaEvent_t event, cudaStream_t stream)
RUNTIME_CALL(cudaEventRecordWithFlags, gpu::record_event(on(stream), event, flags), cudaEvent_t event,
             cudaStream_t stream, unsigned flags)
RUNTIME_CALL(cudaEventSynchronize, gpu::synchronize_event(event), cudaEvent_t event)
RUNTIME_CALL(cudaEventQuery, gpu::query_event(event), cudaEvent_t event)
RUNTIME_CALL(cudaEventElapsedTime, gpu::elapsed_time(start, end).into(milliseconds), float *milliseconds,
             cudaEvent_t start, cudaEvent_t end)

CONTEXT_CALL(cuStreamCreate, cudaStreamCreateWithFlags(stream, flags), CUstream *stream, unsigned flags)
CONTEXT_CALL(cuStreamCreateWithPriority, cudaStreamCreateWithPriority(stream, flags, priority), CUstream *stream,
             unsigned flags, int priority)
CONTEXT_CALL(cuEventCreate, cudaEventCreateWithFlags(event, flags), CUevent *event, unsigned flags)
DRIVER_CALL(cuStreamGetCtx,
            gpu::stream_device(stream).status ?: answer(context, context_on(gpu::stream_device(stream).value)),
            CUstream stream, CUcontext *context)
#if CUDA_VERSION >= 12050
DRIVER_CALL(cuStreamGetCtx_v2, (offer(green, nullptr), cuStreamGetCtx(stream, context)), CUstream stream,
            CUcontext *context, CUgreenCtx *green)
DRIVER_CALL(cuCtxRecordEvent, gpu::record_device_event(event), CUcontext, CUevent event)
DRIVER_CALL(cuCtxWaitEvent, gpu::await_event_on_device(event), CUcontext, CUevent event)
#endif
SAME_SYMBOL(cuStreamDestroy, cudaStreamDestroy)
SAME_SYMBOL(cuStreamDestroy_v2, cudaStreamDestroy)
SAME_SYMBOL(cuStreamGetDevice, cudaStreamGetDevice)
SAME_CALL(cuStreamSynchronize, cudaStreamSynchronize)
SAME_CALL(cuStreamQuery, cudaStreamQuery)
SAME_CALL(cuStreamWaitEvent, cudaStreamWaitEvent)
SAME_CALL(cuStreamGetFlags, cudaStreamGetFlags)
SAME_CALL(cuStreamGetPriority, cudaStreamGetPriority)
SAME_CALL(cuStreamGetId, cudaStreamGetId)
SAME_CALL(cuStreamSetAttribute, cudaStreamSetAttribute)
SAME_CALL(cuStreamGetAttribute, cudaStreamGetAttribute)
SAME_CALL(cuStreamCopyAttributes, cudaStreamCopyAttributes)
SAME_CALL(cuStreamAddCallback, cudaStreamAddCallback)
SAME_CALL(cuLaunchHostFunc, cudaLaunchHostFunc)
SAME_SYMBOL(cuEventDestroy, cudaEventDestroy)
SAME_SYMBOL(cuEventDestroy_v2, cudaEventDestroy)
SAME_SYMBOL(cuEventElapsedTime, cudaEventElapsedTime)
SAME_SYMBOL(cuEventElapsedTime_v2, cudaEventElapsedTime)
SAME_CALL(cuEventRecord, cudaEventRecord)
SAME_CALL(cuEventRecordWithFlags, cudaEventRecordWithFlags)
SAME_CALL(cuEventSynchronize, cudaEventSynchronize)
SAME_CALL(cuEventQuery, cudaEventQuery)

#undef cuStreamWaitValue32
#undef cuStreamWaitValue64
#undef cuStreamWriteValue32
#undef cuStreamWriteValue64
#undef cuStreamBatchMemOp
#define VALUE_CALL(name, Value, waits)                                                                   \
    TWO_VERSIONS(name, use_value(stream, {address, sizeof value, value, waits, flags}), CUstream stream, \
                 CUdeviceptr address, Value value, unsigned flags)
VALUE_CALL(cuStreamWaitValue32, cuuint32_t, true)
VALUE_CALL(cuStreamWaitValue64, cuuint64_t, true)
VALUE_CALL(cuStreamWriteValue32, cuuint32_t, false)
VALUE_CALL(cuStreamWriteValue64, cuuint64_t, false)
TWO_VERSIONS(cuStreamBatchMemOp, use_values(on(stream), operations, count), CUstream stream, unsigned count,
             CUstreamBatchMemOpParams *operations, unsigned)
