// The calls that nvcc's generated code makes. A module goes to warpsight when it is first used.
#include "modules.h"

#include <map>

namespace {

struct Named {
    Module *module;
    const char *name;
    // For a kernel, once it has been found.
    gpu::FoundKernel found;
};

struct Names {
    std::map<const void *, Named> kernels, variables;
};

// Never destroyed, as programs make CUDA calls from their own static destructors.
Names &names() {
    static Names *only = new Names;
    return *only;
}

cudaError_t load(Module &module) {
    if (module.id) return cudaSuccess;
    std::vector<std::string> images{std::string(image_at(module.wrapper->fatbin))};
    // A program linked with -rdc=true keeps its parts too, for GPUs that it has no code for.
    const char *const *parts = module.wrapper->version == Wrapper::LINKED ? module.wrapper->parts : nullptr;
    for (; parts && *parts; parts++) images.emplace_back(image_at(*parts));
    TRY(gpu::load_module(std::move(images), 0).into(&module.id, &gpu::LoadedCode::module));
    for (const Module::Managed &variable : module.managed) {
        gpu::manage_variable(module.id, variable.name, false).into(variable.pointer, &gpu::Variable::start);
        names().variables[*variable.pointer] = {&module, variable.name};
    }
    return cudaSuccess;
}

// It loads the variable's module.
cudaError_t look_up_variable(const void *symbol, Named &variable) {
    const Lock lock;
    const auto known = names().variables.find(symbol);
    if (known == names().variables.end()) {
        return fail(cudaErrorInvalidSymbol, "the symbol is not a __device__ or __constant__ variable itself");
    }
    variable = known->second;
    return load(*variable.module);
}

Answer<gpu::Variable> find_variable(const void *symbol) {
    Named variable{};
    if (const cudaError_t status = look_up_variable(symbol, variable)) return {status};
    return gpu::find_variable(variable.module->id, variable.name, false);
}

}  // namespace

Answer<gpu::FoundKernel> find_kernel(const void *handle) {
    const Lock lock;
    const auto known = names().kernels.find(handle);
    if (known == names().kernels.end()) return {fail(cudaErrorInvalidResourceHandle, "the function is not a kernel")};
    Named &kernel = known->second;
    if (kernel.found.kernel) return {cudaSuccess, {}, kernel.found};
    if (const cudaError_t status = load(*kernel.module)) return {status};
    const Answer<gpu::FoundKernel> found = gpu::find_kernel(kernel.module->id, kernel.name);
    kernel.found = found.value;
    return found;
}

Answer<Word> place_in_symbol(const void *symbol, size_t offset, size_t bytes) {
    Named variable{};
    if (const cudaError_t status = look_up_variable(symbol, variable)) return {status};
    return gpu::place_in_variable(variable.module->id, variable.name, offset, bytes);
}

void register_kernel(const void *handle, Module *module, const char *name) {
    const Lock lock;
    names().kernels[handle] = {module, name};
}

void unregister_kernel(const void *handle) {
    const Lock lock;
    names().kernels.erase(handle);
}

Module *module_of(const void *kernel) {
    const Lock lock;
    return names().kernels.at(kernel).module;
}

const char *name_of(const void *kernel) {
    const Lock lock;
    return names().kernels.at(kernel).name;
}

extern "C" {

void **__cudaRegisterFatBinary(void *wrapper) {
    note_cuda_object(wrapper);
    return reinterpret_cast<void **>(new Module{static_cast<Wrapper *>(wrapper)});
}

void __cudaRegisterFatBinaryEnd(void **) {}

void __cudaUnregisterFatBinary(void **) {}

void __cudaRegisterFunction(void **module, const char *stub, char *, const char *name, int, uint3 *, uint3 *, dim3 *,
                            dim3 *, int *) {
    register_kernel(stub, reinterpret_cast<Module *>(module), name);
}

void __cudaRegisterVar(void **module, char *symbol, char *, const char *name, int, size_t, int, int) {
    const Lock lock;
    names().variables[symbol] = {reinterpret_cast<Module *>(module), name};
}

void __cudaRegisterManagedVar(void **module, void **pointer, char *, const char *name, int, size_t, int, int) {
    reinterpret_cast<Module *>(module)->managed.push_back({pointer, name});
}

char __cudaInitModule(void **module) {
    const Api api("a __managed__ variable");
    const Lock lock;
    return load(*reinterpret_cast<Module *>(module)) == cudaSuccess;
}

}  // extern "C"

// A kernel's handle is its host stub.
RUNTIME_CALL(__cudaGetKernel, answer(kernel, Word(stub)), cudaKernel_t *kernel, const void *stub)
RUNTIME_CALL(cudaGetKernel, answer(kernel, Word(stub)), cudaKernel_t *kernel, const void *stub)
RUNTIME_CALL(cudaGetFuncBySymbol, find_kernel(stub).status ?: answer(function, Word(stub)), cudaFunction_t *function,
             const void *stub)
RUNTIME_CALL(cudaGetSymbolAddress, find_variable(symbol).into(address, &gpu::Variable::start), void **address,
             const void *symbol)
RUNTIME_CALL(cudaGetSymbolSize, find_variable(symbol).into(bytes, &gpu::Variable::bytes), size_t *bytes,
             const void *symbol)
