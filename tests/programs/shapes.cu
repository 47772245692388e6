// Kernels that are launched with several shapes.
#include <mma.h>

#include <string>

__global__ void scale(float *y, const float *x, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 8; k++) sum += x[i + k * n];
    y[i] = sum;
}

__global__ void repeated() {}

__global__ void shrinking() {}

__global__ void product(float *c, __half *a, __half2 *pairs) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, __half, row_major> left;
    fragment<matrix_b, 16, 16, 16, __half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0.0f);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, a, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c, sum, 16, mem_row_major);
    const __half2 pair = pairs[threadIdx.x];
    pairs[threadIdx.x] = __hfma2(pair, pair, pair);
}

int main(int, char **arguments) {
    const std::string how = arguments[1];
    const int n = 1 << 19;
    float *x, *y;
    cudaMalloc(&x, 32 * n);
    cudaMalloc(&y, 4 * n);
    cudaMemset(x, 0, 32 * n);
    if (how == "blocks") {
        for (int threads = 32; threads <= 1024; threads *= 2) scale<<<n / threads, threads>>>(y, x, n);
    } else if (how == "many") {
        for (int round = 0; round < 10001; round++) repeated<<<1, 32>>>();
        for (int round = 0; round < 2; round++) repeated<<<1, 32, 1024>>>();
        for (int blocks = 100; blocks > 0; blocks--) shrinking<<<blocks, 32>>>();
    } else {
        product<<<1, 32>>>(y, reinterpret_cast<__half *>(x), reinterpret_cast<__half2 *>(x + 1024));
    }
    cudaFree(x);
    cudaFree(y);
}
