// The calls that nvcc's generated code makes. A module goes to warpsight when it is first used.
#include "modules.h"

#include <map>

namespace {

struct Registered {
    Module *module;
    const char *name;
    Reply found{cudaErrorNotReady};
};

struct Registry {
    std::map<const void *, Registered> kernels, variables;
};

// Never destroyed, as programs make CUDA calls from their own static destructors.
Registry &registry() {
    static Registry *only = new Registry;
    return *only;
}

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

thread_local std::vector<Configuration> configurations;

const Reply &load(const char *api, Module &module) {
    if (module.loaded.status == cudaSuccess) return module.loaded;
    std::string images = as_field(image_at(module.wrapper->fatbin));
    // A program linked with -rdc=true keeps its parts too, for GPUs that it has no code for.
    for (const char *const *part = module.wrapper->parts; module.wrapper->version == Wrapper::LINKED && part && *part; part++)
        images += as_field(image_at(*part));
    module.loaded = request(api, "load_module", {}, images);
    if (module.loaded.status != cudaSuccess) return module.loaded;
    for (const Module::Managed &variable : module.managed) {
        size_t bytes = 0;
        request(api, "find_variable", {module.loaded.values[0], true}, variable.name).into(variable.pointer, &bytes);
        expose(*variable.pointer, bytes, true);
        registry().variables[*variable.pointer] = {&module, variable.name};
    }
    return module.loaded;
}

Reply find(const char *api, const char *operation, Registered &entry) {
    if (entry.found.status == cudaSuccess) return entry.found;
    const Reply &module = load(api, *entry.module);
    return entry.found = module.status ? module : request(api, operation, {module.values[0], false}, entry.name);
}

}  // namespace

Reply find_kernel(const char *api, const void *stub) {
    const Lock lock;
    const auto found = registry().kernels.find(stub);
    if (found != registry().kernels.end()) return find(api, "find_kernel", found->second);
    return {fail(api, cudaErrorInvalidResourceHandle, "the function is not a kernel")};
}

Reply find_variable(const char *api, const void *symbol) {
    const Lock lock;
    const auto found = registry().variables.find(symbol);
    if (found != registry().variables.end()) return find(api, "find_variable", found->second);
    return {fail(api, cudaErrorInvalidSymbol, "the symbol is not a __device__ or __constant__ variable itself")};
}

void register_kernel(const void *handle, Module *module, const char *name) {
    const Lock lock;
    registry().kernels[handle] = {module, name};
}

void unregister_kernel(const void *handle) {
    const Lock lock;
    registry().kernels.erase(handle);
}

Module *module_of(const void *kernel) {
    const Lock lock;
    return registry().kernels.at(kernel).module;
}

extern "C" {

void **__cudaRegisterFatBinary(void *wrapper) {
    note_cuda_object(wrapper);
    return reinterpret_cast<void **>(new Module{static_cast<Wrapper *>(wrapper)});
}

void __cudaRegisterFatBinaryEnd(void **) {}

void __cudaUnregisterFatBinary(void **) {}

void __cudaRegisterFunction(void **module, const char *stub, char *, const char *name, int, uint3 *, uint3 *, dim3 *, dim3 *, int *) {
    register_kernel(stub, reinterpret_cast<Module *>(module), name);
}

void __cudaRegisterVar(void **module, char *symbol, char *, const char *name, int, size_t, int, int) {
    const Lock lock;
    registry().variables[symbol] = {reinterpret_cast<Module *>(module), name};
}

void __cudaRegisterManagedVar(void **module, void **pointer, char *, const char *name, int, size_t, int, int) {
    reinterpret_cast<Module *>(module)->managed.push_back({pointer, name});
}

char __cudaInitModule(void **module) {
    const Lock lock;
    return load("a __managed__ variable", *reinterpret_cast<Module *>(module)).status == cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations.push_back({grid, block, shared, stream});
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
    if (configurations.empty()) return fail("the launch", cudaErrorMissingConfiguration, "the kernel is called without <<<...>>>");
    const Configuration top = configurations.back();
    configurations.pop_back();
    *grid = top.grid, *block = top.block, *shared = top.shared, *static_cast<cudaStream_t *>(stream) = top.stream;
    return cudaSuccess;
}

// A kernel's handle is its host stub.
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub) { return *kernel = (cudaKernel_t)stub, cudaSuccess; }

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *stub) { return __cudaGetKernel(kernel, stub); }

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *stub) {
    REQUIRE(function);
    return *function = (cudaFunction_t)stub, find_kernel(__func__, stub).status;
}

cudaError_t cudaFuncGetName(const char **name, const void *stub) {
    REQUIRE(name);
    const Lock lock;
    const cudaError_t status = find_kernel(__func__, stub).status;
    if (!status) *name = registry().kernels[stub].name;
    return status;
}

// Programs count a kernel's parameters by asking until it fails, so that is no finding.
cudaError_t cudaFuncGetParamInfo(const void *stub, size_t index, size_t *offset, size_t *bytes) {
    const Reply kernel = find_kernel(__func__, stub);
    if (kernel.status) return kernel.status;
    const std::vector<Parameter> parameters = parameters_of(kernel);
    if (index >= parameters.size()) return cudaErrorInvalidValue;
    return Reply{cudaSuccess, {parameters[index].offset, parameters[index].bytes}}.into(offset, bytes);
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) { return find_variable(__func__, symbol).into(address); }

cudaError_t cudaGetSymbolSize(size_t *bytes, const void *symbol) { return find_variable(__func__, symbol).into((void **)nullptr, bytes); }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *is, const void *stub) {
    REQUIRE(is);
    const Reply kernel = find_kernel(__func__, stub);
    if (kernel.status) return kernel.status;
    *is = {};
    request(__func__, "cluster_attributes", {kernel.values[0]})
        .into((int *)nullptr, &is->requiredClusterWidth, &is->requiredClusterHeight, &is->requiredClusterDepth, &is->nonPortableClusterSizeAllowed);
    return request(__func__, "kernel_attributes", {kernel.values[0]})
        .into(&is->sharedSizeBytes, &is->constSizeBytes, &is->localSizeBytes, &is->maxThreadsPerBlock, &is->numRegs,
              &is->binaryVersion, &is->maxDynamicSharedSizeBytes, &is->preferredShmemCarveout, &is->ptxVersion);
}

cudaError_t cudaFuncSetAttribute(const void *stub, cudaFuncAttribute attribute, int value) {
    const Reply kernel = find_kernel(__func__, stub);
    if (kernel.status) return kernel.status;
    switch (attribute) {
    case cudaFuncAttributeMaxDynamicSharedMemorySize: return request(__func__, "allow_dynamic_shared", {kernel.values[0], value}).status;
    case cudaFuncAttributePreferredSharedMemoryCarveout: return request(__func__, "prefer_carveout", {kernel.values[0], value}).status;
    default:
        if (attribute < cudaFuncAttributeClusterDimMustBeSet || attribute >= cudaFuncAttributeMax) return fail(__func__, cudaErrorInvalidValue, "there is no such attribute");
        return request(__func__, "set_cluster_attribute", {kernel.values[0], attribute, value}).status;
    }
}

cudaError_t cudaFuncSetCacheConfig(const void *stub, cudaFuncCache preference) {
    const Reply kernel = find_kernel(__func__, stub);
    return kernel.status ? kernel.status : request(__func__, "prefer_kernel_cache", {kernel.values[0], preference}).status;
}

cudaError_t cudaFuncSetSharedMemConfig(const void *stub, cudaSharedMemConfig banks) {
    const Reply kernel = find_kernel(__func__, stub);
    return kernel.status ? kernel.status : request(__func__, "set_kernel_bank_size", {kernel.values[0], banks}).status;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int threads, size_t shared) {
    REQUIRE(blocks);
    const Reply kernel = find_kernel(__func__, stub);
    return kernel.status ? kernel.status : request(__func__, "occupancy", {kernel.values[0], threads, shared}).into(blocks);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub, int threads, size_t shared, unsigned) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *bytes, const void *stub, int blocks, int threads) {
    REQUIRE(bytes);
    cudaFuncAttributes is;
    if (const cudaError_t status = cudaFuncGetAttributes(&is, stub)) return status;
    size_t fits = 0, too_much = is.maxDynamicSharedSizeBytes + 1;
    for (int resident; too_much - fits > 1;) {
        const size_t middle = (fits + too_much) / 2;
        if (const cudaError_t status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, stub, threads, middle)) return status;
        (resident >= blocks ? fits : too_much) = middle;
    }
    return *bytes = fits, cudaSuccess;
}

}  // extern "C"
