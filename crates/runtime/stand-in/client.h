// The stand-in's connection to the warpsight process, which plays the GPU. ../src/wire.rs is the other end.
#pragma once
#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

struct Word {
    uint64_t bits;
    template <class T> Word(T *pointer) : bits(reinterpret_cast<uint64_t>(pointer)) {}
    template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    Word(T number) : bits(static_cast<uint64_t>(number)) {}
};

struct Reply {
    cudaError_t status;
    uint64_t values[8];
    std::string data;

    // Stores the first values, if the call succeeded.
    template <class... T> cudaError_t into(T *...places) const {
        int at = 0;
        if (status == cudaSuccess) ((places ? void(*places = (T)values[at]) : void(), at++), ...);
        return status;
    }
};

// `api` is the CUDA call on whose behalf we ask. A failure becomes this thread's last error.
Reply request(const char *api, const char *operation, std::initializer_list<Word> words = {}, std::string_view data = {});
// Fails a call for a reason that only this side can see.
cudaError_t fail(const char *api, cudaError_t status, const char *reason);
int unsupported(const char *what);
cudaError_t &last_error();

bool is_device_address(const void *pointer);
// Where this process can reach the bytes behind a host or a device address.
char *reach(const void *pointer);
// Makes pinned or managed memory appear at its device address, or disappear from there.
void expose(void *start, size_t bytes, bool visible);

// modules.cpp
Reply find_kernel(const char *api, const void *stub);
Reply find_variable(const char *api, const void *symbol);
// memory.cpp: brings the device's copies of registered host memory up to date, or the host's.
void mirror_registered_memory(bool to_device);
// streams.cpp
cudaStream_t this_threads_stream();

#define REQUIRE(pointer) \
    if (!(pointer)) return fail(__func__, cudaErrorInvalidValue, "its argument `" #pointer "` is a null pointer")
