// Each type of node: adding one, reading it, and changing it in a graph or in an executable graph.
#include <map>

#include "modules.h"
#include "work.h"

namespace {

gpu::Target new_node(cudaGraph_t graph, const cudaGraphNode_t *after, size_t count) {
    return {gpu::Place::NewNode, nullptr, graph, list_of(after, count)};
}

gpu::Target in_graph(cudaGraphNode_t node) { return {gpu::Place::Node, nullptr, nullptr, {}, nullptr, node}; }

gpu::Target in_executable(cudaGraphExec_t executable, cudaGraphNode_t node) {
    return {gpu::Place::ExecutableNode, nullptr, nullptr, {}, executable, node};
}

const char *const NO_PARAMETERS = "its parameters are a null pointer";

template <class Parameters>
Submitted kernel_node(gpu::Target target, const Parameters *what) {
    if (!what) return refused(NO_PARAMETERS);
    return launch(target, what->func, {what->gridDim, what->blockDim, what->sharedMemBytes}, what->kernelParams,
                  what->extra);
}

template <class Parameters>
Submitted drivers_kernel_node(gpu::Target target, const Parameters *what) {
    if (!what) return refused(NO_PARAMETERS);
    const Configuration how{{what->gridDimX, what->gridDimY, what->gridDimZ},
                            {what->blockDimX, what->blockDimY, what->blockDimZ},
                            what->sharedMemBytes};
    return launch(target, what->func ? static_cast<void *>(what->func) : what->kern, how, what->kernelParams,
                  what->extra);
}

Submitted host_node(gpu::Target target, const cudaHostNodeParams *what) {
    return what ? gpu::host_function(target, what->fn, what->userData) : refused(NO_PARAMETERS);
}

Submitted values_node(gpu::Target target, const CUDA_BATCH_MEM_OP_NODE_PARAMS *what) {
    return what ? use_values(target, what->paramArray, what->count) : refused(NO_PARAMETERS);
}

Submitted allocation_node(gpu::Target target, cudaMemAllocNodeParams *what) {
    if (!what) return refused(NO_PARAMETERS);
    const auto made = gpu::allocate_in_stream(target, nullptr, what->bytesize);
    what->dptr = static_cast<void *>(made->start);
    return {made.status, {}, made->node};
}

// What a node's getters point to, which must outlast the call.
struct Kept {
    gpu::NodeDescription description;
    std::vector<void *> arguments;
};

Kept &keep(cudaGraphNode_t node, const gpu::NodeDescription &description) {
    static auto &all = *new std::map<cudaGraphNode_t, Kept>;
    const Lock lock;
    Kept &kept = all[node];
    kept.description = description;
    return kept;
}

#if CUDART_VERSION >= 12030
Submitted conditional_node(gpu::Target target, cudaConditionalNodeParams &what) {
    const Submitted made = gpu::add_conditional(target, what.handle, what.type, what.size);
    if (!made.status)
        what.phGraph_out = keep(made.value, gpu::describe_node(made.value, -1).value).description.bodies.data();
    return made;
}

// The second versions of the parameters are laid out as the first, and the driver's as the runtime's but for two.
Submitted any_node(gpu::Target target, cudaGraphNodeParams *what) {
    if (!what) return refused(NO_PARAMETERS);
    const auto &drivers = *reinterpret_cast<CUgraphNodeParams *>(what);
    const bool is_runtimes = this_thread().is_in_runtime_call();
    switch (int(what->type)) {
        case cudaGraphNodeTypeKernel:
            return is_runtimes ? kernel_node(target, &what->kernel) : drivers_kernel_node(target, &drivers.kernel);
        case cudaGraphNodeTypeMemcpy:
            return is_runtimes ? copy(target, &what->memcpy.copyParams) : copy(target, &drivers.memcpy.copyParams);
        case cudaGraphNodeTypeMemset:
            return fill(target, reinterpret_cast<cudaMemsetParams *>(&what->memset));
        case cudaGraphNodeTypeHost:
            return host_node(target, reinterpret_cast<cudaHostNodeParams *>(&what->host));
        case cudaGraphNodeTypeGraph:
            return gpu::child_graph(target, what->graph.graph);
        case cudaGraphNodeTypeEmpty:
            return gpu::submit_nothing(target);
        case cudaGraphNodeTypeWaitEvent:
            return gpu::await_event(target, what->eventWait.event, 0);
        case cudaGraphNodeTypeEventRecord:
            return gpu::record_event(target, what->eventRecord.event, 0);
        case cudaGraphNodeTypeMemAlloc:
            return allocation_node(target, reinterpret_cast<cudaMemAllocNodeParams *>(&what->alloc));
        case cudaGraphNodeTypeMemFree:
            return gpu::free_in_stream(target, what->free.dptr);
        case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
            return use_values(target, drivers.memOp.paramArray, drivers.memOp.count);
        case cudaGraphNodeTypeConditional:
            return conditional_node(target, what->conditional);
        default:
            return {cudaError_t(unsupported("external semaphores in graphs"))};
    }
}
#endif

template <class Place, class Read>
cudaError_t read_node(cudaGraphNode_t node, cudaGraphNodeType type, Place *place, Read read) {
    const auto found = gpu::describe_node(node, type);
    return found.status ?: answer(place, read(found.value));
}

cudaError_t get_kernel_node(cudaGraphNode_t node, cudaKernelNodeParams *is) {
    return read_node(node, cudaGraphNodeTypeKernel, is, [&](const gpu::NodeDescription &found) {
        const gpu::KernelLaunch &launch = found.launch;
        void *function = static_cast<void *>(launch.function);
        const auto kernel = find_kernel(function);
        Kept &kept = keep(node, found);
        kept.arguments.clear();
        for (const gpu::Parameter &parameter : kernel->parameters)
            kept.arguments.push_back(&kept.description.launch.parameters[parameter.offset]);
        const dim3 grid(launch.grid[0], launch.grid[1], launch.grid[2]),
            block(launch.block[0], launch.block[1], launch.block[2]);
        return cudaKernelNodeParams{function, grid, block, unsigned(launch.dynamic_shared), kept.arguments.data(),
                                    nullptr};
    });
}

cudaError_t get_drivers_kernel_node(cudaGraphNode_t node, CUDA_KERNEL_NODE_PARAMS *is) {
    cudaKernelNodeParams found;
    TRY(get_kernel_node(node, &found));
    const dim3 grid = found.gridDim, block = found.blockDim;
    return answer(is, CUDA_KERNEL_NODE_PARAMS{CUfunction(found.func), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                              found.sharedMemBytes, found.kernelParams});
}

cudaMemcpy3DParms copy_of(const gpu::NodeDescription &found) {
    if (!found.given.empty()) return from_bytes<cudaMemcpy3DParms>(found.given);
    const auto rows = [](const gpu::Region &in) {
        const size_t height = in.slice.bits && in.pitch.bits ? in.slice.bits / in.pitch.bits : in.height.bits;
        return cudaPitchedPtr{static_cast<void *>(in.start), in.pitch.bits, in.width.bits, height};
    };
    const cudaExtent extent{found.to.width.bits, found.to.height.bits, found.to.depth.bits};
    return {nullptr, {}, rows(found.from), nullptr, {}, rows(found.to), extent, cudaMemcpyDefault};
}

CUDA_MEMCPY3D drivers_copy_of(gpu::NodeDescription found) {
    found.given.clear();
    const cudaMemcpy3DParms plain = copy_of(found);
    CUDA_MEMCPY3D is{};
    is.srcMemoryType = is.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    is.srcDevice = found.from.start.bits;
    is.srcPitch = plain.srcPtr.pitch;
    is.srcHeight = plain.srcPtr.ysize;
    is.dstDevice = found.to.start.bits;
    is.dstPitch = plain.dstPtr.pitch;
    is.dstHeight = plain.dstPtr.ysize;
    is.WidthInBytes = plain.extent.width;
    is.Height = plain.extent.height;
    is.Depth = plain.extent.depth;
    return is;
}

cudaMemsetParams fill_of(const gpu::NodeDescription &found) {
    const gpu::Region &to = found.to;
    return {static_cast<void *>(to.start),       to.pitch.bits, found.value, found.element_bytes,
            to.width.bits / found.element_bytes, to.height.bits};
}

cudaHostNodeParams host_function_of(const gpu::NodeDescription &found) {
    return {static_cast<cudaHostFn_t>(found.function), static_cast<void *>(found.data)};
}

cudaMemAllocNodeParams allocation_of(const gpu::NodeDescription &found) {
    cudaMemAllocNodeParams is{};
    is.poolProps.allocType = cudaMemAllocationTypePinned;
    is.poolProps.location.type = cudaMemLocationTypeDevice;
    is.bytesize = found.to.width.bits;
    is.dptr = static_cast<void *>(found.to.start);
    return is;
}

Word address_of(const gpu::NodeDescription &found) { return found.to.start; }
cudaEvent_t event_of(const gpu::NodeDescription &found) { return found.event; }
cudaGraph_t child_of(const gpu::NodeDescription &found) { return found.bodies[0]; }

cudaError_t set_node_attribute(cudaGraphNode_t node, int which, const cudaKernelNodeAttrValue *value) {
    REQUIRE(value);
    auto found = gpu::describe_node(node, cudaGraphNodeTypeKernel);
    apply_attribute(found.value.launch, which, *value);
    return found.status ?: gpu::set_kernel_node_attributes(node, found->launch).status;
}

cudaError_t get_node_attribute(cudaGraphNode_t node, int which, cudaKernelNodeAttrValue *value) {
    return read_node(node, cudaGraphNodeTypeKernel, value, [&](const gpu::NodeDescription &found) {
        const gpu::KernelLaunch &launch = found.launch;
        cudaKernelNodeAttrValue is{};
        if (which == cudaLaunchAttributeCooperative) is.cooperative = launch.is_cooperative;
        if (which == cudaLaunchAttributePriority) is.priority = launch.priority;
        if (which == cudaLaunchAttributeClusterDimension)
            is.clusterDim = {launch.cluster[0], launch.cluster[1], launch.cluster[2]};
        return is;
    });
}

cudaError_t copy_node_attributes(cudaGraphNode_t to, cudaGraphNode_t from) {
    const auto found = gpu::describe_node(from, cudaGraphNodeTypeKernel);
    return found.status ?: gpu::set_kernel_node_attributes(to, found->launch).status;
}

}  // namespace

#define ADDING cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define NEW_NODE new_node(graph, after, count)
#define SUBMIT(place, work) [&](const gpu::Target &target) { return work; }(place)

// A type's three calls, by an expression in `target`.
#define NODE_CALLS(Status, add, set, set_in_executable, work, ...)                                                \
    ENTRY(Status, add, SUBMIT(NEW_NODE, (work)).into(node), ADDING, __VA_ARGS__)                                  \
    ENTRY(Status, set, SUBMIT(in_graph(node), (work)), cudaGraphNode_t node, __VA_ARGS__)                         \
    ENTRY(Status, set_in_executable, SUBMIT(in_executable(executable, node), (work)), cudaGraphExec_t executable, \
          cudaGraphNode_t node, __VA_ARGS__)
#define RUNTIME_NODE(Add, Set, ...) \
    NODE_CALLS(cudaError_t, cudaGraphAdd##Add, cudaGraph##Set, cudaGraphExec##Set, __VA_ARGS__)
#define DRIVER_NODE(Add, Set, ...) NODE_CALLS(CUresult, cuGraphAdd##Add, cuGraph##Set, cuGraphExec##Set, __VA_ARGS__)
#define SAME_NODE(Add, Set)                       \
    SAME_CALL(cuGraphAdd##Add, cudaGraphAdd##Add) \
    SAME_CALL(cuGraph##Set, cudaGraph##Set)       \
    SAME_CALL(cuGraphExec##Set, cudaGraphExec##Set)

RUNTIME_NODE(KernelNode, KernelNodeSetParams, kernel_node(target, what), const cudaKernelNodeParams *what)
RUNTIME_NODE(MemcpyNode, MemcpyNodeSetParams, copy(target, what), const cudaMemcpy3DParms *what)
RUNTIME_NODE(MemcpyNode1D, MemcpyNodeSetParams1D, copy(target, to, from, bytes, kind), void *to, const void *from,
             size_t bytes, cudaMemcpyKind kind)
RUNTIME_NODE(MemcpyNodeToSymbol, MemcpyNodeSetParamsToSymbol, copy_to_symbol(target, symbol, from, bytes, offset, kind),
             const void *symbol, const void *from, size_t bytes, size_t offset, cudaMemcpyKind kind)
RUNTIME_NODE(MemcpyNodeFromSymbol, MemcpyNodeSetParamsFromSymbol,
             copy_from_symbol(target, to, symbol, bytes, offset, kind), void *to, const void *symbol, size_t bytes,
             size_t offset, cudaMemcpyKind kind)
RUNTIME_NODE(MemsetNode, MemsetNodeSetParams, fill(target, what), const cudaMemsetParams *what)
RUNTIME_NODE(HostNode, HostNodeSetParams, host_node(target, what), const cudaHostNodeParams *what)
RUNTIME_NODE(EventRecordNode, EventRecordNodeSetEvent, gpu::record_event(target, event, 0), cudaEvent_t event)
RUNTIME_NODE(EventWaitNode, EventWaitNodeSetEvent, gpu::await_event(target, event, 0), cudaEvent_t event)
RUNTIME_CALL(cudaGraphAddEmptyNode, gpu::submit_nothing(NEW_NODE).into(node), ADDING)
RUNTIME_CALL(cudaGraphAddChildGraphNode, gpu::child_graph(NEW_NODE, child).into(node), ADDING, cudaGraph_t child)
RUNTIME_CALL(cudaGraphExecChildGraphNodeSetParams, gpu::child_graph(in_executable(executable, node), child),
             cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraph_t child)
RUNTIME_CALL(cudaGraphAddMemAllocNode, allocation_node(NEW_NODE, what).into(node), ADDING, cudaMemAllocNodeParams *what)
RUNTIME_CALL(cudaGraphAddMemFreeNode, gpu::free_in_stream(NEW_NODE, address).into(node), ADDING, void *address)

RUNTIME_CALL(cudaGraphKernelNodeGetParams, get_kernel_node(node, is), cudaGraphNode_t node, cudaKernelNodeParams *is)
RUNTIME_CALL(cudaGraphKernelNodeSetAttribute, set_node_attribute(node, which, value), cudaGraphNode_t node,
             cudaKernelNodeAttrID which, const cudaKernelNodeAttrValue *value)
RUNTIME_CALL(cudaGraphKernelNodeGetAttribute, get_node_attribute(node, which, value), cudaGraphNode_t node,
             cudaKernelNodeAttrID which, cudaKernelNodeAttrValue *value)
RUNTIME_CALL(cudaGraphKernelNodeCopyAttributes, copy_node_attributes(to, from), cudaGraphNode_t to,
             cudaGraphNode_t from)
RUNTIME_CALL(cudaGraphMemcpyNodeGetParams, read_node(node, cudaGraphNodeTypeMemcpy, is, copy_of), cudaGraphNode_t node,
             cudaMemcpy3DParms *is)
RUNTIME_CALL(cudaGraphMemsetNodeGetParams, read_node(node, cudaGraphNodeTypeMemset, is, fill_of), cudaGraphNode_t node,
             cudaMemsetParams *is)
RUNTIME_CALL(cudaGraphHostNodeGetParams, read_node(node, cudaGraphNodeTypeHost, is, host_function_of),
             cudaGraphNode_t node, cudaHostNodeParams *is)
RUNTIME_CALL(cudaGraphEventRecordNodeGetEvent, read_node(node, cudaGraphNodeTypeEventRecord, event, event_of),
             cudaGraphNode_t node, cudaEvent_t *event)
RUNTIME_CALL(cudaGraphEventWaitNodeGetEvent, read_node(node, cudaGraphNodeTypeWaitEvent, event, event_of),
             cudaGraphNode_t node, cudaEvent_t *event)
RUNTIME_CALL(cudaGraphMemAllocNodeGetParams, read_node(node, cudaGraphNodeTypeMemAlloc, is, allocation_of),
             cudaGraphNode_t node, cudaMemAllocNodeParams *is)
RUNTIME_CALL(cudaGraphMemFreeNodeGetParams,
             read_node(node, cudaGraphNodeTypeMemFree, static_cast<void **>(address), address_of), cudaGraphNode_t node,
             void *address)
RUNTIME_CALL(cudaGraphChildGraphNodeGetGraph, read_node(node, cudaGraphNodeTypeGraph, child, child_of),
             cudaGraphNode_t node, cudaGraph_t *child)

DRIVER_NODE(KernelNode, KernelNodeSetParams, drivers_kernel_node(target, what), const CUDA_KERNEL_NODE_PARAMS *what)
DRIVER_NODE(BatchMemOpNode, BatchMemOpNodeSetParams, values_node(target, what),
            const CUDA_BATCH_MEM_OP_NODE_PARAMS *what)
DRIVER_CALL(cuGraphKernelNodeGetParams, get_drivers_kernel_node(node, is), CUgraphNode node,
            CUDA_KERNEL_NODE_PARAMS *is)
DRIVER_CALL(cuGraphAddMemcpyNode, copy(NEW_NODE, what).into(node), ADDING, const CUDA_MEMCPY3D *what, CUcontext)
DRIVER_CALL(cuGraphMemcpyNodeSetParams, copy(in_graph(node), what), CUgraphNode node, const CUDA_MEMCPY3D *what)
DRIVER_CALL(cuGraphExecMemcpyNodeSetParams, copy(in_executable(executable, node), what), CUgraphExec executable,
            CUgraphNode node, const CUDA_MEMCPY3D *what, CUcontext)
DRIVER_CALL(cuGraphMemcpyNodeGetParams, read_node(node, cudaGraphNodeTypeMemcpy, is, drivers_copy_of), CUgraphNode node,
            CUDA_MEMCPY3D *is)
// These two also take a context.
SAME_SYMBOL(cuGraphAddMemsetNode, cudaGraphAddMemsetNode)
SAME_SYMBOL(cuGraphExecMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams)
SAME_CALL(cuGraphMemsetNodeSetParams, cudaGraphMemsetNodeSetParams)
SAME_CALL(cuGraphMemsetNodeGetParams, cudaGraphMemsetNodeGetParams)
SAME_NODE(HostNode, HostNodeSetParams)
SAME_NODE(EventRecordNode, EventRecordNodeSetEvent)
SAME_NODE(EventWaitNode, EventWaitNodeSetEvent)
SAME_CALL(cuGraphHostNodeGetParams, cudaGraphHostNodeGetParams)
SAME_CALL(cuGraphEventRecordNodeGetEvent, cudaGraphEventRecordNodeGetEvent)
SAME_CALL(cuGraphEventWaitNodeGetEvent, cudaGraphEventWaitNodeGetEvent)
SAME_CALL(cuGraphAddEmptyNode, cudaGraphAddEmptyNode)
SAME_CALL(cuGraphAddChildGraphNode, cudaGraphAddChildGraphNode)
SAME_CALL(cuGraphChildGraphNodeGetGraph, cudaGraphChildGraphNodeGetGraph)
SAME_CALL(cuGraphExecChildGraphNodeSetParams, cudaGraphExecChildGraphNodeSetParams)
SAME_CALL(cuGraphAddMemAllocNode, cudaGraphAddMemAllocNode)
SAME_CALL(cuGraphMemAllocNodeGetParams, cudaGraphMemAllocNodeGetParams)
SAME_CALL(cuGraphAddMemFreeNode, cudaGraphAddMemFreeNode)
SAME_CALL(cuGraphMemFreeNodeGetParams, cudaGraphMemFreeNodeGetParams)
SAME_CALL(cuGraphKernelNodeSetAttribute, cudaGraphKernelNodeSetAttribute)
SAME_CALL(cuGraphKernelNodeGetAttribute, cudaGraphKernelNodeGetAttribute)
SAME_CALL(cuGraphKernelNodeCopyAttributes, cudaGraphKernelNodeCopyAttributes)

#if CUDART_VERSION >= 12030
// A handle is the device address of its value.
RUNTIME_CALL(cudaGraphConditionalHandleCreate,
             gpu::create_condition(graph, first_value, flags &cudaGraphCondAssignDefault).into(handle),
             cudaGraphConditionalHandle *handle, cudaGraph_t graph, unsigned first_value, unsigned flags)
RUNTIME_CALL(CUDA13(cudaGraphAddNode), any_node(NEW_NODE, what).into(node), cudaGraphNode_t *node, cudaGraph_t graph,
             const cudaGraphNode_t *after, const cudaGraphEdgeData *, size_t count, cudaGraphNodeParams *what)
RUNTIME_CALL(cudaGraphNodeSetParams, any_node(in_graph(node), what), cudaGraphNode_t node, cudaGraphNodeParams *what)
RUNTIME_CALL(cudaGraphExecNodeSetParams, any_node(in_executable(executable, node), what), cudaGraphExec_t executable,
             cudaGraphNode_t node, cudaGraphNodeParams *what)
DRIVER_CALL(cuGraphConditionalHandleCreate,
            cudaGraphConditionalHandleCreate(reinterpret_cast<cudaGraphConditionalHandle *>(handle), graph, first_value,
                                             flags),
            CUgraphConditionalHandle *handle, CUgraph graph, CUcontext, unsigned first_value, unsigned flags)
SAME_SYMBOL(cuGraphAddNode_v2, CUDA13(cudaGraphAddNode))
SAME_CALL(cuGraphNodeSetParams, cudaGraphNodeSetParams)
SAME_CALL(cuGraphExecNodeSetParams, cudaGraphExecNodeSetParams)
#endif
