// One race in each kernel.
#include <cuda/atomic>

__global__ void last_warp(int *data) {
    __shared__ volatile int s[64];
    const int t = threadIdx.x;
    s[t] = data[t];
    __syncthreads();
    if (t < 32)
        for (int d = 32; d; d /= 2) s[t] += s[t + d];  // expect: shared-race
    if (t == 0) data[0] = s[0];
}

__global__ void lost_update(int *data) {
    data[threadIdx.x % 4] += 1;  // expect: global-race
}

__global__ void two_writers(int *data) {
    if (threadIdx.x == 0) data[0] = blockIdx.x + 1;  // expect: global-race
}

__global__ void same_instruction(int *data) {
    data[threadIdx.x / 2] = threadIdx.x + 5;  // expect: global-race
}

__global__ void bytes(int *data) {
    __shared__ char s[64];
    s[threadIdx.x] = 0;
    __syncthreads();
    s[threadIdx.x] = threadIdx.x;             // expect: shared-race
    data[threadIdx.x] = s[threadIdx.x & ~3];  // expect: shared-race
}

__global__ void narrow_mask(int *data) {
    __shared__ int s[32];
    s[threadIdx.x] = data[threadIdx.x];  // expect: shared-race
    __syncwarp(0xffffu << (threadIdx.x & 16));
    data[threadIdx.x] = s[threadIdx.x ^ 16];  // expect: shared-race
}

__global__ void atomics_then_read(int *data) {
    __shared__ int bins[8];
    if (threadIdx.x < 8) bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[threadIdx.x * 5 % 7], 2);                    // expect: shared-race
    if (threadIdx.x < 8) data[threadIdx.x] = bins[threadIdx.x];  // expect: shared-race
}

__global__ void narrow_scope(int *data) {
    atomicAdd_block(data, 1);  // expect: global-race
}

template <bool FENCED> __global__ void flag(int *data) {
    if (blockIdx.x == 0) {
        data[1] = 7;  // expect: global-race
        if (FENCED) __threadfence_block();
        atomicExch(data, 1);
    } else {
        while (!atomicAdd(data, 0)) {}
        __threadfence();
        data[2] = data[1];  // expect: global-race
    }
}

__global__ void wrong_lock(int *data) {
    int *lock = data + 4 + 4 * blockIdx.x;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    data[0] += 1;  // expect: global-race
    __threadfence();
    atomicExch(lock, 0);
}

__global__ void write_after_arrive(int *data) {
    __shared__ int s[32];
    if (threadIdx.x < 32) {
        asm volatile("bar.arrive 1, 64;" ::: "memory");
        s[threadIdx.x] = threadIdx.x;  // expect: shared-race
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        data[threadIdx.x] = s[threadIdx.x - 32];  // expect: shared-race
    }
}

__global__ void produce(int *data) {
    data[threadIdx.x] = threadIdx.x + 1;  // expect: global-race
}

__global__ void consume(int *data) {
    data[32 + threadIdx.x] = data[threadIdx.x];  // expect: global-race
}

int main() {
    int *data, *host;
    cudaMalloc(&data, 256), cudaMallocHost(&host, 256);
    const auto run = [&](void (*kernel)(int *), int blocks, int threads) { cudaMemset(data, 0, 256), kernel<<<blocks, threads>>>(data); };
    run(last_warp, 1, 64), run(lost_update, 1, 32), run(two_writers, 2, 32), run(same_instruction, 1, 32), run(bytes, 1, 64);
    run(narrow_mask, 1, 32), run(atomics_then_read, 1, 64), run(narrow_scope, 2, 1), run(flag<false>, 2, 1), run(flag<true>, 2, 1);
    run(wrong_lock, 2, 1), run(write_after_arrive, 1, 64);

    cudaStream_t first, second;
    cudaStreamCreate(&first), cudaStreamCreate(&second);
    produce<<<1, 32, 0, first>>>(data);
    consume<<<1, 32, 0, second>>>(data);
    cudaDeviceSynchronize();
    produce<<<1, 32, 0, first>>>(data);
    cudaMemcpyAsync(host, data, 128, cudaMemcpyDeviceToHost, second);  // expect: global-race
    cudaDeviceSynchronize();
    cudaMemcpyAsync(data, host, 128, cudaMemcpyHostToDevice, first);  // expect: global-race
    consume<<<1, 32, 0, second>>>(data);
    cudaDeviceSynchronize();
}
