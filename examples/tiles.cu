// A transpose with two things to tune: warpsight tune examples/tiles.cu --vary TILE=8,16,32 --vary PAD=0,1
#include <cstdio>

#ifndef TILE
#define TILE 32
#endif
#ifndef PAD
#define PAD 0
#endif

constexpr int N = 1024;

__global__ void transpose(float *out, const float *in) {
    __shared__ float tile[TILE][TILE + PAD];
    const int x = blockIdx.x * TILE;
    const int y = blockIdx.y * TILE;
    tile[threadIdx.y][threadIdx.x] = in[(y + threadIdx.y) * N + x + threadIdx.x];
    __syncthreads();
    out[(x + threadIdx.y) * N + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main() {
    static float host[N * N];
    for (int i = 0; i < N * N; i++) host[i] = i;
    float *in, *out;
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    transpose<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(out, in);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    std::printf("out[1] = %g\n", host[1]);
    cudaFree(in);
    cudaFree(out);
}
