// Atomics of each type, from lanes and SMs that contend more or less. A kernel's template arguments are its setting.
#include <cuda_fp16.h>

__device__ unsigned id() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned mixed(unsigned v) {
    v *= 2654435761u;
    v ^= v >> 15;
    return v * 2246822519u >> 4;
}

template <class T>
__device__ T one() {
    return T(1);
}
template <>
__device__ __half2 one() {
    return __float2half2_rn(1);
}

// Each lane adds twice to random ones of PLACES values, STRIDE values apart.
template <class T, int PLACES, int STRIDE>
__global__ void add_random(T *data, unsigned zero) {
    for (int step = 0; step < 2; step++) {
        const unsigned random = mixed(2 * id() + step);
        atomicAdd(data + (random % PLACES + random * zero) * STRIDE, one<T>());
    }
}

// Consecutive lanes add to consecutive ones of PLACES values.
template <class T, int PLACES>
__global__ void add_in_order(T *data) {
    for (int step = 0; step < 8; step++) atomicAdd(data + (id() + step * 4099 * 32) % PLACES, one<T>());
}

// One lane of each warp adds to one value, and uses the old one if it RETURNS.
template <class T, int RETURNS>
__global__ void add_one_lane(T *data, unsigned zero) {
    if (threadIdx.x % 32) return;
    T old = 0;
    for (int step = 0; step < 8; step++) old += atomicAdd(data + id() * zero + (RETURNS ? zero * unsigned(old) : 0), 1);
    if (RETURNS && old == T(7)) data[1] = old;
}

// One SM adds 64 times a lane, STRIDE values from its neighbour's.
template <class T, int STRIDE>
__global__ void add_lines(T *data) {
#pragma unroll 4
    for (int step = 0; step < 64; step++) atomicAdd(data + (id() + step * 1024) * STRIDE % (1 << 19), one<T>());
}

// Each lane adds 16 times to random ones of PLACES values in shared memory.
template <class T, int PLACES>
__global__ void add_shared(T *data, unsigned zero) {
    __shared__ T bins[1024];
    for (int at = threadIdx.x; at < 1024; at += blockDim.x) bins[at] = 0;
    __syncthreads();
    for (int step = 0; step < 16; step++) {
        const unsigned random = mixed(16 * id() + step);
        atomicAdd(bins + random % PLACES + random * zero, one<T>());
    }
    __syncthreads();
    data[threadIdx.x] = bins[threadIdx.x];
}

template <class T, int... PLACES>
void sweep(void *data) {
    (add_random<T, PLACES, 1><<<SMS, 1024>>>((T *)data, 0), ...);
}

template <class T>
void sweep_all(void *data) {
    sweep<T, 1, 8, 32, 256, 4096, 1 << 20>(data);
    add_in_order<T, 32><<<SMS, 1024>>>((T *)data);
    add_in_order<T, 1024><<<SMS, 1024>>>((T *)data);
    add_in_order<T, 1 << 20><<<8 * SMS, 256>>>((T *)data);
}

template <class T>
void sweep_lanes(void *data) {
    add_one_lane<T, 0><<<SMS, 1024>>>((T *)data, 0);
    add_one_lane<T, 1><<<SMS, 1024>>>((T *)data, 0);
    add_random<T, 4, 32><<<SMS, 1024>>>((T *)data, 0);
    add_random<T, 16, 32><<<SMS, 1024>>>((T *)data, 0);
    add_random<T, 16, 1056><<<SMS, 1024>>>((T *)data, 0);
    add_shared<T, 1><<<SMS, 256>>>((T *)data, 0);
    add_shared<T, 32><<<SMS, 256>>>((T *)data, 0);
    add_shared<T, 1024><<<SMS, 256>>>((T *)data, 0);
}

int main() {
    void *data;
    cudaMalloc(&data, 8 << 20);
    cudaMemset(data, 0, 8 << 20);
    sweep_all<unsigned>(data);
    sweep_all<float>(data);
    sweep_all<double>(data);
    sweep_all<__half2>(data);
    sweep<__half, 4096, 1 << 20>(data);
    add_in_order<__half, 1 << 20><<<8 * SMS, 256>>>((__half *)data);
    sweep_lanes<unsigned>(data);
    sweep_lanes<float>(data);
    sweep_lanes<double>(data);
    add_lines<unsigned, 1><<<1, 1024>>>((unsigned *)data);
    add_lines<unsigned, 8><<<1, 1024>>>((unsigned *)data);
    add_lines<unsigned, 32><<<1, 1024>>>((unsigned *)data);
    add_lines<double, 16><<<1, 1024>>>((double *)data);
    return cudaDeviceSynchronize();
}
