// Thrust's kernels that work in place, and one call that is given too small a buffer.
#include <cstdio>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/unique.h>

constexpr int COUNT = 60000, RUN = 3;

__global__ void fill(int *keys, int *values) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    // The first tiles have no duplicate, so they are written back where they were.
    keys[i] = i < COUNT / 2 ? i : COUNT + i / RUN;
    values[i] = 1;
}

int main() {
    int *keys, *values, *unique_keys, *sums;
    for (int **buffer : {&keys, &values, &unique_keys, &sums}) cudaMalloc(buffer, COUNT * sizeof(int));
    fill<<<COUNT / 100, 100>>>(keys, values);
    const long reduced = thrust::reduce_by_key(thrust::device, keys, keys + COUNT, values, unique_keys, sums).first - unique_keys;
    thrust::reduce_by_key(thrust::device, keys, keys + 100, values, unique_keys, sums + COUNT - 99);  // expect: out-of-bounds
    const long kept = thrust::unique_by_key(thrust::device, keys, keys + COUNT, values).first - keys;
    std::printf("%ld %ld\n", reduced, kept);
}
