// A softmax that does not subtract its row's maximum, and a transpose that passes its NaN on.
#include <cstdio>

constexpr int N = 32;

__global__ void softmax(float *y, const float *x) {
    const int i = blockIdx.x * N + threadIdx.x;
    const float power = expf(x[i]);
    float sum = power;
    for (int step = N / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    y[i] = power / sum;
}

__global__ void flip(float *out, const float *in) {
    __shared__ float tile[N][N + 1];
    tile[threadIdx.y][threadIdx.x] = in[threadIdx.y * N + threadIdx.x];
    __syncthreads();
    out[threadIdx.y * N + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main() {
    static float host[N * N];
    for (int i = 0; i < N * N; i++) host[i] = i % 7;
    host[5 * N + 9] = 100;
    float *x, *y;
    cudaMalloc(&x, sizeof host);
    cudaMalloc(&y, sizeof host);
    cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
    softmax<<<N, N>>>(y, x);
    flip<<<1, dim3(N, N)>>>(x, y);
    cudaMemcpy(host, x, sizeof host, cudaMemcpyDeviceToHost);
    for (int i = 0; i < N * N; i++) {
        if (host[i] != host[i]) std::printf("out[%d] is NaN\n", i);
    }
    cudaFree(x);
    cudaFree(y);
}
