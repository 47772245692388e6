// Launches, and the packing of their arguments.
#include <cstdio>

#include "modules.h"
#include "work.h"

namespace {

// Findings name a launch of the runtime's so, as the program has only written <<<...>>>.
constexpr const char *LAUNCH = "the launch";

struct Pushed {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

// Never destroyed, as programs launch kernels from their own static destructors.
std::vector<Pushed> &pushed_configurations() {
    thread_local auto *configurations = new std::vector<Pushed>;
    return *configurations;
}

cudaError_t pack_arguments(std::string &packed, const std::vector<gpu::Parameter> &parameters, void **arguments,
                           void **extra) {
    const char *buffer = nullptr;
    size_t buffer_bytes = 0;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<char *>(extra[1]);
        if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) buffer_bytes = *static_cast<size_t *>(extra[1]);
    }
    if (buffer && arguments) return refused("the kernel's arguments are given both one by one and in a buffer");
    for (const gpu::Parameter &parameter : parameters) {
        if (buffer && parameter.offset + parameter.bytes > buffer_bytes)
            return refused("the buffer of arguments is too short");
        if (!buffer && !(arguments && *arguments)) return refused("the kernel's arguments are a null pointer");
        packed.resize(parameter.offset);
        packed.append(buffer ? buffer + parameter.offset : static_cast<char *>(*arguments++), parameter.bytes);
    }
    return cudaSuccess;
}

// A kernel signals it, at the latest when it ends.
cudaEvent_t signalled_event(const cudaLaunchAttribute &attribute) {
#if CUDART_VERSION >= 12030
    if (attribute.id == cudaLaunchAttributeLaunchCompletionEvent) return attribute.val.launchCompletionEvent.event;
#endif
    return attribute.id == cudaLaunchAttributeProgrammaticEvent ? attribute.val.programmaticEvent.event : nullptr;
}

cudaError_t launch_cooperatively(cudaStream_t stream, const void *function, Configuration how, void **arguments) {
    cudaLaunchAttribute cooperative{};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
    how.attributes = &cooperative;
    how.attribute_count = 1;
    return launch(on(stream), function, how, arguments);
}

// The driver's attributes are laid out as the runtime's.
Configuration configuration_of(const CUlaunchConfig &how) {
    return {{how.gridDimX, how.gridDimY, how.gridDimZ},
            {how.blockDimX, how.blockDimY, how.blockDimZ},
            how.sharedMemBytes,
            reinterpret_cast<const cudaLaunchAttribute *>(how.attrs),
            how.numAttrs};
}

Configuration configuration_of(const cudaLaunchConfig_t &how) {
    return {how.gridDim, how.blockDim, how.dynamicSmemBytes, how.attrs, how.numAttrs};
}

template <class Config>
cudaError_t count_active_clusters(int *clusters, const void *function, const Config *config) {
    REQUIRE(config);
    const Configuration how = configuration_of(*config);
    gpu::KernelLaunch asked;
    for (const cudaLaunchAttribute &attribute : list_of(how.attributes, how.attribute_count))
        apply_attribute(asked, attribute.id, attribute.val);
    const int threads = how.block.x * how.block.y * how.block.z;
    return with_kernel(function, [&](KernelId kernel) {
        return gpu::active_clusters(kernel, threads, how.shared, asked.cluster).into(clusters);
    });
}

}  // namespace

// The other attributes are hints.
void apply_attribute(gpu::KernelLaunch &launch, int which, const cudaLaunchAttributeValue &value) {
    if (which == cudaLaunchAttributeCooperative) launch.is_cooperative = value.cooperative;
    if (which == cudaLaunchAttributePriority) launch.priority = value.priority;
    if (which == cudaLaunchAttributeProgrammaticStreamSerialization)
        launch.may_start_early = value.programmaticStreamSerializationAllowed;
    if (which == cudaLaunchAttributeClusterDimension)
        launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
}

Submitted launch(gpu::Target target, const void *function, const Configuration &how, void **arguments, void **extra) {
    const Answer<gpu::FoundKernel> found = find_kernel(function);
    if (found.status) return {found.status};
    gpu::KernelLaunch asked{
        found->kernel, function, {how.grid.x, how.grid.y, how.grid.z}, {how.block.x, how.block.y, how.block.z}};
    asked.dynamic_shared = how.shared;
    if (const cudaError_t status = pack_arguments(asked.parameters, found->parameters, arguments, extra))
        return {status};
    const std::vector<cudaLaunchAttribute> attributes = list_of(how.attributes, how.attribute_count);
    for (const cudaLaunchAttribute &attribute : attributes) apply_attribute(asked, attribute.id, attribute.val);

    // The program may be ended during this launch.
    std::fflush(stdout);
    Submitted launched = gpu::launch(target, std::move(asked));
    for (const cudaLaunchAttribute &attribute : attributes) {
        if (!launched.status && signalled_event(attribute))
            launched.status = gpu::record_event(target, signalled_event(attribute), 0);
    }
    return launched;
}

extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    pushed_configurations().push_back({grid, block, shared, stream});
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
    const Api api(LAUNCH);
    if (pushed_configurations().empty())
        return fail(cudaErrorMissingConfiguration, "the kernel is called without <<<...>>>");
    const Pushed top = pushed_configurations().back();
    pushed_configurations().pop_back();
    *grid = top.grid;
    *block = top.block;
    *shared = top.shared;
    *static_cast<cudaStream_t *>(stream) = top.stream;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream) {
    const Api api(LAUNCH);
    return launch(on(stream), stub, {grid, block, shared}, arguments);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                               cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared,
                                        cudaStream_t stream) {
    const Api api(LAUNCH);
    return launch_cooperatively(stream, stub, {grid, block, shared}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *how, const void *stub, void **arguments) {
    const Api api(LAUNCH);
    REQUIRE(how);
    return launch(on(how->stream), stub, configuration_of(*how), arguments);
}

}  // extern "C"

#define SHAPE unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared
DRIVER_CALL(cuLaunchKernel, launch(on(stream), function, {{gx, gy, gz}, {bx, by, bz}, shared}, arguments, extra),
            CUfunction function, SHAPE, CUstream stream, void **arguments, void **extra)
DRIVER_CALL(cuLaunchCooperativeKernel,
            launch_cooperatively(stream, function, {{gx, gy, gz}, {bx, by, bz}, shared}, arguments),
            CUfunction function, SHAPE, CUstream stream, void **arguments)
DRIVER_CALL(cuLaunchKernelEx,
            how ? launch(on(how->hStream), function, configuration_of(*how), arguments, extra)
                : refused("its configuration is a null pointer"),
            const CUlaunchConfig *how, CUfunction function, void **arguments, void **extra)

RUNTIME_CALL(cudaOccupancyMaxActiveClusters, count_active_clusters(clusters, stub, how), int *clusters,
             const void *stub, const cudaLaunchConfig_t *how)
DRIVER_CALL(cuOccupancyMaxActiveClusters, count_active_clusters(clusters, function, how), int *clusters,
            CUfunction function, const CUlaunchConfig *how)
