// Goes wrong in the way that its argument names, and prints the status that follows.
#include <cassert>
#include <csignal>
#include <cstdio>
#include <string>

__global__ void store(int *at) { *at = 1; }
__global__ void dynamic(int *out) {
    extern __shared__ int rest[];
    rest[threadIdx.x] = 1;
}
__global__ void local(int *out, int index) {
    int own[500] = {out[0], out[1]};  // too large to be kept in registers
    *out = own[index];
}
__global__ void checked(int *) { assert(threadIdx.x > 0); }
__global__ void endless(volatile int *flag) {
    while (!*flag) {}
}
__global__ void stuck() {
    if (threadIdx.x < 32) asm volatile("bar.sync 1, 64;");
    else asm volatile("bar.sync 2, 64;");
}
__global__ void foreign(int *out) { asm volatile("pmevent 1;"); }

int main(int, char **words) {
    const std::string how = words[1];
    int *buffer, on_stack;
    cudaMalloc(&buffer, 4000), cudaMemset(buffer, 0, 4000);
    store<<<1, 1>>>(buffer + 1);
    if (how == "just-past") store<<<1, 1>>>(buffer + 1000);
    if (how == "far-past") store<<<1, 1>>>(buffer + (1 << 28));
    if (how == "misaligned") store<<<1, 1>>>((int *)((char *)buffer + 2));
    if (how == "null") store<<<1, 1>>>(nullptr);
    if (how == "host") store<<<1, 1>>>(&on_stack);
    if (how == "freed") cudaFree(buffer), store<<<1, 1>>>(buffer);
    if (how == "dynamic") dynamic<<<1, 32>>>(buffer);
    if (how == "local") local<<<1, 1>>>(buffer, 100000);
    if (how == "assert") checked<<<1, 2>>>(buffer);
    if (how == "endless") endless<<<2, 32>>>(buffer);
    if (how == "stuck") stuck<<<1, 64>>>();
    if (how == "instruction") foreign<<<1, 1>>>(buffer);
    if (how == "call") std::printf("%s ", cudaGetErrorName(cudaDeviceFlushGPUDirectRDMAWrites({}, {})));
    if (how == "huge") std::printf("%s ", cudaGetErrorName(cudaMalloc(&buffer, size_t(1) << 46)));
    if (how == "crash") *buffer = 1;
    std::printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    return how == "status" ? 7 : 0;
}
