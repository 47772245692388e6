// How a library's stand-in hands a call to warpsight. ../src/message.rs is the other end.
//
// These files need none of the libraries' own headers, so the numbers of their public interfaces are repeated here.
// They use no part of the C++ library that needs linking, since every process of the program loads them.
#pragma once
#include <cuda_runtime_api.h>
#include <library_types.h>
#include <stddef.h>
#include <stdint.h>

// swap_symbols.c puts each such function in the place of the library's own of that name.
#define STAND_IN(Result, name) extern "C" __attribute__((visibility("default"))) Result warpsight_##name

// The name of the function that a stand-in is for.
#define THIS_CALL (__func__ + sizeof "warpsight")

class Message {
   public:
    enum Kind { BLAS, LT_MATMUL, LT_TRANSFORM, FFT, NUMBERS, MISTAKE, UNSUPPORTED };

    Message(const char *function, Kind kind);
    Message(const Message &) = delete;
    ~Message();

    void add_word(uint64_t word);
    void add_address(const void *address);
    void add_bytes(const void *bytes, size_t count);
    void add_text(const char *text);
    // The address, and if it `is_on_host` as much of a few scalars as can be read there.
    void add_pointee(const void *address, bool is_on_host);
    // Puts the call in the stream.
    cudaError_t send(cudaStream_t stream);

   private:
    void append(const void *bytes, size_t count);

    const char *function;
    char *data = nullptr;
    size_t length = 0, capacity = 0;
    bool is_whole = true;
};

// These report on the call, and return the `status`.
int mistake(const char *function, int status, const char *status_name, const char *reason);
int unsupported(const char *function, int status, const char *what);

// A `libraryPropertyType` of a version. Returns false for an unknown one.
bool version_property(int type, int major, int minor, int *value);
// 0 for a `cudaDataType` that no stand-in knows.
size_t bytes_of_type(int type);
