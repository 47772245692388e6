// Each kernel has one problem that `fix` can repair, written as real code writes it. It prints a checksum of each.
#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <vector>

constexpr int BLOCKS = 132, WORDS = 1 << 18;

#define AS_UINT4(value) (reinterpret_cast<uint4 *>(&(value))[0])
#define LOAD_MATRICES(a, b, address) \
    asm volatile("ldmatrix.sync.aligned.x2.m8n8.shared.b16 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(address) : "memory")

template <class T, int WIDTH> __global__ void matrix_rows(unsigned *out, unsigned *in, int rounds) {
    __shared__ T tile[16][WIDTH];
    AS_UINT4(tile[threadIdx.x / 16][threadIdx.x % 16 * 8]) = AS_UINT4(in[threadIdx.x * 4]);
    __syncthreads();
    unsigned sum = 0;
    for (int k = 0; k < rounds; k++) {
        unsigned a, b, address = __cvta_generic_to_shared(&tile[threadIdx.x % 16][k % 16 * 8]);
        LOAD_MATRICES(a, b, address);
        sum = sum * 3 + a + b;
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

template <int PAD> __global__ void own_addresses(unsigned *out, unsigned *in, int rounds) {
    extern __shared__ half room[];
    half *tile = room;
    const unsigned base = __cvta_generic_to_shared(tile);
    AS_UINT4(tile[threadIdx.x / 16 * (128 + PAD) + threadIdx.x % 16 * 8]) = AS_UINT4(in[threadIdx.x * 4]);
    __syncthreads();
    unsigned sum = 0;
    for (int k = 0; k < rounds; k++) {
        unsigned a, b;
        LOAD_MATRICES(a, b, base + (threadIdx.x % 16 * (128 + PAD) + k % 16 * 8) * 2);
        sum = sum * 3 + a + b;
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

#define SIDE 32

__global__ void flat_tile(unsigned *out, unsigned *in, int rounds) {
    __shared__ unsigned flat[SIDE * SIDE];
    const int lane = threadIdx.x % SIDE;
    for (int row = threadIdx.x / SIDE; row < SIDE; row += 8) flat[row * SIDE + lane] = in[row * SIDE + lane];
    __syncthreads();
    unsigned sum = 0;
    for (int k = 0; k < rounds; k++) sum = sum * 3 + flat[lane * SIDE + k * 7 % SIDE];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void dynamic_halves(unsigned *out, unsigned *in, int rounds) {
    extern __shared__ unsigned words[];
    unsigned *upper = words + 1024;
    for (int i = threadIdx.x; i < 1024; i += blockDim.x) words[i] = upper[i] = in[i];
    __syncthreads();
    unsigned sum = words[threadIdx.x];
    for (int k = 0; k < rounds; k++) sum = sum * 3 + upper[(threadIdx.x * 32 + k) % 1024];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void sum_in_memory(unsigned *out, unsigned *in, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 4
    for (int k = 0; k < rounds; k++) out[i] += in[k * 1024 + i];
}

__global__ void loads_after_stores(unsigned *out, unsigned *in, int) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll
    for (int k = 0; k < 7; k++) out[k * BLOCKS * 256 + i] = in[k * BLOCKS * 256 + i] * 3;
}

__global__ void __launch_bounds__(256, 8) spills(unsigned *out, unsigned *in, int rounds) {
    constexpr int STATE = 40;
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned state[STATE], sum = 0;
#pragma unroll
    for (int w = 0; w < STATE; w++) state[w] = in[i] * (2 * w + 1) + w;
#pragma unroll 1
    for (int k = 0; k < rounds / 4; k++) {
#pragma unroll
        for (int w = 0; w < STATE; w++) state[w] = state[w] * 5 + (state[(w + 11) % STATE] ^ state[(w + 27) % STATE]);
    }
#pragma unroll
    for (int w = 0; w < STATE; w++) sum ^= state[w];
    out[i] = sum;
}

__global__ void swapped(unsigned *out, unsigned *in, int rounds) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned sum = 0;
    for (int k = 0; k < rounds / 2; k++) sum = sum * 3 + in[row * 256 + column + k * 256];
    out[row * 256 + column] = sum;
}

// Each thread waits for its own copy, and then reads another's.
__global__ void others_copies(unsigned *out, unsigned *in, int rounds) {
    __shared__ unsigned stage[2][256];
    unsigned sum = 0;
    __pipeline_memcpy_async(&stage[0][threadIdx.x], in + threadIdx.x, 4);
    __pipeline_commit();
    for (int k = 0; k < rounds / 16; k++) {
        __pipeline_wait_prior(0);
        sum += stage[k % 2][255 - threadIdx.x];
        __pipeline_memcpy_async(&stage[(k + 1) % 2][threadIdx.x], in + (k + 1) * 256 + threadIdx.x, 4);
        __pipeline_commit();
        __syncthreads();
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__device__ void put(unsigned *slots, int slot, unsigned value) {
    slots[slot] = value;
}

__device__ unsigned mirrored(const unsigned *slots, int slot) {
    return slots[255 - slot];
}

__global__ void in_helpers(unsigned *out, unsigned *in, int) {
    __shared__ unsigned slots[256];
    put(slots, threadIdx.x, in[threadIdx.x]);
    out[blockIdx.x * blockDim.x + threadIdx.x] = mirrored(slots, threadIdx.x);
}

int main() {
    std::vector<unsigned> host(WORDS);
    for (int i = 0; i < WORDS; i++) host[i] = i * 2654435761u >> 7;
    unsigned *in, *out;
    cudaMalloc(&in, 4 * WORDS);
    cudaMalloc(&out, 4 * WORDS);
    cudaMemcpy(in, host.data(), 4 * WORDS, cudaMemcpyHostToDevice);
    const auto launch = [&](const char *name, auto kernel, dim3 grid, dim3 block, int shared_bytes) {
        cudaMemset(out, 0, 4 * WORDS);
        kernel<<<grid, block, shared_bytes>>>(out, in, 64);
        cudaMemcpy(host.data(), out, 4 * WORDS, cudaMemcpyDeviceToHost);
        unsigned checksum = 0;
        for (unsigned word : host) checksum = checksum * 31 + word;
        printf("%s %u\n", name, checksum);
    };
    constexpr int PAD = 0;
    launch("matrix_rows", matrix_rows<half, 128>, BLOCKS, 256, 0);
    launch("own_addresses", own_addresses<PAD>, BLOCKS, 256, 16 * (128 + PAD) * sizeof(half));
    launch("flat_tile", flat_tile, BLOCKS, 256, 0);
    launch("dynamic_halves", dynamic_halves, BLOCKS, 256, 8192);
    launch("sum_in_memory", sum_in_memory, BLOCKS, 256, 0);
    launch("loads_after_stores", loads_after_stores, BLOCKS, 256, 0);
    launch("spills", spills, BLOCKS, 256, 0);
    launch("swapped", swapped, dim3(8, 16), dim3(32, 16), 0);
#ifdef RACES
    launch("others_copies", others_copies, 4, 256, 0);
    launch("in_helpers", in_helpers, 4, 256, 0);
#endif
    cudaFree(in);
    cudaFree(out);
}
