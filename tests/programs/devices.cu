// Two devices: their own variables and streams, copies between them, and peer access.
#include <cstdio>

__device__ int own;
__managed__ int shared;

__global__ void count() {
    own++;
    shared++;
}

__global__ void take(const int *from, int *to) { *to = *from + 1; }

int main(int arguments, char **) {
    int devices, *buffers[2], values[2];
    cudaStream_t streams[2];
    cudaGetDeviceCount(&devices);
    for (int device = 0; device < 2; device++) {
        cudaSetDevice(device);
        cudaStreamCreate(&streams[device]);
        cudaMalloc(&buffers[device], sizeof(int));
        cudaMemset(buffers[device], 0, sizeof(int));
        for (int round = 0; round <= device; round++) count<<<1, 1>>>();
        cudaMemcpyFromSymbol(&values[device], own, sizeof(int));
    }
    std::printf("%d %d %d %d ", devices, values[0], values[1], shared);
    if (arguments == 1) cudaDeviceEnablePeerAccess(0, 0);
    take<<<1, 1>>>(buffers[0], buffers[1]);
    std::printf("%s", cudaGetErrorName(cudaDeviceSynchronize()));
    if (arguments > 1) return 0;
    cudaMemcpyPeer(buffers[0], 0, buffers[1], 1, sizeof(int));
    cudaMemcpy(values, buffers[0], sizeof(int), cudaMemcpyDefault);
    std::printf(" %d %s ", values[0], cudaGetErrorName(cudaDeviceEnablePeerAccess(0, 0)));
    count<<<1, 1, 0, streams[0]>>>();
    std::printf("%s", cudaGetErrorName(cudaGetLastError()));
}
