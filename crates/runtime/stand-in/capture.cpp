// Stream capture.
#include <map>

#include "client.h"

namespace {

cudaError_t end_capture(cudaStream_t stream, cudaGraph_t *graph) {
    const auto ended = gpu::end_capture(stream);
    offer(graph, ended.value);
    return ended;
}

cudaError_t get_capture(cudaStream_t stream, cudaStreamCaptureStatus *status, unsigned long long *id,
                        cudaGraph_t *graph, const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
                        size_t *count) {
    const auto found = gpu::describe_capture(stream);
    TRY(found.into(status, &gpu::CaptureDescription::status));
    if (*status == cudaStreamCaptureStatusNone) return cudaSuccess;
    offer(id, found->id);
    offer(graph, found->graph);
    offer(count, found->nodes.size());
    // The lists last until the next such call on the stream.
    static auto &lists =
        *new std::map<cudaStream_t, std::pair<std::vector<cudaGraphNode_t>, std::vector<cudaGraphEdgeData>>>;
    const Lock lock;
    if (nodes) *nodes = (lists[stream].first = found->nodes).data();
    if (edges) *edges = (lists[stream].second = std::vector<cudaGraphEdgeData>(found->nodes.size())).data();
    return cudaSuccess;
}

cudaError_t exchange_capture_mode(cudaStreamCaptureMode *mode) {
    REQUIRE(mode);
    return gpu::exchange_capture_mode(*mode).into(mode);
}

}  // namespace

RUNTIME_CALL(cudaStreamBeginCapture, gpu::begin_capture(stream, nullptr, {}, mode), cudaStream_t stream,
             cudaStreamCaptureMode mode)
RUNTIME_CALL(cudaStreamBeginCaptureToGraph,
             graph ? gpu::begin_capture(stream, graph, list_of(after, count), mode).status
                   : fail(cudaErrorInvalidValue, "the graph is a null pointer"),
             cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t *after, const cudaGraphEdgeData *,
             size_t count, cudaStreamCaptureMode mode)
RUNTIME_CALL(cudaStreamEndCapture, end_capture(stream, graph), cudaStream_t stream, cudaGraph_t *graph)
RUNTIME_CALL(cudaStreamIsCapturing, gpu::describe_capture(stream).into(status, &gpu::CaptureDescription::status),
             cudaStream_t stream, cudaStreamCaptureStatus *status)
RUNTIME_CALL(CUDA13(cudaStreamGetCaptureInfo), get_capture(stream, status, id, graph, nodes, edges, count),
             cudaStream_t stream, cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
             const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges, size_t *count)
RUNTIME_CALL(CUDA13(cudaStreamUpdateCaptureDependencies),
             gpu::update_capture(stream, list_of(nodes, count), flags == cudaStreamSetCaptureDependencies),
             cudaStream_t stream, cudaGraphNode_t *nodes, const cudaGraphEdgeData *, size_t count, unsigned flags)
RUNTIME_CALL(cudaThreadExchangeStreamCaptureMode, exchange_capture_mode(mode), cudaStreamCaptureMode *mode)

SAME_CALL(cuStreamBeginCapture, cudaStreamBeginCapture)
SAME_SYMBOL(cuStreamBeginCaptureToGraph, cudaStreamBeginCaptureToGraph)
SAME_CALL(cuStreamEndCapture, cudaStreamEndCapture)
SAME_CALL(cuStreamIsCapturing, cudaStreamIsCapturing)
SAME_SYMBOL(cuStreamGetCaptureInfo_v3, CUDA13(cudaStreamGetCaptureInfo))
SAME_SYMBOL(cuStreamUpdateCaptureDependencies_v2, CUDA13(cudaStreamUpdateCaptureDependencies))
SAME_CALL(cuThreadExchangeStreamCaptureMode, cudaThreadExchangeStreamCaptureMode)
