// Code that a program loads or links itself. A library is a module, and a kernel is a function.
#include "modules.h"

#include <elf.h>

#include <algorithm>
#include <cstdio>

// The handles of one type that have been given out, so that a stale one is an error and not a crash.
template <class T>
struct Live {
    static std::set<const Live *> &all() {
        static auto *handles = new std::set<const Live *>;
        return *handles;
    }
    Live() {
        const Lock lock;
        all().insert(this);
    }
    Live(const Live &) = delete;
    ~Live() {
        const Lock lock;
        all().erase(this);
    }
    static bool has(const T *handle) {
        const Lock lock;
        return all().count(handle);
    }
};

#define REQUIRE_LIVE(handle)                                   \
    if (!std::remove_pointer_t<decltype(handle)>::has(handle)) \
    return fail(cudaErrorInvalidValue, "its `" #handle "` was destroyed, or never created")

struct CUmod_st : Module, Live<CUmod_st> {};

struct CUlinkState_st : Live<CUlinkState_st> {
    std::vector<CUjit_option> options;
    void **values;
    std::vector<std::string> inputs;
    std::string cubin;
};

namespace {

constexpr uint32_t FATBIN_MAGIC = 0xba55ed50;

// PTX may be shorter than a magic number.
bool starts_with(const char *bytes, uint32_t magic) {
    return !std::strncmp(bytes, bytes_of(magic).c_str(), sizeof magic);
}

struct JitOptions {
    unsigned count;
    const CUjit_option *options;
    void **values;

    void **place_of(CUjit_option which) const {
        const size_t at = options ? std::find(options, options + count, which) - options : count;
        return at < count ? values + at : nullptr;
    }

    unsigned number(CUjit_option which) const { return place_of(which) ? Word(*place_of(which)).bits : 0; }

    // A failure's reason goes into the error log.
    template <class Ask>
    auto send(Ask ask, std::vector<std::string> inputs) const {
        const auto reply = ask(std::move(inputs), number(CU_JIT_MAX_REGISTERS));
        const auto log = [&](CUjit_option buffer, CUjit_option size, const char *text) {
            if (place_of(buffer) && number(size)) std::snprintf((char *)*place_of(buffer), number(size), "%s", text);
        };
        log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
        log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, reply.reason.c_str());
        return reply;
    }
};

cudaError_t read_file(const char *path, std::string &bytes) {
    FILE *file = path ? std::fopen(path, "rb") : nullptr;
    if (!file) return fail(cudaErrorFileNotFound, (std::string("can't read ") + (path ?: "a null path")).c_str());
    for (char part[1 << 14]; const size_t count = std::fread(part, 1, sizeof part, file);) bytes.append(part, count);
    return std::fclose(file), cudaSuccess;
}

cudaError_t load_bytes(CUmodule *module, std::string_view image, JitOptions options) {
    REQUIRE(module);
    const auto loaded = options.send(gpu::load_module, {std::string(image)});
    TRY(loaded);
    (*module = new CUmod_st())->id = loaded->module;
    for (const std::string &name : loaded->kernels) {
        const std::string &kept = *(*module)->kernels.insert(name).first;
        register_kernel(&kept, *module, kept.c_str());
    }
    return cudaSuccess;
}

cudaError_t load_image(CUmodule *module, const void *image, JitOptions options = {}) {
    REQUIRE(image);
    return load_bytes(module, image_at(image), options);
}

cudaError_t load_file(CUmodule *module, const char *path, JitOptions options = {}) {
    std::string image;
    return read_file(path, image) ?: load_bytes(module, image, options);
}

cudaError_t unload(CUmodule module) {
    REQUIRE_LIVE(module);
    for (const std::string &name : module->kernels) unregister_kernel(&name);
    return delete module, cudaSuccess;
}

cudaError_t kernel_named(void *place, CUmodule module, const char *name) {
    REQUIRE(name);
    REQUIRE_LIVE(module);
    const auto found = module->kernels.find(name);
    if (found != module->kernels.end()) return answer((const void **)place, &*found);
    return fail(cudaErrorSymbolNotFound, (std::string("the module has no kernel `") + name + "`").c_str());
}

cudaError_t count_kernels(unsigned *count, CUmodule module) {
    REQUIRE_LIVE(module);
    return answer(count, module->kernels.size());
}

cudaError_t list_kernels(void *places, unsigned room, CUmodule module) {
    REQUIRE(places);
    REQUIRE_LIVE(module);
    auto name = module->kernels.begin();
    for (unsigned at = 0; at < room && name != module->kernels.end(); at++) ((const void **)places)[at] = &*name++;
    return cudaSuccess;
}

cudaError_t variable_named(void *address, size_t *bytes, CUmodule module, const char *name, bool managed) {
    REQUIRE(name);
    REQUIRE_LIVE(module);
    const auto found = (managed ? gpu::manage_variable : gpu::find_variable)(module->id, name, true);
    TRY(found);
    offer(static_cast<void **>(address), found->start);
    offer(bytes, found->bytes);
    return cudaSuccess;
}

cudaError_t add_input(CUlinkState link, std::string_view bytes) {
    REQUIRE_LIVE(link);
    link->inputs.emplace_back(bytes);
    return cudaSuccess;
}

cudaError_t add_file(CUlinkState link, const char *path) {
    std::string bytes;
    return read_file(path, bytes) ?: add_input(link, bytes);
}

cudaError_t complete_link(CUlinkState link, void **cubin, size_t *bytes) {
    REQUIRE_LIVE(link);
    const auto linked = JitOptions{unsigned(link->options.size()), link->options.data(), link->values}.send(
        gpu::link_module, link->inputs);
    TRY(linked);
    link->cubin = linked.value;
    offer(cubin, link->cubin.data());
    offer(bytes, link->cubin.size());
    return cudaSuccess;
}

cudaError_t start_link(CUlinkState *link, unsigned count, CUjit_option *options, void **values) {
    REQUIRE(link);
    (*link = new CUlinkState_st)->options.assign(options, options + count);
    return (*link)->values = values, cudaSuccess;
}

cudaError_t end_link(CUlinkState link) {
    REQUIRE_LIVE(link);
    return delete link, cudaSuccess;
}

}  // namespace

std::string_view image_at(const void *start) {
    const char *bytes = static_cast<const char *>(start);
    if (!std::strncmp(bytes, ELFMAG, SELFMAG)) {
        Elf64_Ehdr it;
        std::memcpy(&it, bytes, sizeof it);
        return {bytes, std::max(it.e_shoff + it.e_shnum * it.e_shentsize, it.e_phoff + it.e_phnum * it.e_phentsize)};
    }
    if (starts_with(bytes, Wrapper::MAGIC)) return image_at(static_cast<const Wrapper *>(start)->fatbin);
    if (!starts_with(bytes, FATBIN_MAGIC)) return bytes;
    struct {
        uint32_t magic;
        uint16_t version, size;
        uint64_t rest;
    } header;
    std::memcpy(&header, bytes, sizeof header);
    return {bytes, header.size + header.rest};
}

#define JIT_OPTIONS CUjit_option *options, void **values, unsigned count, CUlibraryOption *, void **, unsigned

CONTEXT_CALL(cuModuleLoad, load_file(module, path), CUmodule *module, const char *path)
CONTEXT_CALL(cuModuleLoadData, load_image(module, image), CUmodule *module, const void *image)
CONTEXT_CALL(cuModuleLoadFatBinary, load_image(module, image), CUmodule *module, const void *image)
CONTEXT_CALL(cuModuleLoadDataEx, load_image(module, image, {count, options, values}), CUmodule *module,
             const void *image, unsigned count, CUjit_option *options, void **values)
DRIVER_CALL(cuModuleUnload, unload(module), CUmodule module)
DRIVER_CALL(cuModuleGetLoadingMode, answer(mode, CU_MODULE_LAZY_LOADING), CUmoduleLoadingMode *mode)
DRIVER_CALL(cuModuleGetFunction, kernel_named(function, module, name), CUfunction *function, CUmodule module,
            const char *name)
DRIVER_CALL(cuModuleGetFunctionCount, count_kernels(count, module), unsigned *count, CUmodule module)
DRIVER_CALL(cuModuleEnumerateFunctions, list_kernels(functions, room, module), CUfunction *functions, unsigned room,
            CUmodule module)
DRIVER_CALL(cuModuleGetGlobal, variable_named(address, bytes, module, name, false), CUdeviceptr *address, size_t *bytes,
            CUmodule module, const char *name)
DRIVER_CALL(cuFuncGetModule, find_kernel(function).status ?: answer(module, module_of(function)), CUmodule *module,
            CUfunction function)

DRIVER_CALL(cuLibraryLoadData, load_image((CUmodule *)library, image, {count, options, values}), CUlibrary *library,
            const void *image, JIT_OPTIONS)
DRIVER_CALL(cuLibraryLoadFromFile, load_file((CUmodule *)library, path, {count, options, values}), CUlibrary *library,
            const char *path, JIT_OPTIONS)
DRIVER_CALL(cuLibraryUnload, unload(CUmodule(library)), CUlibrary library)
DRIVER_CALL(cuLibraryGetModule, answer(module, library), CUmodule *module, CUlibrary library)
DRIVER_CALL(cuLibraryGetKernel, kernel_named(kernel, CUmodule(library), name), CUkernel *kernel, CUlibrary library,
            const char *name)
DRIVER_CALL(cuLibraryGetKernelCount, count_kernels(count, CUmodule(library)), unsigned *count, CUlibrary library)
DRIVER_CALL(cuLibraryEnumerateKernels, list_kernels(kernels, room, CUmodule(library)), CUkernel *kernels, unsigned room,
            CUlibrary library)
DRIVER_CALL(cuLibraryGetGlobal, variable_named(address, bytes, CUmodule(library), name, false), CUdeviceptr *address,
            size_t *bytes, CUlibrary library, const char *name)
DRIVER_CALL(cuLibraryGetManaged, variable_named(address, bytes, CUmodule(library), name, true), CUdeviceptr *address,
            size_t *bytes, CUlibrary library, const char *name)
DRIVER_CALL(cuKernelGetFunction, answer(function, kernel), CUfunction *function, CUkernel kernel)
DRIVER_CALL(cuKernelGetLibrary, cuFuncGetModule((CUmodule *)library, CUfunction(kernel)), CUlibrary *library,
            CUkernel kernel)

DRIVER_CALL(cuLinkCreate, start_link(link, count, options, values), unsigned count, CUjit_option *options,
            void **values, CUlinkState *link)
DRIVER_CALL(cuLinkAddData, add_input(link, {(const char *)data, data ? bytes : 0}), CUlinkState link, CUjitInputType,
            void *data, size_t bytes, const char *, unsigned, CUjit_option *, void **)
DRIVER_CALL(cuLinkAddFile, add_file(link, path), CUlinkState link, CUjitInputType, const char *path, unsigned,
            CUjit_option *, void **)
DRIVER_CALL(cuLinkComplete, complete_link(link, cubin, bytes), CUlinkState link, void **cubin, size_t *bytes)
DRIVER_CALL(cuLinkDestroy, end_link(link), CUlinkState link)

#if CUDART_VERSION >= 12080
SAME_CALL(cudaLibraryLoadData, cuLibraryLoadData)
SAME_CALL(cudaLibraryLoadFromFile, cuLibraryLoadFromFile)
SAME_CALL(cudaLibraryUnload, cuLibraryUnload)
SAME_CALL(cudaLibraryGetKernel, cuLibraryGetKernel)
SAME_CALL(cudaLibraryGetKernelCount, cuLibraryGetKernelCount)
SAME_CALL(cudaLibraryEnumerateKernels, cuLibraryEnumerateKernels)
SAME_CALL(cudaLibraryGetGlobal, cuLibraryGetGlobal)
SAME_CALL(cudaLibraryGetManaged, cuLibraryGetManaged)
#endif
