// What all of the stand-in's files share. It only marshals calls and stages host memory: warpsight plays the GPU.
#pragma once
#include "protocol.h"
#include "thread.h"

#if CUDART_VERSION < 12010
using cudaKernel_t = CUkernel;
#endif
#if CUDART_VERSION < 12030
struct cudaGraphEdgeData {
    char bytes[8];
};
#endif

using Node = cudaGraphNode_t;
using Edge = cudaGraphEdgeData;

// client.cpp
const gpu::Welcome &welcome();
// It needs no connection, as programs ask it before they fork.
int device_count();
bool is_forked_child();
bool is_device_address(const void *pointer);
// Where this process can always reach the bytes behind a host or a device address.
char *reach(Word pointer);
// Makes whole pages of the host's show the device's, from this address on.
void share_pages(void *pages, size_t bytes, Word on_device);
// Makes device addresses show a file's pages, or with no file their own again.
cudaError_t alias(Word start, size_t bytes, const std::string &file, size_t offset, bool has_contents);
[[noreturn]] void die(const char *what);

// Guards every table of the stand-in. It is never held while a call waits for work.
struct Lock {
    Lock();
    ~Lock();
    static bool is_held();
};

// call_sites.cpp
std::vector<Word> call_stack();
// The files that stacks have come to number since the last call.
std::vector<std::string> new_site_files();
// For a forked child, whose connection knows none of them.
void forget_site_files();
std::string file_holding(const void *address);
void note_cuda_object(const void *address);
bool runs_python();
// nvtx.cpp: outermost first.
std::vector<std::string> open_ranges();
// host_access.cpp
void protect(const gpu::Protection &change);
// host_tasks.cpp
void start_helper_thread();
void copy_rows(const gpu::Region &to, const gpu::Region &from);
// registered.cpp
void keep_registered_memory_in_step();
bool may_be_registered(const void *pointer);
void unregister_all(int device);
// sharing.cpp: another process's memory is about to be freed here.
void close_import(void *address);
void close_imports();
// device.cpp
cudaError_t check_device(int device);
cudaError_t reset_device(int device);
int device_attribute(int which, int device = 0);
// driver_contexts.cpp
CUcontext current_context();
cudaError_t check_context();
void use_primary_context(int device);
// The current one if it is on that device, and otherwise the primary one.
CUcontext context_on(int device);

// Where work goes.
inline gpu::Target on(cudaStream_t stream) { return {gpu::Place::Stream, stream}; }
inline gpu::Target now() { return {gpu::Place::Synchronous}; }

inline gpu::Location location_of(cudaMemLocation where) { return {where.type, where.id}; }

// Stores a result that the caller need not want.
template <class T, class U>
void offer(T *place, const U &value) {
    if (place) *place = T(value);
}

template <class T>
std::string bytes_of(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

template <class T>
T from_bytes(const std::string &bytes) {
    T value{};
    bytes.copy(reinterpret_cast<char *>(&value), sizeof value);
    return value;
}

template <class T>
std::vector<T> list_of(const T *first, size_t count) {
    return first ? std::vector<T>(first, first + count) : std::vector<T>(count);
}

// A call that CUDA 13 changed is defined in both forms. redirect.c gives each program the one that it was built for.
#if CUDART_VERSION >= 13000
#define CUDA12(name) cuda12_##name
#define CUDA13(name) name
#else
#define CUDA12(name) name
#define CUDA13(name) cuda13_##name
#endif

#define REQUIRE(pointer) \
    if (!(pointer)) return fail(cudaErrorInvalidValue, "its argument `" #pointer "` is a null pointer")
#define TRY(...) \
    if (const cudaError_t status_ = cudaError_t(__VA_ARGS__)) return status_

// Each defines a call by an expression, whose commas must be within round brackets.
// It replaces the call's refusal, and cuGetProcAddress finds it.
#define ENTRY(Status, name, body, ...)    \
    extern "C" Status name(__VA_ARGS__) { \
        const Api api(__func__);          \
        return Status(cudaError_t(body)); \
    }
#define RUNTIME_CALL(...) ENTRY(cudaError_t, __VA_ARGS__)
#define DRIVER_CALL(...) ENTRY(CUresult, __VA_ARGS__)
// For a call that makes something in the current context.
#define CONTEXT_CALL(name, body, ...) DRIVER_CALL(name, check_context() ?: cudaError_t(body), __VA_ARGS__)
// For a call whose second version has the parameters of its first.
#define TWO_VERSIONS(name, ...)    \
    DRIVER_CALL(name, __VA_ARGS__) \
    DRIVER_CALL(name##_v2, __VA_ARGS__)

template <class Result, class... Parameters>
constexpr size_t arity(Result (*)(Parameters...)) {
    return sizeof...(Parameters);
}

// The driver API is mostly the runtime's under other names, with the same handles, flags and structures.
#define SAME_SYMBOL(symbol, call)                                    \
    int same_as_##symbol(WORDS(long)) __asm__(#symbol);              \
    int same_as_##symbol(WORDS(long)) {                              \
        const Api api(#symbol);                                      \
        return pass_on(reinterpret_cast<void (*)()>(call), WORDS()); \
    }
#define SAME_CALL(name, call)                  \
    static_assert(arity(name) == arity(call)); \
    SAME_SYMBOL(name, call)
