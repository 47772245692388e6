// Each value of WAY is one kind of variant that `tune` must tell apart.
#include <cstdio>
#include <cstdlib>
#include <ctime>

#define WAY 0
enum Way { RIGHT, OTHER_ORDER, WRONG, RACY, UNBUILDABLE, FAILING };
static_assert(WAY != UNBUILDABLE, "this way does not build");

constexpr int THREADS = 256, TERMS = 64;

__global__ void sums(float *out, const float *in) {
    __shared__ float partial[THREADS];
    float sum = 0;
    for (int step = 0; step < (WAY == WRONG ? TERMS / 2 : TERMS); step++) {
        const int term = WAY == OTHER_ORDER ? TERMS - 1 - step : step;
        sum += in[term * THREADS + threadIdx.x];
    }
    partial[threadIdx.x] = sum;
    if (WAY != RACY) __syncthreads();
    out[threadIdx.x] = partial[THREADS - 1 - threadIdx.x];
}

int main() {
    float *in, *out;
    cudaMallocManaged(&in, TERMS * THREADS * sizeof(float));
    cudaMallocManaged(&out, THREADS * sizeof(float));
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    std::srand(now.tv_nsec);
    for (int i = 0; i < TERMS * THREADS; i++) in[i] = std::rand() / float(RAND_MAX);
    sums<<<1, THREADS>>>(out, in);
    cudaDeviceSynchronize();
    cudaFree(in);
    cudaFree(out);
    if (WAY == FAILING) std::puts("this way fails");
    return WAY == FAILING;
}
