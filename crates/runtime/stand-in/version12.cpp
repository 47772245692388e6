// The calls that CUDA 13 changed, renamed or dropped, as programs built with CUDA 12 make them.
// Files are compiled together in the order of their names, so the later forms are declared by now.
#include "client.h"

#define CALL RUNTIME_CALL
// A stream's call has a second name, for per-thread default streams.
#define STREAM_CALL(name, ...) STREAM_CALL_NAMED(name, __VA_ARGS__)
#define STREAM_CALL_NAMED(name, body, ...) \
    CALL(name, body, __VA_ARGS__)          \
    CALL(name##_ptsz, (Scoped<bool>(this_thread().per_thread_default, true), body), __VA_ARGS__)

// CUDA 12 named a device by its number, and the host by a negative one.
static cudaMemLocation numbered(int device) {
    constexpr auto HOST = cudaMemLocationType(2);
    return {device == cudaCpuDeviceId ? HOST : cudaMemLocationTypeDevice, device};
}

#if CUDART_VERSION >= 13000
// CUDA 13 dropped eight numbers from the structure, and kept the order of the rest.
extern "C" cudaError_t cudaGetDeviceProperties_v2(char *old, int device) {
    const Api api("cudaGetDeviceProperties");
    constexpr size_t OLD_SIZE = 1032;
    REQUIRE(old);
    cudaDeviceProp is;
    if (const cudaError_t status = cudaGetDeviceProperties(&is, device)) return status;
    std::string bytes;
    const auto keep = [&](const auto &first, const auto &last, int dropped_next = 0) {
        bytes.resize((bytes.size() + alignof(decltype(first)) - 1) & -alignof(decltype(first)));
        bytes.append((const char *)&first, (const char *)(&last + 1));
        if (const int value = dropped_next ? device_attribute(dropped_next, device) : 0; dropped_next)
            bytes.append((const char *)&value, sizeof value);
    };
    keep(is.name, is.maxGridSize, cudaDevAttrClockRate);
    keep(is.totalConstMem, is.texturePitchAlignment, cudaDevAttrGpuOverlap);
    keep(is.multiProcessorCount, is.multiProcessorCount, cudaDevAttrKernelExecTimeout);
    keep(is.integrated, is.canMapHostMemory, cudaDevAttrComputeMode);
    keep(is.maxTexture1D, is.maxTexture1DMipmap, cudaDevAttrMaxTexture1DLinearWidth);
    keep(is.maxTexture2D, is.maxSurfaceCubemapLayered);
    keep(is.surfaceAlignment, is.unifiedAddressing, cudaDevAttrMemoryClockRate);
    keep(is.memoryBusWidth, is.localL1CacheSupported);
    keep(is.sharedMemPerMultiprocessor, is.hostNativeAtomicSupported, cudaDevAttrSingleToDoublePrecisionPerfRatio);
    keep(is.pageableMemoryAccess, is.cooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH);
    keep(is.sharedMemPerBlockOptin, is.unifiedFunctionPointers);
    bytes.resize(OLD_SIZE);
    return bytes.copy(old, OLD_SIZE), cudaSuccess;
}
#endif

#ifndef cudaEventElapsedTime
CALL(cudaEventElapsedTime_v2, cudaEventElapsedTime(milliseconds, start, end), float *milliseconds, cudaEvent_t start,
     cudaEvent_t end)
#endif
CALL(cudaThreadSynchronize, cudaDeviceSynchronize())
CALL(cudaThreadExit, cudaDeviceReset())
CALL(cudaThreadSetLimit, cudaDeviceSetLimit(limit, value), cudaLimit limit, size_t value)
CALL(cudaThreadGetLimit, cudaDeviceGetLimit(value, limit), size_t *value, cudaLimit limit)
CALL(cudaThreadSetCacheConfig, cudaDeviceSetCacheConfig(preference), cudaFuncCache preference)
CALL(cudaThreadGetCacheConfig, cudaDeviceGetCacheConfig(preference), cudaFuncCache *preference)

// The forms that CUDA 13 kept had a number after their names.
CALL(CUDA12(cudaMemAdvise), CUDA13(cudaMemAdvise)(at, bytes, advice, numbered(device)), const void *at, size_t bytes,
     cudaMemoryAdvise advice, int device)
CALL(cudaMemAdvise_v2, CUDA13(cudaMemAdvise)(at, bytes, advice, where), const void *at, size_t bytes,
     cudaMemoryAdvise advice, cudaMemLocation where)
STREAM_CALL(CUDA12(cudaMemPrefetchAsync), CUDA13(cudaMemPrefetchAsync)(at, bytes, numbered(device), 0, stream),
            const void *at, size_t bytes, int device, cudaStream_t stream)
STREAM_CALL(cudaMemPrefetchAsync_v2, CUDA13(cudaMemPrefetchAsync)(at, bytes, where, flags, stream), const void *at,
            size_t bytes, cudaMemLocation where, unsigned flags, cudaStream_t stream)

STREAM_CALL(cudaStreamGetCaptureInfo_v2,
            CUDA13(cudaStreamGetCaptureInfo)(stream, status, id, graph, nodes, nullptr, count), cudaStream_t stream,
            cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph, const Node **nodes,
            size_t *count)
STREAM_CALL(cudaStreamGetCaptureInfo_v3,
            CUDA13(cudaStreamGetCaptureInfo)(stream, status, id, graph, nodes, edges, count), cudaStream_t stream,
            cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph, const Node **nodes,
            const Edge **edges, size_t *count)
STREAM_CALL(CUDA12(cudaStreamUpdateCaptureDependencies),
            CUDA13(cudaStreamUpdateCaptureDependencies)(stream, nodes, nullptr, count, flags), cudaStream_t stream,
            Node *nodes, size_t count, unsigned flags)
STREAM_CALL(cudaStreamUpdateCaptureDependencies_v2,
            CUDA13(cudaStreamUpdateCaptureDependencies)(stream, nodes, edges, count, flags), cudaStream_t stream,
            Node *nodes, const Edge *edges, size_t count, unsigned flags)

CALL(CUDA12(cudaGraphGetEdges), CUDA13(cudaGraphGetEdges)(graph, from, to, nullptr, count), cudaGraph_t graph,
     Node *from, Node *to, size_t *count)
CALL(cudaGraphGetEdges_v2, CUDA13(cudaGraphGetEdges)(graph, from, to, edges, count), cudaGraph_t graph, Node *from,
     Node *to, Edge *edges, size_t *count)

#define NEIGHBOURS(name)                                                                                 \
    CALL(CUDA12(name), CUDA13(name)(node, nodes, nullptr, count), Node node, Node *nodes, size_t *count) \
    CALL(name##_v2, CUDA13(name)(node, nodes, edges, count), Node node, Node *nodes, Edge *edges, size_t *count)
NEIGHBOURS(cudaGraphNodeGetDependencies)
NEIGHBOURS(cudaGraphNodeGetDependentNodes)

#define EDGES(name)                                                                                                   \
    CALL(CUDA12(name), CUDA13(name)(graph, from, to, nullptr, count), cudaGraph_t graph, const Node *from,            \
         const Node *to, size_t count)                                                                                \
    CALL(name##_v2, CUDA13(name)(graph, from, to, edges, count), cudaGraph_t graph, const Node *from, const Node *to, \
         const Edge *edges, size_t count)
EDGES(cudaGraphAddDependencies)
EDGES(cudaGraphRemoveDependencies)

#if CUDART_VERSION >= 12030
CALL(CUDA12(cudaGraphAddNode), CUDA13(cudaGraphAddNode)(node, graph, after, nullptr, count, what), Node *node,
     cudaGraph_t graph, const Node *after, size_t count, cudaGraphNodeParams *what)
CALL(cudaGraphAddNode_v2, CUDA13(cudaGraphAddNode)(node, graph, after, edges, count, what), Node *node,
     cudaGraph_t graph, const Node *after, const Edge *edges, size_t count, cudaGraphNodeParams *what)
SAME_SYMBOL(cuGraphAddNode, CUDA12(cudaGraphAddNode))
#endif

// The driver keeps each first form under the plain name.
SAME_SYMBOL(cuMemAdvise, CUDA12(cudaMemAdvise))
SAME_SYMBOL(cuMemPrefetchAsync, CUDA12(cudaMemPrefetchAsync))
SAME_SYMBOL(cuStreamGetCaptureInfo_v2, cudaStreamGetCaptureInfo_v2)
SAME_SYMBOL(cuStreamUpdateCaptureDependencies, CUDA12(cudaStreamUpdateCaptureDependencies))
SAME_SYMBOL(cuGraphGetEdges, CUDA12(cudaGraphGetEdges))
SAME_SYMBOL(cuGraphNodeGetDependencies, CUDA12(cudaGraphNodeGetDependencies))
SAME_SYMBOL(cuGraphNodeGetDependentNodes, CUDA12(cudaGraphNodeGetDependentNodes))
SAME_SYMBOL(cuGraphAddDependencies, CUDA12(cudaGraphAddDependencies))
SAME_SYMBOL(cuGraphRemoveDependencies, CUDA12(cudaGraphRemoveDependencies))
