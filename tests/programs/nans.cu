// NaNs and infinities that are made by accident, beside those that are meant. `in` holds 0, 1, 2 and so on.
#include "counting.h"
#include <cmath>
#include <cstdio>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#define KERNEL(name, type) __global__ void name(type *out, const type *in)
#define X in[threadIdx.x]
#define OUT out[threadIdx.x]

KERNEL(exponential, float) {
    const float big = X * 4;
    const float power = expf(big);  // expect: nan-origin
    OUT = power / (power + 1);
}
KERNEL(zero_over_zero, float) { OUT = X / in[threadIdx.x & 2]; }  // expect: nan-origin
KERNEL(reciprocal, float) { OUT = 1 / X; }                        // expect: nan-origin
KERNEL(root, float) { OUT = sqrtf(X - 3); }                       // expect: nan-origin
KERNEL(logarithm_of_zero, float) { OUT = logf(X); }               // expect: nan-origin
KERNEL(logarithm_of_negative, float) { OUT = logf(X - 2.5f); }    // expect: nan-origin
KERNEL(power, float) { OUT = powf(X - 2.5f, 0.3f); }              // expect: nan-origin
KERNEL(arc_cosine, float) { OUT = acosf(X); }                     // expect: nan-origin
KERNEL(product, float) { OUT = X * 1e38f; }                       // expect: nan-origin
KERNEL(double_division, double) { OUT = (X + 1) / in[threadIdx.x & 2]; }  // expect: nan-origin
KERNEL(double_exponential, double) { OUT = exp(X * 30); }                 // expect: nan-origin
KERNEL(double_logarithm, double) { OUT = log(X - 2.5); }                  // expect: nan-origin
KERNEL(double_root, double) { OUT = sqrt(X - 3); }                        // expect: nan-origin
KERNEL(widened_zero_over_zero, float) { OUT = 0.5 * X / (exp(X) - 1); }   // expect: nan-origin
KERNEL(logarithm_of_quotient, float) { OUT = logf(2 / X); }               // expect: nan-origin
KERNEL(power_that_is_used, float) {
    const float root = powf(X - 2.5f, 0.3f);  // expect: nan-origin
    OUT = root * 2 + 1;
}
KERNEL(to_half, float) { ((__half *)out)[threadIdx.x] = X * 3000; }       // expect: nan-origin
KERNEL(pair_of_halves, float) {
    const __half2 pair = __floats2half2_rn(1, X * 20);
    ((__half2 *)out)[threadIdx.x] = pair * pair;  // expect: nan-origin
}
KERNEL(through_memory, float) {
    __shared__ __nv_bfloat16 shared[32];
    float own[8];
    for (int i = 0; i < 8; i++) own[i] = rsqrtf(in[(threadIdx.x + i) % 32]);  // expect: nan-origin
    shared[threadIdx.x] = own[(int)in[0] + threadIdx.x % 8];
    __syncthreads();
    atomicAdd(out, __shfl_xor_sync(~0u, (float)shared[31 - threadIdx.x], 1));
}
// The block can run again only if its input is put back.
KERNEL(in_place, float) {
    OUT = 1 / (OUT - 5);  // expect: nan-origin
}
KERNEL(tensor_cores, float) {
    using namespace nvcuda::wmma;
    __shared__ __half tile[256];
    for (int i = threadIdx.x; i < 256; i += 32) tile[i] = i == 17 ? 300 + in[0] : 1;
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, __half> c;
    fill_fragment(c, 0);
    load_matrix_sync(a, tile, 16);
    load_matrix_sync(b, tile, 16);
    mma_sync(c, a, b, c);  // expect: nan-origin
    store_matrix_sync((__half *)out, c, 16, mem_row_major);
}
// A row that is wholly masked.
KERNEL(masked_row, float) {
    const float score = threadIdx.x < 30 ? X : -INFINITY;
    const float largest = fmaxf(score, __shfl_xor_sync(~0u, score, 1));
    OUT = score - largest;  // expect: nan-origin
}

KERNEL(first_launch, float) { OUT = X * X * 1e37f; }  // expect: nan-origin
KERNEL(copy, float) { OUT = X; }
KERNEL(later_launch, float) { OUT = X - in[31]; }

KERNEL(meant_mask, float) { OUT = threadIdx.x & 1 ? logf(X) : -INFINITY; }
KERNEL(meant_start, float) {
    float largest = -INFINITY;
    for (int i = 0; i < threadIdx.x; i++) largest = fmaxf(largest, in[i] * 2);
    OUT = largest + logf(X + 1);
}
KERNEL(meant_nan, double) { OUT = X > 3 ? X / 2 : nan(""); }
KERNEL(masked_away, float) {
    const float quotient = 1 / X;
    OUT = (X > 0 ? quotient : 0) + 1 / (1 + expf(X * 10)) + tanhf(X * 100) + fminf(quotient, 5);
}
KERNEL(inside_routines, double) { OUT = pow(X, 2.5) + sqrt(X) + X / 1e-300 + erfc(X) + atan(1 / X); }
KERNEL(integers_beside_floats, float) { ((float2 *)out)[threadIdx.x] = {logf(X + 1), __int_as_float(-1)}; }

#define NO_HIT INFINITY
#define LOG_ZERO (-INFINITY)
KERNEL(meant_by_macros, float) {
    float distance = X * X;
    if (sqrtf(distance) > 3) distance = NO_HIT;
    OUT = distance;
    out[32 + threadIdx.x] = logf(X + 1) + LOG_ZERO;
    out[64 + threadIdx.x] = threadIdx.x > 3 ? X * 2 : -1.0f / 0.0f;
    ((float2 *)out)[64 + threadIdx.x] = {sqrtf(X), __int_as_float(0x7fffffff)};
}

int main() {
    for (auto kernel : {exponential, zero_over_zero, reciprocal, root, logarithm_of_zero, logarithm_of_negative, power,
                        arc_cosine, product, widened_zero_over_zero, power_that_is_used,
                        logarithm_of_quotient, to_half, pair_of_halves, through_memory, in_place, tensor_cores, masked_row,
                        meant_by_macros, meant_mask, meant_start, masked_away, integers_beside_floats}) {
        float *out = counting<float>(), sixth;
        kernel<<<1, 32>>>(out, counting<float>());
        cudaMemcpy(&sixth, out + 6, sizeof sixth, cudaMemcpyDeviceToHost);
        if (kernel == in_place) std::printf("%g", sixth);
    }
    for (auto kernel : {double_division, double_exponential, double_logarithm, double_root, meant_nan, inside_routines}) {
        kernel<<<1, 32>>>(counting<double>(), counting<double>());
    }
    float *buffers[] = {counting<float>(), counting<float>(), counting<float>(), counting<float>()};
    first_launch<<<1, 32>>>(buffers[1], buffers[0]);
    copy<<<1, 32>>>(buffers[2], buffers[1]);
    later_launch<<<1, 32>>>(buffers[3], buffers[2]);
}
