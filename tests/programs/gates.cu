// A correct program, unless its argument names a way to end badly.
#include <unistd.h>

#include <cstdlib>
#include <string>

__global__ void fill(int *data) { data[blockIdx.x * 32 + threadIdx.x] = 1; }

int main(int count, char **words) {
    const std::string how = count > 1 ? words[1] : "";
    int *data;
    cudaMalloc(&data, 1 << 20);
    if (how == "crash-first") std::abort();
    fill<<<4096, 32>>>(data);
    fill<<<1, 32>>>(data);
    cudaDeviceSynchronize();
    if (how == "gap") cudaDeviceFlushGPUDirectRDMAWrites({}, {});
    if (how == "crash") std::abort();
    if (how == "sleep") sleep(600);
    if (how == "bad-call") cudaFree(data + 1);
    cudaFree(data);
}
