// Sums in the way that its argument names: exactly, with float atomics, or with a race.
#include <string>

__global__ void exact(float *sum) { atomicAdd((int *)sum, threadIdx.x); }
__global__ void rounded(float *sum) { atomicAdd(sum, 1.0f / (1 + threadIdx.x + 97 * blockIdx.x)); }
__global__ void racy(float *sum) { *sum += threadIdx.x; }

int main(int, char **words) {
    const std::string how = words[1];
    float *sum;
    cudaMalloc(&sum, 4), cudaMemset(sum, 0, 4);
    (how == "exact" ? exact : how == "rounded" ? rounded : racy)<<<8, 96>>>(sum);
    cudaFree(sum);
}
