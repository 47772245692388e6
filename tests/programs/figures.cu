// Kernels whose figures a page can get wrong: averages, no DRAM traffic, long SASS, aliases and the host's race.

// Half of the warps have an 8-way conflict, and the others a 2-way one.
__global__ void mixed(float *out) {
    __shared__ float words[256];
    words[threadIdx.x] = threadIdx.x;
    __syncthreads();
    const int stride = threadIdx.x / 32 % 2 ? 8 : 2;
    out[blockIdx.x * blockDim.x + threadIdx.x] = words[threadIdx.x % 32 * stride];
}

// It touches no memory, and only its last instructions count bits.
__global__ void arithmetic(float *never, float x) {
#pragma unroll
    for (int step = 0; step < 1500; step++) x = x * x + 0.125f;
    if (__popc(__float_as_int(x) + threadIdx.x) == 2) *never = x;
}

__global__ void through_pointers(float *out) {
    __shared__ float tile[64];
    float *mine = tile + threadIdx.x;
    float *other = tile + (threadIdx.x + 32) % 64;
    *mine = threadIdx.x;
    out[threadIdx.x] = *other;
}

__global__ void aliased(float *out, float *in, float *sums) {
    out[threadIdx.x] = 1;
    sums[threadIdx.x] = in[(threadIdx.x + 32) % 64];
}

__global__ void after_atomic(int *counts, int *sums) {
    sums[threadIdx.x] = atomicAdd(counts + threadIdx.x, 1);
    sums[threadIdx.x + 64] = counts[(threadIdx.x + 32) % 64];
}

int main() {
    const size_t bytes = 1 << 16;
    float *a, *b, *host;
    cudaMalloc(&a, bytes);
    cudaMalloc(&b, bytes);
    cudaMallocHost(&host, bytes);
    cudaMemset(a, 0, bytes);
    mixed<<<64, 256>>>(b);
    mixed<<<32, 256>>>(b);
    arithmetic<<<1, 32>>>(b, 0.25f);
    through_pointers<<<1, 64>>>(b);
    after_atomic<<<1, 64>>>(reinterpret_cast<int *>(a), reinterpret_cast<int *>(b));
    aliased<<<1, 64>>>(a, a, b);
    cudaMemcpyAsync(host, b, bytes, cudaMemcpyDeviceToHost);
    volatile float early = host[bytes / 8];
    cudaDeviceSynchronize();
    cudaFree(a);
    cudaFree(b);
    cudaFreeHost(host);
    return early < 0;
}
