// Code that CUDA's documents allow, though it looks wrong.
#include <cstdio>
#include <cuda_fp16.h>

// One of its two arrays belongs to two kernels, so ptxas places it otherwise than the PTX declares it.
template <int WHICH> __device__ int mirrored(int value) {
    __shared__ int slots[64];
    slots[threadIdx.x] = value;
    __syncthreads();
    return slots[63 - threadIdx.x];
}

__global__ void uses_both(int *out) {
    __shared__ int first;
    if (threadIdx.x == 0) first = *out + 3;
    const int once = mirrored<0>(threadIdx.x);
    out[threadIdx.x] = mirrored<1>(once + first);
}

__global__ void uses_one(int *out) { out[threadIdx.x] = mirrored<1>(threadIdx.x); }

__global__ void one_barrier_at_two_places(int *out) {
    __shared__ int words[32];
    if (threadIdx.x < 32) {
        words[threadIdx.x] = threadIdx.x + 1;
        asm volatile("barrier.sync 0;" ::: "memory");
        out[32 + threadIdx.x] = 0;
    } else {
        asm volatile("barrier.sync 0;" ::: "memory");
        out[threadIdx.x - 32] = words[threadIdx.x - 32];
    }
}

__global__ void mask_names_lanes_that_exit(int *out) {
    if (threadIdx.x < 50) out[49 - threadIdx.x] = __popc(__ballot_sync(~0u, threadIdx.x & 1));
}

__global__ void halves_of_one_word(int *out) {
    __half *halves = (__half *)out;
    if (threadIdx.x == 0) atomicAdd(halves, __half(1));
    if (threadIdx.x == 32) halves[1] = __half(0);
}

// The compiler may move the reduction above the load.
__global__ void reduction_between_read_and_write(int *out) {
    __shared__ int words[64];
    words[threadIdx.x] = threadIdx.x;
    __syncthreads();
    const int next = words[threadIdx.x ^ 1];
#if __CUDA_ARCH__ >= 800
    words[threadIdx.x] = __reduce_or_sync(~0u, threadIdx.x);
#else
    words[threadIdx.x] = __shfl_sync(~0u, threadIdx.x, 31);
#endif
    __syncthreads();
    out[threadIdx.x] = next + words[threadIdx.x ^ 2];
}

__global__ void last_half(__half *three) { atomicAdd(three + threadIdx.x % 3, __half(1)); }

int main() {
    int *out;
    cudaMalloc(&out, 256);
    for (auto kernel : {uses_both, uses_one, one_barrier_at_two_places, mask_names_lanes_that_exit, halves_of_one_word,
                        reduction_between_read_and_write}) {
        int first;
        cudaMemset(out, 0, 256);
        kernel<<<1, 64>>>(out);
        cudaMemcpy(&first, out, sizeof first, cudaMemcpyDeviceToHost);
        std::printf("%d ", first);
    }
    __half *three, sums[3];
    cudaMalloc(&three, sizeof sums);
    cudaMemset(three, 0, sizeof sums);
    last_half<<<1, 6>>>(three);
    cudaMemcpy(sums, three, sizeof sums, cudaMemcpyDeviceToHost);
    std::printf("%g\n", float(sums[2]));
}
