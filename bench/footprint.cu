// The checks' worst case for memory: every word is written by a kernel, and read by several threads.
// The argument is the size of both buffers together, in MB.
#include <string>
#include <utility>

__global__ void start(float *data) { data[blockIdx.x * size_t(256) + threadIdx.x] = threadIdx.x; }

__global__ void smooth(float *out, const float *in, size_t n) {
    const size_t i = blockIdx.x * size_t(256) + threadIdx.x;
    out[i] = in[i] + in[i + 1 < n ? i + 1 : 0];
}

int main(int, char **words) {
    const size_t blocks = std::stoul(words[1]) * 1000000 / (2 * 256 * sizeof(float)), n = blocks * 256;
    float *a, *b;
    cudaMalloc(&a, n * sizeof(float)), cudaMalloc(&b, n * sizeof(float));
    start<<<blocks, 256>>>(a);
    for (int step = 0; step < 2; step++, std::swap(a, b)) smooth<<<blocks, 256>>>(b, a, n);
    cudaFree(a), cudaFree(b);
}
