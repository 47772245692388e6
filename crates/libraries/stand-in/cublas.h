// What cuBLAS and cuBLASLt share.
#pragma once
#include <stdarg.h>

#include "message.h"

namespace cublas {

enum Status {
    SUCCESS = 0,
    NOT_INITIALIZED = 1,
    ALLOC_FAILED = 3,
    INVALID_VALUE = 7,
    MAPPING_ERROR = 11,
    EXECUTION_FAILED = 13,
    NOT_SUPPORTED = 15,
};

// The release whose behaviour was recorded.
constexpr int MAJOR = 13, MINOR = 1, VERSION = MAJOR * 10000 + MINOR * 100;

struct Handle;

int status_of(cudaError_t error);
int fail(const char *function, Status status, const char *reason);
int call_routine(const char *function, const char *signature, Handle *handle, va_list arguments);

}  // namespace cublas

// Each argument is an integer or a pointer, and those are passed to a variadic function just as to any other.
#define ROUTINE(name, signature)                                                      \
    STAND_IN(int, name)(cublas::Handle * handle, ...) {                               \
        va_list arguments;                                                            \
        va_start(arguments, handle);                                                  \
        const int status = cublas::call_routine(#name, signature, handle, arguments); \
        va_end(arguments);                                                            \
        return status;                                                                \
    }
