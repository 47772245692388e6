// The kernel of docs/tutorial.md: a transpose that is both wrong and slow.
#include <cstdio>
#include <vector>

#ifndef ROWS
#define ROWS 32  // A block has TILE x ROWS threads.
#endif
constexpr int N = 2048, TILE = 32;

__global__ void transpose(float *out, const float *in) {
    __shared__ float tile[TILE][TILE];
    const int x = blockIdx.x * TILE, y = blockIdx.y * TILE;
    for (int step = 0; step < TILE; step += ROWS) {
        const int row = threadIdx.y + step;
        tile[row][threadIdx.x] = in[(y + row) * N + x + threadIdx.x];
    }
    for (int step = 0; step < TILE; step += ROWS) {
        const int row = threadIdx.y + step;
        out[(x + row) * N + y + threadIdx.x] = tile[threadIdx.x][row];
    }
}

int main() {
    std::vector<float> matrix(N * N), result(N * N);
    for (int i = 0; i < N * N; i++) matrix[i] = i;
    const size_t bytes = matrix.size() * sizeof(float);
    float *in, *out;
    cudaMalloc(&in, bytes);
    cudaMalloc(&out, bytes);
    cudaMemcpy(in, matrix.data(), bytes, cudaMemcpyHostToDevice);
    transpose<<<dim3(N / TILE, N / TILE), dim3(TILE, ROWS)>>>(out, in);
    cudaMemcpy(result.data(), out, bytes, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int i = 0; i < N * N; i++) wrong += result[i] != matrix[i % N * N + i / N];
    std::printf("%d wrong elements\n", wrong);
    cudaFree(in);
    cudaFree(out);
}
