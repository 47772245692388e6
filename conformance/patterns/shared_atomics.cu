// Shared-memory atomics of each kind, with lanes that share addresses or banks in several ways.
#include <cstdio>

template <class T, class Update> __device__ void update_cells(T *out, int group, int stride, Update update) {
    __shared__ T cells[2048];
    for (int i = threadIdx.x; i < 2048; i += 32) cells[i] = 0;
    __syncthreads();
    update(&cells[threadIdx.x / group * stride], T(threadIdx.x + 2));
    __syncthreads();
    out[threadIdx.x] = cells[threadIdx.x * stride];
}

template <class T> __global__ void add(T *out, int group, int stride) {
    update_cells(out, group, stride, [](T *cell, T value) { atomicAdd(cell, value); });
}

template <class T> __global__ void exchange(T *out, int group, int stride) {
    update_cells(out, group, stride, [](T *cell, T) { atomicExch(cell, 5); });
}

template <class T> __global__ void swap_if_zero(T *out, int group, int stride) {
    update_cells(out, group, stride, [](T *cell, T) { atomicCAS(cell, 0, 5); });
}

template <class T> void run(void (*kernel)(T *, int, int)) {
    const int2 shapes[] = {{1, 1}, {1, 2}, {1, 32}, {2, 1}, {4, 1}, {32, 1}, {4, 32}, {2, 16}};
    T *out;
    cudaMallocManaged(&out, 32 * sizeof(T));
    for (auto [group, stride] : shapes) {
        kernel<<<1, 32>>>(out, group, stride);
        cudaDeviceSynchronize();
        std::printf("%g ", double(out[0] + out[3]));
    }
    std::puts("");
    cudaFree(out);
}

int main() {
    run(add<int>), run(add<float>), run(add<double>);
    run(exchange<unsigned long long>), run(swap_if_zero<int>), run(swap_if_zero<unsigned long long>);
}
