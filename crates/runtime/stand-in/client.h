// The stand-in's connection to the warpsight process, which plays the GPU. ../src/wire.rs is the other end.
#pragma once
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#if CUDART_VERSION < 12010
using cudaKernel_t = CUkernel;
#endif

struct Word {
    uint64_t bits;
    template <class T> Word(T *pointer) : bits(reinterpret_cast<uint64_t>(pointer)) {}
    template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    Word(T number) : bits(static_cast<uint64_t>(number)) {}
};

struct Reply {
    cudaError_t status;
    uint64_t values[12];
    std::string data;

    // Stores the first values, if the call succeeded.
    template <class... T> cudaError_t into(T *...places) const {
        int at = 0;
        if (status == cudaSuccess) ((places ? void(*places = (T)values[at]) : void(), at++), ...);
        return status;
    }
};

// `api` is the CUDA call on whose behalf we ask. A failure becomes this thread's last error.
Reply request(const char *api, const char *operation, const std::vector<Word> &words = {}, std::string_view data = {});
// Bytes after their length, as messages hold them.
std::string as_field(std::string_view bytes);
// Fails a call for a reason that only this side can see.
cudaError_t fail(const char *api, cudaError_t status, const char *reason);
int unsupported(const char *what);
cudaError_t &last_error();

bool is_device_address(const void *pointer);
// Where this process can reach the bytes behind a host or a device address.
char *reach(const void *pointer);
// Makes pinned or managed memory appear at its device address, or disappear from there.
void expose(void *start, size_t bytes, bool visible);

// Makes device addresses show a file's pages, or with no file their own again.
cudaError_t alias(const char *api, const void *start, size_t bytes, const std::string &file, size_t offset, bool has_contents);
// The file that holds this process's device memory, and where an address is in it.
const std::string &device_file_name();
size_t device_file_offset(const void *pointer);

// Guards every table of the stand-in. It is never held while work runs.
struct Lock {
    Lock();
    ~Lock();
    static bool is_held();
};

// Gives a variable another value for a scope.
template <class T> class Scoped {
    T &variable, before;

public:
    Scoped(T &variable, T value) : variable(variable), before(variable) { variable = value; }
    ~Scoped() { variable = before; }
};

// Where the program made a call, in the form that warpsight reads.
struct CallSite {
    std::string stack, ranges;
};

struct Thread {
    cudaError_t last_error;
    // The driver call that the runtime's code is serving.
    const char *driver_call;
    // Set while a graph's node runs, to where it was made.
    const CallSite *replayed_site;
    // The call came by a name that makes stream 0 the thread's own.
    bool per_thread_default;
    // The runtime has made the primary context current.
    bool used_runtime;
};

Thread &this_thread();
void note_runtime_use();
bool has_used_runtime();

// call_sites.cpp
CallSite call_site();
// The files that call sites have come to number since the last call, each ending in a null.
std::string new_site_files();
// For a forked child, whose connection knows none of them.
void forget_site_files();
std::string file_holding(const void *address);
void note_cuda_object(const void *address);
bool runs_python();
// nvtx.cpp: outermost first, each ending in a null.
std::string open_ranges();
// device.cpp
cudaError_t check_device(const char *api, int device);
int device_attribute(const char *name);
// modules.cpp. Older toolkits do not declare the first two.
extern "C" cudaError_t cudaFuncGetName(const char **, const void *), cudaFuncGetParamInfo(const void *, size_t, size_t *, size_t *);
Reply find_kernel(const char *api, const void *stub);
Reply find_variable(const char *api, const void *symbol);
// memory.cpp: brings the device's copies of registered host memory up to date, or the host's.
void mirror_registered_memory(bool to_device);
// streams.cpp
cudaStream_t this_threads_stream();
// The stream that a handle means, which for a default stream depends on the caller.
cudaStream_t resolved(cudaStream_t stream);

// A call that CUDA 13 changed is defined in both forms. redirect.c gives each program the one that it was built for.
#if CUDART_VERSION >= 13000
#define CUDA12(name) cuda12_##name
#define CUDA13(name) name
#else
#define CUDA12(name) name
#define CUDA13(name) cuda13_##name
#endif

#define REQUIRE(pointer) \
    if (!(pointer)) return fail(__func__, cudaErrorInvalidValue, "its argument `" #pointer "` is a null pointer")
