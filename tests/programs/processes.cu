// Does what its argument names.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

// It has a race and a bank conflict.
__global__ void faulty(float *data) {
    __shared__ float tile[32][32];
    tile[threadIdx.x][threadIdx.y] = data[threadIdx.y * 32 + threadIdx.x];
    data[1024 * (blockIdx.x + 1) + threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.y][threadIdx.x];
}

__global__ void chatty() { printf("%04d %02d\n", blockIdx.x, threadIdx.x); }

void work() {
    float *data;
    cudaMallocManaged(&data, 1 << 20);
    faulty<<<128, dim3(32, 32)>>>(data);
    cudaDeviceSynchronize();
    cudaDeviceFlushGPUDirectRDMAWrites({}, {});
    cudaMemset(nullptr, 0, 4);
}

void in_child(void (*task)()) {
    if (fork() == 0) {
        task();
        std::exit(0);
    }
}

void allocate() {
    void *data;
    std::puts(cudaGetErrorName(cudaMalloc(&data, 4)));
}

// Far more in all than there are addresses, so they must be used again.
void churn() {
    for (int round = 0; round < 64; round++) {
        void *data;
        if (cudaMalloc(&data, 256 << 20) != cudaSuccess) std::exit(1);
        cudaFree(data);
    }
}

int main(int, char **words) {
    const std::string how = words[1];
    if (how == "once") work();
    for (int child = 0; how == "six" && child < 6; child++) in_child(work);
    if (how == "late-fork") {
        cudaFree(nullptr);
        in_child([] {});
        in_child(allocate);
    }
    if (how == "churn") churn();
    if (how == "huge") {
        void *data;
        cudaMalloc(&data, size_t(3) << 30);
    }
    if (how == "print") {
        cudaDeviceSetLimit(cudaLimitPrintfFifoSize, std::atoi(words[2]));
        chatty<<<1024, 32>>>();
        cudaDeviceSynchronize();
    }
    while (wait(nullptr) > 0) {}
}
