// Runs that are large in one way or another. The argument says which.
#include <cstdio>
#include <string>

// Edge blocks are partly idle.
__global__ void blur(float *out, const float *in, int width, int height) {
    const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1) out[y * width + x] = in[y * width + x - 1] + in[y * width + x + 1];
}

// Each block has its own amount of work.
__global__ void uneven(float *out) {
    float x = threadIdx.x;
    for (unsigned rounds = blockIdx.x * 2654435761u >> 26; rounds--;) x = x * x + 1;
    out[blockIdx.x * 32 + threadIdx.x] = x;
}

__global__ void relay(volatile int *turn) {
    while (*turn != blockIdx.x) {}
    *turn = blockIdx.x + 1;
}

// All blocks read one small table, which the first wave must wait for.
__global__ void look_up(float *out, const float *table) {
    float sum = 0;
#pragma unroll 1
    for (int row = 0; row < 24; row++) {
        sum += table[(row * 48 + blockIdx.x % 48) * 32 + threadIdx.x];
    }
    out[blockIdx.x * 32 + threadIdx.x] = sum;
}

__global__ void bump(int *count) { ++*count; }

int main(int, char **words) {
    const std::string how = words[1];
    const int width = 1000, height = 1001;
    float *in, *out;
    int *count, counted;
    cudaMalloc(&in, width * height * 4), cudaMalloc(&out, width * height * 4), cudaMalloc(&count, 4);
    cudaMemset(in, 0, width * height * 4), cudaMemset(count, 0, 4);
    if (how == "blocks") {
        blur<<<dim3(32, 126), dim3(32, 8)>>>(out, in, width, height);
        uneven<<<20000, 32>>>(out);
        relay<<<200, 1>>>(count);
    } else if (how == "uniform") {
        look_up<<<30000, 32>>>(out, in);
        blur<<<dim3(32, 126), dim3(32, 8)>>>(out, in, width, height);
    } else {
        for (int launch = std::stoi(how); launch--;) bump<<<1, 1>>>(count);
    }
    cudaMemcpy(&counted, count, 4, cudaMemcpyDeviceToHost);
    std::printf("%d", counted);
    cudaFree(in), cudaFree(out), cudaFree(count);
}
