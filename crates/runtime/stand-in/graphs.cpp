// Graphs, their edges, executable graphs and user objects.
#include <algorithm>
#include <cstdio>

#include "client.h"

namespace {

// With no place for them, it only counts.
cudaError_t hand_out(const Answer<std::vector<Node>> &nodes, Node *places, Edge *edges, size_t *count) {
    TRY(nodes);
    REQUIRE(count);
    for (size_t at = 0; places && at < *count; at++) places[at] = at < nodes->size() ? nodes.value[at] : nullptr;
    if (edges) std::fill_n(edges, *count, Edge{});
    *count = places ? std::min(*count, nodes->size()) : nodes->size();
    return cudaSuccess;
}

cudaError_t get_edges(cudaGraph_t graph, Node *from, Node *to, Edge *edges, size_t *count) {
    REQUIRE(count);
    const auto found = gpu::graph_edges(graph);
    size_t room = *count;
    return hand_out({found.status, {}, found->from}, from, nullptr, &room)
               ?: hand_out({found.status, {}, found->to}, to, edges, count);
}

cudaError_t write_dot(cudaGraph_t graph, const char *path) {
    const auto text = gpu::graph_as_dot(graph);
    TRY(text);
    FILE *file = path ? std::fopen(path, "w") : nullptr;
    if (!file) return fail(cudaErrorInvalidValue, "the file can't be written");
    std::fputs(text->c_str(), file);
    std::fclose(file);
    return cudaSuccess;
}

cudaError_t instantiate_with(cudaGraphExec_t *executable, cudaGraph_t graph, cudaGraphInstantiateParams *how) {
    REQUIRE(how);
    const cudaError_t status = gpu::instantiate(graph, how->flags).into(executable);
    how->errNode_out = nullptr;
    how->result_out = status ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
    return status;
}

cudaError_t update_executable(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *outcome) {
    REQUIRE(outcome);
    const auto updated = gpu::update_executable(executable, graph);
    TRY(updated);
    *outcome = {cudaGraphExecUpdateResult(updated->result), updated->blamed, nullptr};
    if (!updated->result) return cudaSuccess;
    if (this_thread().is_in_runtime_call()) this_thread().last_error = cudaErrorGraphExecUpdateFailure;
    return cudaErrorGraphExecUpdateFailure;
}

}  // namespace

RUNTIME_CALL(cudaGraphCreate, gpu::create_graph(flags).into(graph), cudaGraph_t *graph, unsigned flags)
RUNTIME_CALL(cudaGraphDestroy, gpu::destroy_graph(graph), cudaGraph_t graph)
RUNTIME_CALL(cudaGraphClone, gpu::clone_graph(graph).into(clone), cudaGraph_t *clone, cudaGraph_t graph)
RUNTIME_CALL(cudaGraphNodeFindInClone, gpu::find_in_clone(node, clone).into(twin), Node *twin, Node node,
             cudaGraph_t clone)
RUNTIME_CALL(cudaGraphDestroyNode, gpu::destroy_node(node), Node node)
RUNTIME_CALL(cudaGraphNodeGetType, gpu::describe_node(node, -1).into(type, &gpu::NodeDescription::node_type), Node node,
             cudaGraphNodeType *type)
RUNTIME_CALL(cudaGraphGetNodes, hand_out(gpu::graph_nodes(graph, false), nodes, nullptr, count), cudaGraph_t graph,
             Node *nodes, size_t *count)
RUNTIME_CALL(cudaGraphGetRootNodes, hand_out(gpu::graph_nodes(graph, true), nodes, nullptr, count), cudaGraph_t graph,
             Node *nodes, size_t *count)
RUNTIME_CALL(CUDA13(cudaGraphNodeGetDependencies), hand_out(gpu::neighbours(node, false), nodes, edges, count),
             Node node, Node *nodes, Edge *edges, size_t *count)
RUNTIME_CALL(CUDA13(cudaGraphNodeGetDependentNodes), hand_out(gpu::neighbours(node, true), nodes, edges, count),
             Node node, Node *nodes, Edge *edges, size_t *count)
RUNTIME_CALL(CUDA13(cudaGraphGetEdges), get_edges(graph, from, to, edges, count), cudaGraph_t graph, Node *from,
             Node *to, Edge *edges, size_t *count)
RUNTIME_CALL(CUDA13(cudaGraphAddDependencies),
             gpu::change_edges(graph, {list_of(from, count), list_of(to, count)}, true), cudaGraph_t graph,
             const Node *from, const Node *to, const Edge *, size_t count)
RUNTIME_CALL(CUDA13(cudaGraphRemoveDependencies),
             gpu::change_edges(graph, {list_of(from, count), list_of(to, count)}, false), cudaGraph_t graph,
             const Node *from, const Node *to, const Edge *, size_t count)
// The flags ask for detail, which we leave out.
RUNTIME_CALL(cudaGraphDebugDotPrint, write_dot(graph, path), cudaGraph_t graph, const char *path, unsigned)

RUNTIME_CALL(cudaGraphInstantiate, gpu::instantiate(graph, flags).into(executable), cudaGraphExec_t *executable,
             cudaGraph_t graph, unsigned long long flags)
RUNTIME_CALL(cudaGraphInstantiateWithFlags, gpu::instantiate(graph, flags).into(executable),
             cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
RUNTIME_CALL(cudaGraphInstantiateWithParams, instantiate_with(executable, graph, how), cudaGraphExec_t *executable,
             cudaGraph_t graph, cudaGraphInstantiateParams *how)
RUNTIME_CALL(cudaGraphExecDestroy, gpu::destroy_executable(executable), cudaGraphExec_t executable)
RUNTIME_CALL(cudaGraphExecGetFlags, gpu::executable_flags(executable).into(flags), cudaGraphExec_t executable,
             unsigned long long *flags)
RUNTIME_CALL(cudaGraphUpload, gpu::upload_graph(executable, stream), cudaGraphExec_t executable, cudaStream_t stream)
RUNTIME_CALL(cudaGraphLaunch, (start_helper_thread(), std::fflush(stdout), gpu::launch_graph(executable, stream)),
             cudaGraphExec_t executable, cudaStream_t stream)
RUNTIME_CALL(cudaGraphExecUpdate, update_executable(executable, graph, outcome), cudaGraphExec_t executable,
             cudaGraph_t graph, cudaGraphExecUpdateResultInfo *outcome)
RUNTIME_CALL(cudaGraphNodeSetEnabled, gpu::enable_node(executable, node, is_enabled), cudaGraphExec_t executable,
             Node node, unsigned is_enabled)
RUNTIME_CALL(cudaGraphNodeGetEnabled, gpu::is_node_enabled(executable, node).into(is_enabled),
             cudaGraphExec_t executable, Node node, unsigned *is_enabled)

RUNTIME_CALL(cudaUserObjectCreate,
             (start_helper_thread(), gpu::create_user_object(data, destructor, references, flags).into(object)),
             cudaUserObject_t *object, void *data, cudaHostFn_t destructor, unsigned references, unsigned flags)
RUNTIME_CALL(cudaUserObjectRetain, gpu::retain_user_object(object, count), cudaUserObject_t object, unsigned count)
RUNTIME_CALL(cudaUserObjectRelease, gpu::release_user_object(object, count), cudaUserObject_t object, unsigned count)
RUNTIME_CALL(cudaGraphRetainUserObject, gpu::graph_retains(graph, object, count, flags &cudaGraphUserObjectMove),
             cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags)
RUNTIME_CALL(cudaGraphReleaseUserObject, gpu::graph_releases(graph, object, count), cudaGraph_t graph,
             cudaUserObject_t object, unsigned count)

SAME_CALL(cuGraphCreate, cudaGraphCreate)
SAME_CALL(cuGraphDestroy, cudaGraphDestroy)
SAME_CALL(cuGraphClone, cudaGraphClone)
SAME_CALL(cuGraphNodeFindInClone, cudaGraphNodeFindInClone)
SAME_CALL(cuGraphDestroyNode, cudaGraphDestroyNode)
SAME_CALL(cuGraphNodeGetType, cudaGraphNodeGetType)
SAME_CALL(cuGraphGetNodes, cudaGraphGetNodes)
SAME_CALL(cuGraphGetRootNodes, cudaGraphGetRootNodes)
SAME_SYMBOL(cuGraphNodeGetDependencies_v2, CUDA13(cudaGraphNodeGetDependencies))
SAME_SYMBOL(cuGraphNodeGetDependentNodes_v2, CUDA13(cudaGraphNodeGetDependentNodes))
SAME_SYMBOL(cuGraphGetEdges_v2, CUDA13(cudaGraphGetEdges))
SAME_SYMBOL(cuGraphAddDependencies_v2, CUDA13(cudaGraphAddDependencies))
SAME_SYMBOL(cuGraphRemoveDependencies_v2, CUDA13(cudaGraphRemoveDependencies))
SAME_CALL(cuGraphDebugDotPrint, cudaGraphDebugDotPrint)
SAME_CALL(cuGraphInstantiateWithFlags, cudaGraphInstantiate)
SAME_CALL(cuGraphInstantiateWithParams, cudaGraphInstantiateWithParams)
SAME_CALL(cuGraphExecDestroy, cudaGraphExecDestroy)
SAME_CALL(cuGraphExecGetFlags, cudaGraphExecGetFlags)
SAME_CALL(cuGraphUpload, cudaGraphUpload)
SAME_CALL(cuGraphLaunch, cudaGraphLaunch)
SAME_CALL(cuGraphExecUpdate, cudaGraphExecUpdate)
SAME_CALL(cuGraphNodeSetEnabled, cudaGraphNodeSetEnabled)
SAME_CALL(cuGraphNodeGetEnabled, cudaGraphNodeGetEnabled)
SAME_CALL(cuUserObjectCreate, cudaUserObjectCreate)
SAME_CALL(cuUserObjectRetain, cudaUserObjectRetain)
SAME_CALL(cuUserObjectRelease, cudaUserObjectRelease)
SAME_CALL(cuGraphRetainUserObject, cudaGraphRetainUserObject)
SAME_CALL(cuGraphReleaseUserObject, cudaGraphReleaseUserObject)
