// Each marked call of a library has a mistake, and no other has.
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>

__global__ void fill(float *values) { values[threadIdx.x] = 1; }

float *floats(int count, bool is_filled = true) {
    float *values;
    cudaMalloc(&values, count * sizeof(float));
    if (is_filled) {
        cudaMemset(values, 0, count * sizeof(float));
    }
    return values;
}

int main() {
    const auto N = CUBLAS_OP_N;
    const float one = 1, zero = 0;
    float *a = floats(32), *b = floats(32), *c = floats(64, false), *sums = floats(64, false);
    cublasHandle_t blas;
    cublasCreate(&blas);
    cublasSgemm(blas, N, N, 8, 8, 4, &one, a, 8, b, 4, &zero, c, 8);
    cublasSgemm(blas, N, N, 8, 8, 4, &one, a, 8, b, 4, &one, c, 8);
    cublasSgemm(blas, N, N, 8, 8, 4, &one, a, 4, b, 4, &zero, c, 8);    // expect: api-error
    cublasSgemm(blas, N, N, 8, 8, 4, &one, a, 32, b, 4, &zero, c, 8);   // expect: out-of-bounds
    cublasSgemm(blas, N, N, 8, 8, 4, &one, a, 8, b, 4, &one, sums, 8);  // expect: uninit-global
    cublasSgemm(blas, N, N, 8, 8, 4, a, a, 8, b, 4, &zero, c, 8);       // expect: api-error
    cublasSgemm(blas, N, N, 4, 4, 4, &one, a, 4, b, 4, &zero, a, 4);    // expect: global-race
    cublasSscal(blas, 4, &one, (float *)((char *)a + 2), 1);            // expect: api-error

    // Only the triangle is written, and only that is read.
    float *triangle = floats(64, false);
    cublasSsyrk(blas, CUBLAS_FILL_MODE_LOWER, N, 8, 4, &one, a, 8, &zero, triangle, 8);
    cublasSsymv(blas, CUBLAS_FILL_MODE_LOWER, 8, &one, triangle, 8, a, 1, &zero, c, 1);
    cublasSsymv(blas, CUBLAS_FILL_MODE_UPPER, 8, &one, triangle, 8, a, 1, &zero, c, 1);  // expect: uninit-global

    cufftHandle plan;
    cufftPlan1d(&plan, 32, CUFFT_R2C, 1);
    cufftExecR2C(plan, a, (cufftComplex *)c);
    cufftExecR2C(plan, a, (cufftComplex *)b);  // expect: out-of-bounds

    curandGenerator_t generator;
    curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
    float *noise = floats(32, false);
    curandGenerateUniform(generator, noise, 32);
    cublasSaxpy(blas, 32, &one, noise, 1, a, 1);
    curandGenerateUniform(generator, noise, 33);  // expect: out-of-bounds

    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cublasSetStream(blas, second);
    fill<<<1, 32, 0, first>>>(a);
    cublasScopy(blas, 32, a, 1, b, 1);  // expect: global-race
    cudaDeviceSynchronize();
    cublasScopy(blas, 32, a, 1, b, 1);  // expect: global-race
    fill<<<1, 32, 0, first>>>(a);
    cudaDeviceSynchronize();

    float *host[] = {c, sums};
    cublasSgemmBatched(blas, N, N, 1, 1, 1, &one, host, 1, host, 1, &zero, host, 1, 2);  // expect: out-of-bounds
}
