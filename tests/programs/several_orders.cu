// Three kernels whose results depend on the schedule, among others that only pass such results on.
#include <initializer_list>

__global__ void last_block(int *out) { atomicExch(out, blockIdx.x); }
__global__ void last_thread(int *out) { atomicExch(out, blockIdx.x * blockDim.x + threadIdx.x); }
__global__ void unlocked(volatile int *total) { *total = *total * 3 + blockIdx.x; }
__global__ void copies(const int *from, int *to) { *to = *from; }
__global__ void takes(int value, int *to) { *to = value; }
__global__ void steady(int *out) { *out = 5; }

int main() {
    int *first, *second, *third, seen;
    for (int **buffer : {&first, &second, &third}) {
        cudaMalloc(buffer, 16);
        cudaMemset(*buffer, 0, 16);
    }
    last_block<<<16, 1>>>(first);
    copies<<<1, 1>>>(first, second);
    cudaMemcpy(&seen, first, 4, cudaMemcpyDeviceToHost);
    takes<<<1, 1>>>(seen, second + 1);
    cudaMemcpy(second + 2, &seen, 4, cudaMemcpyHostToDevice);
    steady<<<1, 1>>>(second + 3);
    unlocked<<<16, 1>>>(third);
    // In a buffer that differs already.
    last_thread<<<16, 32>>>(first + 2);
    for (int *buffer : {first, second, third}) cudaFree(buffer);
}
