// Prints which side of a divergent branch runs first, by the number of lanes on each side.
#include <cstdio>
#include <initializer_list>

// Each side leaves its number, so the last one's stays. The stores keep the compiler from using predicates.
template <int SIDE> __device__ __forceinline__ void take_turn(volatile int *state) {
#pragma unroll
    for (int k = 0; k < 10; k++) state[k == 5 ? 0 : 10 * SIDE + k] = SIDE;
    if (SIDE == 1) ((volatile short *)state)[62] = 1;
    else ((volatile char *)state)[127] = 1;
}

// Block (x, y) has x + 1 lanes on side 1 and y + 1 on side 2. The other lanes wait.
__global__ void two_sides(char *first, int rotation, int stride) {
    __shared__ volatile int state[32];
    state[threadIdx.x] = 0;
    __syncwarp();
    const int place = (threadIdx.x * stride + rotation) % 32;
    if (place < blockIdx.x + blockIdx.y + 2) {
        if (place <= blockIdx.x) take_turn<1>(state);
        else take_turn<2>(state);
    }
    __syncwarp();
    if (threadIdx.x == 0) first[blockIdx.y * 32 + blockIdx.x] = '3' - state[0];
}

int main() {
    char *first;
    cudaMallocManaged(&first, 32 * 32);
    for (int stride : {1, 31, 13}) {
        two_sides<<<dim3(31, 31), 32>>>(first, stride == 1 ? 0 : 31, stride);
        cudaDeviceSynchronize();
        for (int y = 0; y < 31; y++) std::printf("%.*s\n", 31 - y, first + y * 32);
    }
    cudaFree(first);
}
