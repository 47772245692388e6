// Values that come from each kind of place, for `warpsight why`.
#include "counting.h"
#include <cuda_fp16.h>

__constant__ float weights[4] = {1, 2, 3, 4};
__device__ int counter = 7;

__global__ void scale(double *out, const double *in, double factor, int count) {
    if (threadIdx.x < count) out[threadIdx.x] = factor * in[threadIdx.x] + weights[threadIdx.x % 4];
}

__global__ void tree_sum(int *sums, const int *terms) {
    __shared__ int partial[256];
    partial[threadIdx.x] = terms[blockIdx.x * 256 + threadIdx.x];
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

__global__ void histogram(int *bins, const int *keys) {
    atomicAdd(&bins[keys[blockIdx.x * blockDim.x + threadIdx.x] % 4], 2);
}

__global__ void step(int *values) { values[threadIdx.x] += counter; }

__global__ void swap_halves(__half2 *out, const __half2 *in) { out[threadIdx.x] = __lowhigh2highlow(in[threadIdx.x]); }

// The last block to finish reads what the first has written.
__global__ void last_block(int *data, unsigned *tickets) {
    data[blockIdx.x] = 10 + blockIdx.x;
    __threadfence();
    if (atomicAdd(tickets, 1) == gridDim.x - 1) data[8] = ((volatile int *)data)[0];
}

__global__ void take_slots(int *slots, int *next) { slots[blockIdx.x] = atomicAdd(next, 2); }

__global__ void pack(long long *keys, const int *high, const int *low) {
    keys[threadIdx.x] = (long long)high[threadIdx.x] << 32 | (unsigned)low[threadIdx.x];
}

__global__ void total(float *sum, const float *terms) { atomicAdd(sum, terms[blockIdx.x == 2 ? 500 : blockIdx.x]); }

int main() {
    double *out, *managed;
    cudaMalloc(&out, 32 * sizeof *out);
    cudaMallocManaged(&managed, 32 * sizeof *managed);
    for (int i = 0; i < 32; i++) managed[i] = i + 0.1;
    scale<<<1, 32>>>(out, managed, 2.5, 30);

    int *sums = counting<int>(), *copy = counting<int>(), *bins = counting<int>();
    tree_sum<<<2, 256>>>(sums, counting<int>());
    cudaMemcpy(copy + 4, sums, 8, cudaMemcpyDeviceToDevice);
    for (int round = 0; round < 3; round++) step<<<1, 32>>>(copy);
    cudaMemset(bins, 0, 16);
    histogram<<<4, 128>>>(bins, counting<int>());
    swap_halves<<<1, 32>>>((__half2 *)counting<__half>(), (__half2 *)counting<__half>());
    last_block<<<4, 1>>>(counting<int>(), counting<unsigned>());
    take_slots<<<3, 1>>>(counting<int>(), counting<int>());
    pack<<<1, 32>>>(counting<long long>(), counting<int>(), counting<int>());
    total<<<4, 1>>>(counting<float>(), counting<float>());
}
