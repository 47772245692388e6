// Dynamic parallelism: nested launches, streams, tail launches, the device's heap, and errors.
#include <cstdio>

__managed__ int trail[8], steps, leaves, status;

__global__ void mark(int value) { trail[steps++] = value; }

__global__ void mark_and_nest(int value) {
    trail[steps++] = value;
    mark<<<1, 1>>>(value + 1);
}

__global__ void branch(int depth) {
    if (depth == 0) {
        atomicAdd(&leaves, 1);
    } else {
        branch<<<1, 2, 0, cudaStreamFireAndForget>>>(depth - 1);
    }
}

__global__ void mark_from(int *heap) {
    trail[steps++] = *heap & 0xff;
    cudaFree(heap);
}

__global__ void parent() {
    int *heap;
    cudaMalloc(&heap, sizeof(int));
    mark_from<<<1, 1, 0, cudaStreamTailLaunch>>>(heap);
    cudaStream_t own;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    mark_and_nest<<<1, 1, 0, own>>>(1);
    mark<<<1, 1, 0, own>>>(3);
    cudaMemsetAsync(heap, 4, sizeof(int), own);
    cudaStreamDestroy(own);
    mark<<<1, 2048>>>(9);
    status = cudaGetLastError() != cudaSuccess && cudaGetLastError() == cudaSuccess;
}

int main() {
    parent<<<1, 1>>>();
    branch<<<1, 2>>>(3);
    cudaDeviceSynchronize();
    for (int at = 0; at < steps; at++) std::printf("%d ", trail[at]);
    std::printf("%d %d\n", leaves, status);
}
