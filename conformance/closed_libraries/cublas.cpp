// Every routine of cuBLAS that has a stand-in, in each precision and with each of its options.
#include "buffer.h"

#include <cublas_v2.h>

namespace {

cublasHandle_t blas;
constexpr int M = 5, N = 4, K = 3, LD = 7, STRIDE = 64, BATCH = 3, SIZE = STRIDE * BATCH;
constexpr cublasOperation_t OPERATIONS[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};

template <class T>
T number(double real, double imaginary) {
    if constexpr (std::is_floating_point_v<T>) {
        return T(real);
    } else {
        return T{decltype(T::x)(real), decltype(T::x)(imaginary)};
    }
}

// Calls a routine on fresh buffers, and shows all three, since none but the result may change.
#define CALL(routine, ...)                                             \
    {                                                                  \
        Buffer a(type, SIZE, 1), b(type, SIZE, 2), c(type, SIZE, 3);   \
        show(#routine + options, routine(blas, __VA_ARGS__), a, b, c); \
    }
// The same for a routine that gives the host a number.
#define RESULT(Result, routine, ...)                                            \
    {                                                                           \
        Buffer a(type, SIZE, 1), b(type, SIZE, 2);                              \
        Result result[2] = {};                                                  \
        const int status = routine(blas, __VA_ARGS__);                          \
        show(#routine + options, status, double(result[0]), double(result[1])); \
    }
#define ENTRIES(buffer) buffer.entries<T>(BATCH, STRIDE)
#define PRECISION(Element, data_type)                                    \
    using T = Element;                                                   \
    const cudaDataType type = data_type;                                 \
    const T alpha = number<T>(1.5, -0.5), beta = number<T>(-0.75, 0.25); \
    std::string options;
#define FOR_INCREMENTS      \
    for (int inc : {1, -2}) \
        if (options = numbered("", {inc}); true)
#define FOR_TRIANGLES                                                  \
    for (auto uplo : {CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER}) \
        if (options = numbered("", {uplo}); true)

#define GENERAL(P)                                                                                                    \
    FOR_INCREMENTS {                                                                                                  \
        CALL(cublas##P##axpy, M, &alpha, a, inc, c, 3)                                                                \
        CALL(cublas##P##scal, M, &alpha, c, inc)                                                                      \
        CALL(cublas##P##copy, M, a, inc, c, 3)                                                                        \
        CALL(cublas##P##swap, M, a, inc, c, 3)                                                                        \
        CALL(cublas##P##dgmm, inc > 0 ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, M, N, a, LD, b, inc, c, LD)             \
    }                                                                                                                 \
    for (auto op : OPERATIONS) {                                                                                      \
        const auto other = OPERATIONS[(op + 1) % 3];                                                                  \
        options = numbered("", {op});                                                                                 \
        CALL(cublas##P##gemv, op, M, N, &alpha, a, LD, b, 2, &beta, c, -3)                                            \
        CALL(cublas##P##gbmv, op, M, N, 2, 1, &alpha, a, LD, b, 2, &beta, c, 1)                                       \
        CALL(cublas##P##gemm, op, other, M, N, K, &alpha, a, LD, b, LD, &beta, c, LD)                                 \
        CALL(cublas##P##geam, op, other, M, N, &alpha, a, LD, &beta, b, LD, c, LD)                                    \
    }                                                                                                                 \
    CALL(cublas##P##gemm_64, CUBLAS_OP_N, CUBLAS_OP_T, M, N, K, &alpha, a, LD, b, LD, &beta, c, LD)                   \
    CALL(cublas##P##gemmBatched, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &alpha, ENTRIES(a), LD, ENTRIES(b), LD, &beta,    \
         ENTRIES(c), LD, BATCH)                                                                                       \
    CALL(cublas##P##gemmStridedBatched, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &alpha, a, LD, STRIDE, b, LD, 0, &beta, c, \
         LD, STRIDE, BATCH)                                                                                           \
    CALL(cublas##P##gemvBatched, CUBLAS_OP_N, M, N, &alpha, ENTRIES(a), LD, ENTRIES(b), 1, &beta, ENTRIES(c), 2,      \
         BATCH)                                                                                                       \
    CALL(cublas##P##gemvStridedBatched, CUBLAS_OP_T, M, N, &alpha, a, LD, STRIDE, b, 1, 9, &beta, c, 2, 20, BATCH)    \
    FOR_TRIANGLES {                                                                                                   \
        const auto side = uplo ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;                                                \
        const auto op = uplo ? CUBLAS_OP_T : CUBLAS_OP_N;                                                             \
        CALL(cublas##P##symv, uplo, M, &alpha, a, LD, b, 2, &beta, c, 1)                                              \
        CALL(cublas##P##syr, uplo, M, &alpha, a, 2, c, LD)                                                            \
        CALL(cublas##P##syr2, uplo, M, &alpha, a, 2, b, 1, c, LD)                                                     \
        CALL(cublas##P##symm, side, uplo, M, N, &alpha, a, LD, b, LD, &beta, c, LD)                                   \
        CALL(cublas##P##syrk, uplo, op, M, K, &alpha, a, LD, &beta, c, LD)                                            \
        CALL(cublas##P##syr2k, uplo, op, M, K, &alpha, a, LD, b, LD, &beta, c, LD)                                    \
        CALL(cublas##P##syrkx, uplo, op, M, K, &alpha, a, LD, b, LD, &beta, c, LD)                                    \
        CALL(cublas##P##tpttr, uplo, M, a, c, LD)                                                                     \
        CALL(cublas##P##trttp, uplo, M, a, LD, c)                                                                     \
    }                                                                                                                 \
    for (int form = 0; form < 6; form++) {                                                                            \
        const auto uplo = cublasFillMode_t(form % 2);                                                                 \
        const auto op = OPERATIONS[form % 3];                                                                         \
        const auto side = cublasSideMode_t(form / 3);                                                                 \
        const auto diag = cublasDiagType_t(form / 2 % 2);                                                             \
        options = numbered("", {form});                                                                               \
        CALL(cublas##P##trmv, uplo, op, diag, M, a, LD, c, 2)                                                         \
        CALL(cublas##P##tbmv, uplo, op, diag, M, 2, a, LD, c, 1)                                                      \
        CALL(cublas##P##tpmv, uplo, op, diag, M, a, c, -1)                                                            \
        CALL(cublas##P##trsv, uplo, op, diag, M, a, LD, c, 2)                                                         \
        CALL(cublas##P##tbsv, uplo, op, diag, M, 2, a, LD, c, 1)                                                      \
        CALL(cublas##P##tpsv, uplo, op, diag, M, a, c, -1)                                                            \
        CALL(cublas##P##trmm, side, uplo, op, diag, M, N, &alpha, a, LD, b, LD, c, LD)                                \
        CALL(cublas##P##trsm, side, uplo, op, diag, M, N, &alpha, a, LD, c, LD)                                       \
        CALL(cublas##P##trsmBatched, side, uplo, op, diag, M, N, &alpha, ENTRIES(a), LD, ENTRIES(c), LD, BATCH)       \
    }                                                                                                                 \
    {                                                                                                                 \
        Buffer a(type, SIZE, 1), b(type, SIZE, 2), c(type, SIZE, 3), unpivoted(type, SIZE, 4);                        \
        Buffer pivots(CUDA_R_32I, M * BATCH, 4), info(CUDA_R_32I, BATCH, 5);                                          \
        int refused = 9;                                                                                              \
        for (Buffer *result : {&a, &b, &c, &unpivoted}) {                                                             \
            result->coarse_tolerance = 1e-3;                                                                          \
        }                                                                                                             \
        show(#P "matinv", cublas##P##matinvBatched(blas, M, ENTRIES(a), LD, ENTRIES(c), LD, info, BATCH), c, info);   \
        show(#P "getrf", cublas##P##getrfBatched(blas, M, ENTRIES(a), LD, pivots, info, BATCH), a, pivots, info);     \
        show(#P "getri", cublas##P##getriBatched(blas, M, ENTRIES(a), LD, pivots, ENTRIES(c), 6, info, BATCH), c);    \
        for (auto op : OPERATIONS) {                                                                                  \
            const int status =                                                                                        \
                cublas##P##getrsBatched(blas, op, M, 2, ENTRIES(a), LD, pivots, ENTRIES(b), LD, &refused, BATCH);     \
            show(numbered(#P "getrs", {op}), status, b, refused);                                                     \
        }                                                                                                             \
        show(#P "getrf unpivoted", cublas##P##getrfBatched(blas, K, ENTRIES(unpivoted), LD, nullptr, info, BATCH),    \
             unpivoted, info);                                                                                        \
        cudaMemset(a, 0, 2 * STRIDE * sizeof(T));                                                                     \
        show(#P "getrf singular", cublas##P##getrfBatched(blas, M, ENTRIES(a), LD, pivots, info, BATCH), info);       \
    }

#define REAL(P, p)                                                                                                 \
    FOR_INCREMENTS {                                                                                               \
        RESULT(T, cublas##P##dot, M, a, inc, b, 3, result)                                                         \
        RESULT(T, cublas##P##nrm2, M, a, inc, result)                                                              \
        RESULT(T, cublas##P##asum, M, a, inc, result)                                                              \
        RESULT(int, cublasI##p##amax, 40, a, inc, result)                                                          \
        RESULT(int64_t, cublasI##p##amin_64, 40, a, inc, result)                                                   \
        CALL(cublas##P##rot, M, a, inc, c, 3, &alpha, &beta)                                                       \
        CALL(cublas##P##ger, M, N, &alpha, a, inc, b, 2, c, LD)                                                    \
    }                                                                                                              \
    for (int flag = -2; flag < 2; flag++) {                                                                        \
        const T parameters[] = {T(flag), 2, 3, 4, 5};                                                              \
        options = numbered("", {flag});                                                                            \
        CALL(cublas##P##rotm, M, a, 2, c, 1, parameters)                                                           \
    }                                                                                                              \
    FOR_TRIANGLES {                                                                                                \
        CALL(cublas##P##sbmv, uplo, M, 2, &alpha, a, LD, b, 2, &beta, c, 1)                                        \
        CALL(cublas##P##spmv, uplo, M, &alpha, a, b, 2, &beta, c, 1)                                               \
        CALL(cublas##P##spr, uplo, M, &alpha, a, 2, c)                                                             \
        CALL(cublas##P##spr2, uplo, M, &alpha, a, 2, b, 1, c)                                                      \
    }                                                                                                              \
    {                                                                                                              \
        Buffer a(type, SIZE, 1), b(type, SIZE, 2), c(type, SIZE, 3);                                               \
        const cublasOperation_t ops[] = {CUBLAS_OP_N, CUBLAS_OP_T};                                                \
        const int m[] = {M, K}, n[] = {N, 2}, k[] = {K, M}, ld[] = {LD, 6}, sizes[] = {2, 1};                      \
        const T alphas[] = {2, 3}, betas[] = {0, 1};                                                               \
        show(#P "gemmGrouped",                                                                                     \
             cublas##P##gemmGroupedBatched(blas, ops, ops, m, n, k, alphas, ENTRIES(a), ld, ENTRIES(b), ld, betas, \
                                           ENTRIES(c), ld, 2, sizes),                                              \
             c);                                                                                                   \
    }

#define COMPLEX(P, p, R, r)                                                                        \
    using Real = decltype(T::x);                                                                   \
    const Real real_alpha = 1.25, real_beta = -0.5;                                                \
    FOR_INCREMENTS {                                                                               \
        RESULT(alignas(16) Real, cublas##P##dotu, M, a, inc, b, 3, (T *)result)                    \
        RESULT(alignas(16) Real, cublas##P##dotc, M, a, inc, b, 3, (T *)result)                    \
        RESULT(Real, cublas##R##p##nrm2, M, a, inc, result)                                        \
        RESULT(Real, cublas##R##p##asum, M, a, inc, result)                                        \
        RESULT(int, cublasI##p##amax, 40, a, inc, result)                                          \
        RESULT(int, cublasI##p##amin, 40, a, inc, result)                                          \
        CALL(cublas##P##r##scal, M, &real_alpha, c, inc)                                           \
        CALL(cublas##P##rot, M, a, inc, c, 3, &real_alpha, &beta)                                  \
        CALL(cublas##P##r##rot, M, a, inc, c, 3, &real_alpha, &real_beta)                          \
        CALL(cublas##P##geru, M, N, &alpha, a, inc, b, 2, c, LD)                                   \
        CALL(cublas##P##gerc, M, N, &alpha, a, inc, b, 2, c, LD)                                   \
    }                                                                                              \
    CALL(cublas##P##gemm3m, CUBLAS_OP_C, CUBLAS_OP_N, M, N, K, &alpha, a, LD, b, LD, &beta, c, LD) \
    FOR_TRIANGLES {                                                                                \
        const auto side = uplo ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;                             \
        const auto op = uplo ? CUBLAS_OP_C : CUBLAS_OP_N;                                          \
        CALL(cublas##P##hemv, uplo, M, &alpha, a, LD, b, 2, &beta, c, 1)                           \
        CALL(cublas##P##hbmv, uplo, M, 2, &alpha, a, LD, b, 2, &beta, c, 1)                        \
        CALL(cublas##P##hpmv, uplo, M, &alpha, a, b, 2, &beta, c, 1)                               \
        CALL(cublas##P##her, uplo, M, &real_alpha, a, 2, c, LD)                                    \
        CALL(cublas##P##hpr, uplo, M, &real_alpha, a, 2, c)                                        \
        CALL(cublas##P##her2, uplo, M, &alpha, a, 2, b, 1, c, LD)                                  \
        CALL(cublas##P##hpr2, uplo, M, &alpha, a, 2, b, 1, c)                                      \
        CALL(cublas##P##hemm, side, uplo, M, N, &alpha, a, LD, b, LD, &beta, c, LD)                \
        CALL(cublas##P##herk, uplo, op, M, K, &real_alpha, a, LD, &real_beta, c, LD)               \
        CALL(cublas##P##her2k, uplo, op, M, K, &alpha, a, LD, b, LD, &real_beta, c, LD)            \
        CALL(cublas##P##herkx, uplo, op, M, K, &alpha, a, LD, a, LD, &real_beta, c, LD)            \
    }

void single_precision() {
    PRECISION(float, CUDA_R_32F)
    GENERAL(S)
    REAL(S, s)
}

void double_precision() {
    PRECISION(double, CUDA_R_64F)
    GENERAL(D)
    REAL(D, d)
}

void single_complex() {
    PRECISION(cuComplex, CUDA_C_32F)
    GENERAL(C)
    COMPLEX(C, c, S, s)
}

void double_complex(){PRECISION(cuDoubleComplex, CUDA_C_64F) GENERAL(Z) COMPLEX(Z, z, D, d)}

cudaDataType scale_type(cublasComputeType_t compute, cudaDataType result) {
    switch (compute) {
        case CUBLAS_COMPUTE_16F:
            return CUDA_R_16F;
        case CUBLAS_COMPUTE_32I:
            return CUDA_R_32I;
        case CUBLAS_COMPUTE_64F:
            return is_complex(result) ? CUDA_C_64F : CUDA_R_64F;
        default:
            return is_complex(result) ? CUDA_C_32F : CUDA_R_32F;
    }
}

// Which types go together, with the scalars on the device.
void mixed_products() {
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
    for (auto compute :
         {CUBLAS_COMPUTE_16F, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_COMPUTE_32F_FAST_16F,
          CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_32I}) {
        for (auto in : {CUDA_R_8I, CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}) {
            for (auto out : {CUDA_R_32I, CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}) {
                Buffer a(in, 256, 1), b(in, 256, 2), c(out, 256, 3);
                Buffer alpha(scale_type(compute, out), 1, 4), beta(scale_type(compute, out), 1, 5);
                if (compute > CUBLAS_COMPUTE_32I) {
                    c.coarse_tolerance = 2e-2;
                }
                const int status = cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, 8, 8, 16, alpha, a, in, 16, b, in, 16,
                                                beta, c, out, 16, compute, CUBLAS_GEMM_DEFAULT);
                show(numbered("cublasGemmEx", {compute, in, out}), status, c);
            }
        }
    }
    Buffer x(CUDA_R_32F, 9, 1), result(CUDA_R_32F, 2, 2);
    show("dot on the device", cublasSdot(blas, 9, x, 1, x, 1, result), result);
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
}

void half_precision() {
    const cudaDataType type = CUDA_R_16F, single = CUDA_R_32F;
    using T = __half;
    const T half_alpha = 1.5, half_beta = -0.75;
    const float alpha = 1.5, beta = -0.75;
    const auto op = CUBLAS_OP_N;
    const std::string options;
    CALL(cublasHgemm, op, op, M, N, K, &half_alpha, a, LD, b, LD, &half_beta, c, LD)
    CALL(cublasHgemmBatched, op, op, M, N, K, &half_alpha, ENTRIES(a), LD, ENTRIES(b), LD, &half_beta, ENTRIES(c), LD,
         BATCH)
    CALL(cublasHgemmStridedBatched, op, op, M, N, K, &half_alpha, a, LD, STRIDE, b, LD, STRIDE, &half_beta, c, LD,
         STRIDE, BATCH)
    CALL(cublasSgemmEx, op, op, M, N, K, &alpha, a, type, LD, b, type, LD, &beta, c, type, LD)
    CALL(cublasGemmBatchedEx, op, op, M, N, K, &alpha, a.entries<void>(BATCH, STRIDE), type, LD,
         b.entries<void>(BATCH, STRIDE), type, LD, &beta, c.entries<void>(BATCH, STRIDE), type, LD, BATCH,
         CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)
    CALL(cublasGemmStridedBatchedEx, op, op, M, N, K, &alpha, a, type, LD, STRIDE, b, type, LD, STRIDE, &beta, c, type,
         LD, STRIDE, BATCH, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP)
    CALL(cublasGemmEx, op, op, M, N, K, &alpha, a, type, LD, b, type, LD, &beta, c, type, LD,
         cublasComputeType_t(single), CUBLAS_GEMM_DEFAULT)
    CALL(cublasHSHgemvStridedBatched, op, M, N, &alpha, a, LD, STRIDE, b, 1, 9, &beta, c, 2, 20, BATCH)
    CALL(cublasAxpyEx, M, &alpha, single, a, type, 2, c, type, 1, single)
    CALL(cublasScalEx, M, &alpha, single, c, type, 2, single)
    CALL(cublasCopyEx, M, a, type, 2, c, type, 1)
    CALL(cublasSwapEx, M, a, type, 2, c, type, 1)
    CALL(cublasRotEx, M, a, type, 2, c, type, 1, &half_alpha, &half_beta, type, single)
    RESULT(int, cublasIamaxEx, 40, a, type, 1, result)
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
    CALL(cublasDotEx, M, a, type, 1, b, type, 2, c, type, single)
    CALL(cublasNrm2Ex, M, a, type, 1, c, type, single)
    CALL(cublasAsumEx, M, a, type, 1, c, type, single)
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
}

void edges() {
    PRECISION(float, CUDA_R_32F)
    const float zero = 0, one = 1;
    const auto op = CUBLAS_OP_N;
#define EDGE(name, ...) \
    options = " " name; \
    CALL(__VA_ARGS__)
    EDGE("short lda", cublasSgemm, op, op, M, N, K, &alpha, a, M - 1, b, LD, &beta, c, LD)
    EDGE("short transposed ldb", cublasSgemm, op, CUBLAS_OP_T, M, N, K, &alpha, a, LD, b, K, &beta, c, LD)
    EDGE("short ldc", cublasSgemm, op, op, M, N, K, &alpha, a, LD, b, LD, &beta, c, M - 1)
    EDGE("negative m", cublasSgemm, op, op, -1, N, K, &alpha, a, LD, b, LD, &beta, c, LD)
    EDGE("bad operation", cublasSgemm, cublasOperation_t(7), op, M, N, K, &alpha, a, LD, b, LD, &beta, c, LD)
    EDGE("no rows", cublasSgemm, op, op, 0, N, K, &alpha, nullptr, 1, b, LD, &beta, nullptr, 1)
    EDGE("no rows or lda", cublasSgemm, op, op, 0, N, K, &alpha, a, 0, b, LD, &beta, c, 0)
    EDGE("no terms", cublasSgemm, op, op, M, N, 0, &alpha, nullptr, LD, nullptr, LD, &beta, c, LD)
    EDGE("zero alpha", cublasSgemm, op, op, M, N, K, &zero, nullptr, LD, nullptr, LD, &beta, c, LD)
    EDGE("null alpha", cublasSgemm, op, op, M, N, K, nullptr, a, LD, b, LD, &beta, c, LD)
    EDGE("one column", cublasSgemm, op, op, M, 1, 1, &alpha, a, 1, b, 1, &beta, c, 1)
    EDGE("no batch", cublasSgemmStridedBatched, op, op, M, N, K, &one, a, LD, 0, b, LD, 0, &one, c, LD, 0, 0)
    EDGE("negative batch", cublasSgemmStridedBatched, op, op, M, N, K, &one, a, LD, 0, b, LD, 0, &one, c, LD, 0, -1)
    EDGE("zero incx", cublasSgemv, op, M, N, &alpha, a, LD, b, 0, &beta, c, 1)
    EDGE("no columns", cublasSgemv, op, M, 0, &alpha, a, LD, b, 1, &beta, c, 1)
    EDGE("zero incx", cublasSaxpy, M, &alpha, a, 0, c, 1)
    EDGE("zero incx", cublasScopy, M, a, 0, c, 1)
    EDGE("negative n", cublasSaxpy, -1, &alpha, a, 1, c, 1)
    EDGE("zero beta", cublasSgeam, CUBLAS_OP_T, op, M, N, &one, a, LD, &zero, nullptr, LD, c, LD)
    EDGE("in place", cublasSgeam, op, op, M, N, &alpha, c, LD, &beta, b, LD, c, LD)
    EDGE("transposed in place", cublasSgeam, CUBLAS_OP_T, op, M, M, &alpha, c, LD, &beta, b, LD, c, LD)
    EDGE("short lda", cublasSgemv, CUBLAS_OP_T, M, N, &alpha, a, N, b, 1, &beta, c, 1)
    EDGE("unused ldb", cublasSgeam, CUBLAS_OP_T, op, M, N, &one, a, LD, &zero, nullptr, N, c, LD)
    EDGE("unused A", cublasSgeam, CUBLAS_OP_T, op, M, M, &zero, c, LD, &one, b, LD, c, LD)
    EDGE("unused B", cublasSgeam, op, CUBLAS_OP_T, M, M, &one, a, LD, &zero, c, LD, c, LD)
    EDGE("zero incx", cublasSdgmm, CUBLAS_SIDE_LEFT, M, N, a, LD, b, 0, c, LD)
    EDGE("interleaved", cublasSgemmStridedBatched, op, op, 2, N, K, &one, a, LD, 2, b, LD, 1, &one, c, LD, 2, BATCH)
    options = " of nothing";
    RESULT(float, cublasSdot, 0, a, 1, b, 1, result)

    Buffer a(type, SIZE, 1), c(type, SIZE, 3);
    show("no handle", cublasSscal(nullptr, M, &alpha, c, 1));
    cudaMemset(c, 0xff, M * N * sizeof(float));
    show("zero times NaN", cublasSscal(blas, M * N, &zero, c, 1), c);
    cudaMemset(c, 0xff, M * N * sizeof(float));
    show("zero beta ignores NaN", cublasSgemm(blas, op, op, M, N, K, &alpha, a, LD, a, LD, &zero, c, M), c);
    float host[SIZE] = {};
    show("cublasGetMatrix", cublasGetMatrix(M, N, sizeof(float), a, LD, host, 6));
    show("cublasSetVector", cublasSetVector(M, sizeof(float), host, 6, c, 2), c);
    show("cublasGetVectorAsync", cublasGetVectorAsync(M, sizeof(float), a, 3, host, 1, nullptr));
    show("cublasSetMatrixAsync", cublasSetMatrixAsync(M, N, sizeof(float), host, 6, c, LD, nullptr), c);
    for (float first : {3.0f, -5.0f, 0.0f}) {
        float second = 4, cosine, sine;
        const int status = cublasSrotg(blas, &first, &second, &cosine, &sine);
        show("cublasSrotg", status, first, second, cosine, sine);
    }
    cublasMath_t math;
    show("cublasSetMathMode", cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    const int status = cublasGetMathMode(blas, &math);
    show("cublasGetMathMode", status, math);
    show("bad pointer mode", cublasSetPointerMode(blas, cublasPointerMode_t(5)));
    show("last error", cudaGetLastError());
    for (int code : {0, 1, 3, 7, 8, 11, 13, 14, 15, 16, 99}) {
        const auto error = cublasStatus_t(code);
        show(std::string(cublasGetStatusName(error)) + ", " + cublasGetStatusString(error), code);
    }
}

}  // namespace

int main() {
    show("cublasCreate", cublasCreate(&blas));
    single_precision();
    double_precision();
    single_complex();
    double_complex();
    mixed_products();
    half_precision();
    edges();
    show("cublasDestroy", cublasDestroy(blas));
}
