// Programs that would take hours, or never end. The argument names one.
#include <cooperative_groups.h>
#include <cstdio>
#include <string>

constexpr int BLOCKS = 1 << 28;
constexpr int SLOTS = 1 << 16;

__global__ void choose(int* slots) {
    __shared__ int tile[32][32];
    tile[threadIdx.x][0] = blockIdx.x * 32 + threadIdx.x;
    __syncwarp();
    if (blockIdx.x < SLOTS / 32) {
        slots[blockIdx.x * 32 + threadIdx.x] = tile[31 - threadIdx.x][0];
    }
}

__global__ void gather(const int* slots, const float* in, float* out) { out[threadIdx.x] = in[slots[threadIdx.x]]; }

__global__ void scale(const int* slots, float* out) { out[threadIdx.x] = 2.0f * slots[threadIdx.x]; }

__global__ void count(int* counter) { ++*counter; }

__global__ void wait_for(volatile int* flag) {
    while (*flag == 0) {
    }
}

__global__ void collide(int* out) {
    __shared__ int winner;
    winner = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = winner * (blockIdx.x == BLOCKS);
}

__global__ void two_phases(float* out, int rounds) {
    float x = threadIdx.x;
    for (int round = 0; round < rounds; round++) {
        x = x * 0.5f + 1;
    }
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0) {
        out[blockIdx.x] = x;
    }
}

__global__ void count_blocks(int* counter) { atomicAdd(counter, 1); }

__global__ void mark_last(int* marks) { marks[1 << 12] = 1; }

__global__ void count_to(int* out, unsigned end) {
    unsigned sum = 0;
    for (unsigned i = 0; i != end; i += 2) {
        sum = sum * 3 + i;
    }
    *out = sum;
}

int main(int, char** argv) {
    const std::string name = argv[1];
    int* slots;
    float* in;
    float* out;
    cudaMalloc(&slots, SLOTS * sizeof(int));
    cudaMalloc(&in, SLOTS * sizeof(float));
    cudaMalloc(&out, SLOTS * sizeof(float));
    cudaMemset(slots, 0, SLOTS * sizeof(int));
    cudaMemset(in, 0, SLOTS * sizeof(float));
    if (name == "huge") {
        choose<<<BLOCKS, 32>>>(slots);
        gather<<<1, 32>>>(slots, in, out);
        scale<<<1, 32>>>(slots, out);
    } else if (name == "racy") {
        collide<<<BLOCKS, 64>>>(slots);
    } else if (name == "cooperative") {
        int rounds = 20000;
        void* arguments[] = {&out, &rounds};
        cudaLaunchCooperativeKernel((void*)two_phases, 1024, 128, arguments);
    } else if (name == "sized") {
        int blocks;
        count_blocks<<<1 << 13, 1>>>(slots);
        cudaMemcpy(&blocks, slots, sizeof blocks, cudaMemcpyDeviceToHost);
        cudaMalloc(&slots, blocks * sizeof(int));
        mark_last<<<1, 1>>>(slots);
    } else if (name == "forever") {
        printf("started");
        for (;;) {
            count<<<1, 1>>>(slots);
        }
    } else if (name == "spin") {
        wait_for<<<2, 64>>>(slots);
    } else if (name == "long") {
        count_to<<<1, 1>>>(slots, 40'000'000);
    }
    printf("%s", cudaGetErrorName(cudaDeviceSynchronize()));
}
