// Code that CUDA's documents allow, though it looks wrong.
#include <cooperative_groups.h>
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

__global__ void one_barrier_in_a_split_warp(int *out) {
    __shared__ int words[64];
    const auto block = cooperative_groups::this_thread_block();
    if (threadIdx.x & 1) {
        words[threadIdx.x] = 5;
        block.sync();
        out[threadIdx.x] = words[threadIdx.x ^ 1];
    } else {
        words[threadIdx.x] = out[threadIdx.x] + 2;
        block.sync();
        out[threadIdx.x] = 3 * words[threadIdx.x ^ 1];
    }
}

__global__ void one_counting_barrier_at_two_places(int *out) {
    int count;
    if (threadIdx.x < 32) {
        out[32 + threadIdx.x] = 1;
        asm volatile("barrier.red.popc.u32 %0, 0, 1;" : "=r"(count)::"memory");
        out[threadIdx.x] = count;
    } else {
        asm volatile("barrier.red.popc.u32 %0, 0, 1;" : "=r"(count)::"memory");
        out[threadIdx.x] += count;
    }
}

// The second array starts in the middle of a word.
__global__ void halves_in_odd_arrays(int *out) {
    __shared__ __half three[3];
    __shared__ __half five[5];
    if (threadIdx.x < 3) three[threadIdx.x] = 0;
    if (threadIdx.x < 5) five[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&three[threadIdx.x % 3], __half(1));
    atomicAdd(&five[threadIdx.x % 5], __half(1));
    __syncthreads();
    if (threadIdx.x == 0) *out = float(three[2] + five[0]);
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
                        reduction_between_read_and_write, one_barrier_in_a_split_warp, one_counting_barrier_at_two_places,
                        halves_in_odd_arrays}) {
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
