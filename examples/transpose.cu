// Three ways to transpose a matrix: naive, through a shared tile, and through a padded one.
#include <cstdio>
#include <vector>

constexpr int N = 1024, TILE = 32;

__global__ void naive(float *out, const float *in) {
    const int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    out[x * N + y] = in[y * N + x];
}

__global__ void tiled(float *out, const float *in) {
    __shared__ float tile[TILE][TILE];
    const int x = blockIdx.x * TILE, y = blockIdx.y * TILE;
    tile[threadIdx.y][threadIdx.x] = in[(y + threadIdx.y) * N + x + threadIdx.x];
    __syncthreads();
    out[(x + threadIdx.y) * N + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void padded(float *out, const float *in) {
    __shared__ float tile[TILE][TILE + 1];
    const int x = blockIdx.x * TILE, y = blockIdx.y * TILE;
    tile[threadIdx.y][threadIdx.x] = in[(y + threadIdx.y) * N + x + threadIdx.x];
    __syncthreads();
    out[(x + threadIdx.y) * N + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main() {
    std::vector<float> matrix(N * N), result(N * N);
    for (int i = 0; i < N * N; i++) matrix[i] = i;
    const size_t bytes = matrix.size() * sizeof(float);
    float *in, *out;
    cudaMalloc(&in, bytes);
    cudaMalloc(&out, bytes);
    cudaMemcpy(in, matrix.data(), bytes, cudaMemcpyHostToDevice);
    int wrong = 0;
    for (auto kernel : {naive, tiled, padded}) {
        cudaMemset(out, 0, bytes);
        kernel<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(out, in);
        cudaMemcpy(result.data(), out, bytes, cudaMemcpyDeviceToHost);
        for (int i = 0; i < N * N; i++) wrong += result[i] != matrix[i % N * N + i / N];
    }
    std::printf("%d wrong elements\n", wrong);
    cudaFree(in);
    cudaFree(out);
    return wrong != 0;
}
