// Float atomics in shared memory, which are loops that warps lose to each other. Template arguments are the setting.
#include <cuda_fp16.h>

__device__ unsigned mixed(unsigned v) {
    v *= 2654435761u;
    v ^= v >> 15;
    return v * 2246822519u >> 4;
}

enum { RANDOM, IN_ORDER, ONE_LANE, ZEROS };

template <class T, int LANES, int PLACES, int THREADS, int BLOCKS_PER_SM>
__global__ void sum(T *data, unsigned zero) {
    __shared__ T bins[1024];
    for (int at = threadIdx.x; at < 1024; at += THREADS) bins[at] = T(1);
    __syncthreads();
    const unsigned id = blockIdx.x * THREADS + threadIdx.x;
#pragma unroll 1
    for (int step = 0; step < 32; step++) {
        const unsigned place = LANES == IN_ORDER ? threadIdx.x : mixed(32 * id + step);
        const T value = LANES == ZEROS ? T(int(zero)) : T(step % 2 + 1);
        if (LANES != ONE_LANE || threadIdx.x % 32 == 0) atomicAdd(bins + place % PLACES + place * zero, value);
    }
    __syncthreads();
    data[threadIdx.x] = bins[threadIdx.x];
}

template <class T, int LANES, int PLACES, int THREADS, int BLOCKS_PER_SM>
void run(void *data) {
    sum<T, LANES, PLACES, THREADS, BLOCKS_PER_SM><<<SMS * BLOCKS_PER_SM, THREADS>>>((T *)data, 0);
}

template <class T, int LANES, int PLACES>
void sweep(void *data) {
    run<T, LANES, PLACES, 32, 1>(data);
    run<T, LANES, PLACES, 64, 1>(data);
    run<T, LANES, PLACES, 256, 1>(data);
    run<T, LANES, PLACES, 256, 8>(data);
    run<T, LANES, PLACES, 1024, 1>(data);
}

int main() {
    void *data;
    cudaMalloc(&data, 1 << 20);
    sweep<float, RANDOM, 1>(data);
    sweep<float, RANDOM, 16>(data);
    sweep<float, RANDOM, 256>(data);
    sweep<float, IN_ORDER, 32>(data);
    sweep<float, ONE_LANE, 1>(data);
    sweep<float, ZEROS, 1>(data);
    sweep<double, RANDOM, 1>(data);
    sweep<double, RANDOM, 64>(data);
    sweep<__half, RANDOM, 256>(data);
    return cudaDeviceSynchronize();
}
