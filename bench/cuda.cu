#include "job.h"

#define KERNEL __global__
#define GLOBAL
#define SHARED __shared__
#define THREAD(axis) threadIdx.axis
#define BLOCK(axis) blockIdx.axis
#define BARRIER __syncthreads()
#include "kernels.h"

int main(int, char **words) {
    Job job(words);
    float *buffers[3];
    for (float *&buffer : buffers) {
        cudaMalloc(&buffer, job.bytes());
        cudaMemcpy(buffer, job.data.data(), job.bytes(), cudaMemcpyHostToDevice);
    }
    const auto kernel = job.kernel == "product" ? product : job.kernel == "transpose" ? transpose : reduction;
    const dim3 grid(job.blocks[0], job.blocks[1]), block(job.threads[0], job.threads[1]);
    job.measure([&] { kernel<<<grid, block>>>(buffers[0], buffers[1], buffers[2], job.n), cudaDeviceSynchronize(); },
                [&] { cudaMemcpy(job.data.data(), buffers[0], job.bytes(), cudaMemcpyDeviceToHost); });
    return cudaGetLastError();
}
