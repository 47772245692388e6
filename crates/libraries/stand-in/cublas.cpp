// cuBLAS's handles and helpers. The routines that compute are in ../src/blas/routines.rs.
#include "cublas.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

namespace cublas {

constexpr int POINTER_MODE_HOST = 0;
constexpr uint64_t LIVE_HANDLE = 0x73616c627563;
constexpr size_t LARGEST_RESULT = 16;

struct Handle {
    uint64_t mark;
    cudaStream_t stream;
    int pointer_mode, math_mode, atomics_mode, sm_count_target, emulation_strategy;
    // Where a result waits on the device until it is copied to the host.
    void *result;
};

struct StatusText {
    int status;
    const char *name, *description;
};

static const StatusText &text_of(int status) {
    static const StatusText TEXTS[] = {
        {0, "CUBLAS_STATUS_SUCCESS", "success"},
        {1, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
        {3, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
        {7, "CUBLAS_STATUS_INVALID_VALUE", "an unsupported value or parameter was passed to the function"},
        {8, "CUBLAS_STATUS_ARCH_MISMATCH", "the function requires an architectural feature absent from the device"},
        {11, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"},
        {13, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"},
        {14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
        {15, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
        {16, "CUBLAS_STATUS_LICENSE_ERROR", "the license check failed"},
        {-1, "unrecognized status", "unrecognized status"},
    };
    const StatusText *text = TEXTS;
    while (text->status != status && text->status != -1) {
        text++;
    }
    return *text;
}

int fail(const char *function, Status status, const char *reason) {
    return mistake(function, status, text_of(status).name, reason);
}

int status_of(cudaError_t error) {
    switch (error) {
        case cudaSuccess:
            return SUCCESS;
        case cudaErrorInvalidValue:
            return INVALID_VALUE;
        case cudaErrorNotSupported:
            return NOT_SUPPORTED;
        case cudaErrorMemoryAllocation:
            return ALLOC_FAILED;
        default:
            return EXECUTION_FAILED;
    }
}

static int check_handle(const char *function, const Handle *handle) {
    if (handle && handle->mark == LIVE_HANDLE) {
        return SUCCESS;
    }
    return fail(function, NOT_INITIALIZED, "the handle does not come from cublasCreate, or has been destroyed");
}

// The `signature` has a letter for each argument after the handle:
//   w        a word, which is passed on as it is
//   s        a pointer to scalars, which the pointer mode places on the host or the device
//   4, 8, z  the same for a result of 4, 8 or 16 bytes
//   t        the same for a result whose type is the next argument
//   i        a pointer to the host's `info`, which is 0 if the arguments are valid
int call_routine(const char *function, const char *signature, Handle *handle, va_list arguments) {
    if (const int status = check_handle(function, handle)) {
        return status;
    }
    const bool is_on_host = handle->pointer_mode == POINTER_MODE_HOST;
    Message message(function, Message::BLAS);
    message.add_word(handle->pointer_mode);
    message.add_word(handle->math_mode);
    void *host_result = nullptr;
    size_t result_bytes = 0;
    int *info = nullptr;
    for (const char *kind = signature; *kind; kind++) {
        void *argument = va_arg(arguments, void *);
        if (kind > signature && kind[-1] == 't') {
            result_bytes = bytes_of_type(int(uintptr_t(argument)));
        }
        if (*kind == 's') {
            message.add_pointee(argument, is_on_host);
            continue;
        }
        if (*kind == 'i') {
            info = static_cast<int *>(argument);
        } else if (*kind != 'w' && !argument) {
            return fail(function, INVALID_VALUE, "`result` is a null pointer");
        } else if (*kind != 'w' && is_on_host) {
            if (!handle->result && cudaMalloc(&handle->result, LARGEST_RESULT)) {
                return ALLOC_FAILED;
            }
            host_result = argument;
            argument = handle->result;
            result_bytes = *kind == '4' ? 4 : *kind == '8' ? 8 : LARGEST_RESULT;
        }
        message.add_address(argument);
    }
    cudaError_t error = message.send(handle->stream);
    if (host_result && !error) {
        error = cudaMemcpyAsync(host_result, handle->result, result_bytes, cudaMemcpyDefault, handle->stream);
    }
    if (host_result && !error) {
        error = cudaStreamSynchronize(handle->stream);
    }
    if (info) {
        *info = error == cudaErrorInvalidValue ? -1 : 0;
    }
    return status_of(error);
}

template <class T>
static int get_setting(const char *function, Handle *handle, T Handle::*setting, T *value) {
    if (const int status = check_handle(function, handle)) {
        return status;
    }
    if (!value) {
        return fail(function, INVALID_VALUE, "the place for the answer is a null pointer");
    }
    *value = handle->*setting;
    return SUCCESS;
}

template <class T>
static int set_setting(const char *function, Handle *handle, T Handle::*setting, T value, bool is_valid) {
    if (const int status = check_handle(function, handle)) {
        return status;
    }
    if (!is_valid) {
        return fail(function, INVALID_VALUE, "there is no such setting");
    }
    handle->*setting = value;
    return SUCCESS;
}

// A vector is a matrix of one row.
static int copy_matrix(const char *function, int64_t rows, int64_t columns, int64_t element, const void *from,
                       int64_t from_step, void *to, int64_t to_step, const cudaStream_t *stream) {
    if (rows < 0 || columns < 0 || element <= 0 || from_step <= 0 || to_step <= 0) {
        return fail(function, INVALID_VALUE, "a size is negative, or an element's size or a step is not positive");
    }
    size_t width = rows * element, height = columns, from_pitch = from_step * element, to_pitch = to_step * element;
    if (from_step == rows && to_step == rows) {
        width *= height;
        from_pitch = to_pitch = width;
        height = 1;
    }
    const cudaError_t error =
        stream ? cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, cudaMemcpyDefault, *stream)
               : cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, cudaMemcpyDefault);
    return error ? MAPPING_ERROR : SUCCESS;
}

// As the reference BLAS defines it.
template <class T>
static int make_rotation(const char *function, Handle *handle, T *a, T *b, T *cosine, T *sine) {
    if (const int status = check_handle(function, handle)) {
        return status;
    }
    if (handle->pointer_mode != POINTER_MODE_HOST) {
        return unsupported(function, NOT_SUPPORTED, "making a rotation in the pointer mode DEVICE");
    }
    if (!a || !b || !cosine || !sine) {
        return fail(function, INVALID_VALUE, "an argument is a null pointer");
    }
    const bool a_is_larger = fabs(*a) > fabs(*b);
    const double length = copysign(hypot(*a, *b), a_is_larger ? *a : *b);
    *cosine = length ? *a / length : 1;
    *sine = length ? *b / length : 0;
    *a = length;
    if (a_is_larger || !length) {
        *b = *sine;
    } else {
        *b = *cosine ? 1 / *cosine : 1;
    }
    return SUCCESS;
}

}  // namespace cublas

using cublas::Handle;

STAND_IN(int, cublasCreate_v2)(Handle **handle) {
    if (!handle) {
        return cublas::fail(THIS_CALL, cublas::INVALID_VALUE, "`handle` is a null pointer");
    }
    // This makes the context, as the library does.
    if (cudaFree(nullptr)) {
        return cublas::NOT_INITIALIZED;
    }
    *handle = static_cast<Handle *>(calloc(1, sizeof(Handle)));
    if (!*handle) {
        return cublas::ALLOC_FAILED;
    }
    (*handle)->mark = cublas::LIVE_HANDLE;
    return cublas::SUCCESS;
}

STAND_IN(int, cublasDestroy_v2)(Handle *handle) {
    if (const int status = cublas::check_handle(THIS_CALL, handle)) {
        return status;
    }
    // The library is documented to wait for the device here.
    cudaDeviceSynchronize();
    // A reset of the device has freed it already.
    cudaPointerAttributes result{};
    if (handle->result && !cudaPointerGetAttributes(&result, handle->result) && result.type == cudaMemoryTypeDevice) {
        cudaFree(handle->result);
    }
    handle->mark = 0;
    free(handle);
    return cublas::SUCCESS;
}

#define SETTING(get, set, field, Type, is_valid)                                          \
    STAND_IN(int, get)(Handle * handle, Type * value) {                                   \
        return cublas::get_setting(THIS_CALL, handle, &Handle::field, value);             \
    }                                                                                     \
    STAND_IN(int, set)(Handle * handle, Type value) {                                     \
        return cublas::set_setting(THIS_CALL, handle, &Handle::field, value, (is_valid)); \
    }

SETTING(cublasGetStream_v2, cublasSetStream_v2, stream, cudaStream_t, true)
SETTING(cublasGetPointerMode_v2, cublasSetPointerMode_v2, pointer_mode, int, value == 0 || value == 1)
SETTING(cublasGetAtomicsMode, cublasSetAtomicsMode, atomics_mode, int, value == 0 || value == 1)
SETTING(cublasGetMathMode, cublasSetMathMode, math_mode, int, value >= 0 && value < 32)
SETTING(cublasGetSmCountTarget, cublasSetSmCountTarget, sm_count_target, int, value >= 0)
SETTING(cublasGetEmulationStrategy, cublasSetEmulationStrategy, emulation_strategy, int, value >= 0 && value <= 2)

// The host needs no workspace on the device.
STAND_IN(int, cublasSetWorkspace_v2)(Handle *handle, void *, size_t) { return cublas::check_handle(THIS_CALL, handle); }

STAND_IN(int, cublasGetVersion_v2)(Handle *, int *version) {
    if (!version) {
        return cublas::fail(THIS_CALL, cublas::INVALID_VALUE, "`version` is a null pointer");
    }
    *version = cublas::VERSION;
    return cublas::SUCCESS;
}

#define DESCRIPTIONS(library)                                                                                    \
    STAND_IN(const char *, library##GetStatusName)(int status) { return cublas::text_of(status).name; }          \
    STAND_IN(const char *, library##GetStatusString)(int status) { return cublas::text_of(status).description; } \
    STAND_IN(size_t, library##GetCudartVersion)() { return CUDART_VERSION; }                                     \
    STAND_IN(int, library##GetProperty)(int type, int *value) {                                                  \
        const bool is_known = version_property(type, cublas::MAJOR, cublas::MINOR, value);                       \
        return is_known ? cublas::SUCCESS : cublas::INVALID_VALUE;                                               \
    }

DESCRIPTIONS(cublas)
DESCRIPTIONS(cublasLt)

#define COPIES(direction, suffix, Int)                                                                              \
    STAND_IN(int, cublas##direction##Vector##suffix)(Int n, Int size, const void *x, Int incx, void *y, Int incy) { \
        return cublas::copy_matrix(THIS_CALL, 1, n, size, x, incx, y, incy, nullptr);                               \
    }                                                                                                               \
    STAND_IN(int, cublas##direction##VectorAsync##suffix)                                                           \
    (Int n, Int size, const void *x, Int incx, void *y, Int incy, cudaStream_t stream) {                            \
        return cublas::copy_matrix(THIS_CALL, 1, n, size, x, incx, y, incy, &stream);                               \
    }                                                                                                               \
    STAND_IN(int, cublas##direction##Matrix##suffix)                                                                \
    (Int rows, Int columns, Int size, const void *a, Int lda, void *b, Int ldb) {                                   \
        return cublas::copy_matrix(THIS_CALL, rows, columns, size, a, lda, b, ldb, nullptr);                        \
    }                                                                                                               \
    STAND_IN(int, cublas##direction##MatrixAsync##suffix)                                                           \
    (Int rows, Int columns, Int size, const void *a, Int lda, void *b, Int ldb, cudaStream_t stream) {              \
        return cublas::copy_matrix(THIS_CALL, rows, columns, size, a, lda, b, ldb, &stream);                        \
    }

COPIES(Set, , int)
COPIES(Get, , int)
COPIES(Set, _64, int64_t)
COPIES(Get, _64, int64_t)

STAND_IN(int, cublasSrotg_v2)(Handle *handle, float *a, float *b, float *c, float *s) {
    return cublas::make_rotation(THIS_CALL, handle, a, b, c, s);
}

STAND_IN(int, cublasDrotg_v2)(Handle *handle, double *a, double *b, double *c, double *s) {
    return cublas::make_rotation(THIS_CALL, handle, a, b, c, s);
}

STAND_IN(int, cublasGemmBatchedEx)(Handle *, ...);

// Each group is a batch of its own.
STAND_IN(int, cublasGemmGroupedBatchedEx)
(Handle *handle, const int *transa, const int *transb, const int *m, const int *n, const int *k, const char *alphas,
 void **a, int a_type, const int *lda, void **b, int b_type, const int *ldb, const char *betas, void **c, int c_type,
 const int *ldc, int groups, const int *sizes, int compute_type) {
    const size_t scalar_bytes = c_type == CUDA_R_64F ? sizeof(double) : sizeof(float);
    size_t first = 0;
    for (int at = 0; at < groups; at++) {
        const int status = warpsight_cublasGemmBatchedEx(handle, transa[at], transb[at], m[at], n[at], k[at],
                                                         alphas + at * scalar_bytes, a + first, a_type, lda[at],
                                                         b + first, b_type, ldb[at], betas + at * scalar_bytes,
                                                         c + first, c_type, ldc[at], sizes[at], compute_type, 0);
        if (status) {
            return status;
        }
        first += sizes[at];
    }
    return cublas::SUCCESS;
}

#define GROUPED(letter, type)                                                                                       \
    STAND_IN(int, cublas##letter##gemmGroupedBatched)                                                               \
    (Handle * handle, const int *transa, const int *transb, const int *m, const int *n, const int *k,               \
     const char *alphas, void **a, const int *lda, void **b, const int *ldb, const char *betas, void **c,           \
     const int *ldc, int groups, const int *sizes) {                                                                \
        return warpsight_cublasGemmGroupedBatchedEx(handle, transa, transb, m, n, k, alphas, a, type, lda, b, type, \
                                                    ldb, betas, c, type, ldc, groups, sizes, type);                 \
    }

GROUPED(S, CUDA_R_32F)
GROUPED(D, CUDA_R_64F)
