// A moving average through shared memory. A barrier is missing, yet the output is often right.
#include <cstdio>

constexpr int N = 256;

__global__ void smooth(float *data) {
    __shared__ float row[N];
    const int i = threadIdx.x;
    row[i] = data[i];
    data[i] = (row[(i + N - 1) % N] + row[i] + row[(i + 1) % N]) / 3;
}

int main() {
    float *data;
    cudaMallocManaged(&data, N * sizeof(float));
    for (int i = 0; i < N; i++) data[i] = i;
    smooth<<<1, N>>>(data);
    cudaDeviceSynchronize();
    std::printf("data[10] = %g\n", data[10]);
    cudaFree(data);
}
