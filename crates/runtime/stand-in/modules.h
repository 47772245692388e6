// GPU code, whether nvcc's generated code registered it or the program loaded it.
#pragma once
#include <set>

#include "client.h"

// How a host program carries a fatbin.
struct Wrapper {
    static constexpr int MAGIC = 0x466243b1, LINKED = 2;
    int magic, version;
    const char *fatbin;
    const char *const *parts;
};

struct Module {
    struct Managed {
        void **pointer;
        const char *name;
    };

    const Wrapper *wrapper;
    // Null until it is loaded.
    ModuleId id;
    std::vector<Managed> managed;
    // If the program loaded it, a kernel's handle is the address of its name here.
    std::set<std::string> kernels;
};

// A fatbin, a cubin or PTX, whose size only its own bytes tell.
std::string_view image_at(const void *start);
void register_kernel(const void *handle, Module *module, const char *name);
void unregister_kernel(const void *handle);
Answer<gpu::FoundKernel> find_kernel(const void *handle);
// The kernel must have been found.
Module *module_of(const void *kernel);
const char *name_of(const void *kernel);
Answer<Word> place_in_symbol(const void *symbol, size_t offset, size_t bytes);

template <class Use>
cudaError_t with_kernel(const void *handle, Use use) {
    const Answer<gpu::FoundKernel> found = find_kernel(handle);
    return found.status ? found.status : cudaError_t(use(found->kernel));
}
