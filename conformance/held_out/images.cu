// Image processing and machine learning.
#include <cstdio>
#include <vector>

static unsigned state = 1;
static unsigned next_random() { return (state = state * 1664525u + 1013904223u) >> 8; }

template <class T, class F> static T *filled(size_t count, F value) {
    std::vector<T> host(count);
    for (size_t i = 0; i < count; i++) host[i] = value(i);
    T *device;
    cudaMalloc(&device, count * sizeof(T));
    cudaMemcpy(device, host.data(), count * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

static void report(const char *name, const void *device, size_t words) {
    std::vector<unsigned> host(words);
    cudaMemcpy(host.data(), device, words * 4, cudaMemcpyDeviceToHost);
    unsigned hash = 2166136261u;
    for (unsigned v : host) hash = (hash ^ v) * 16777619u;
    std::printf("%s %08x\n", name, hash);
}

__constant__ float centres[32][8];

__global__ void to_grey(unsigned char *grey, const unsigned char *rgb, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) grey[i] = 0.299f * rgb[3 * i] + 0.587f * rgb[3 * i + 1] + 0.114f * rgb[3 * i + 2];
}

__global__ void bilateral(float *out, const float *in, int width, int height) {
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    float centre = in[y * width + x], sum = 0, weights = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            float v = in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
            float weight = expf(-0.2f * (dx * dx + dy * dy) - 8 * (v - centre) * (v - centre));
            sum += weight * v, weights += weight;
        }
    out[y * width + x] = sum / weights;
}

__global__ void rotate(float *out, const float *in, int size, float cosine, float sine) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y, half = size / 2;
    float u = (x - half) * cosine - (y - half) * sine + half, v = (x - half) * sine + (y - half) * cosine + half;
    int left = floorf(u), top = floorf(v);
    float value = 0;
    if (left >= 0 && top >= 0 && left < size - 1 && top < size - 1) {
        const float *p = in + top * size + left;
        float a = u - left, b = v - top;
        value = (1 - b) * ((1 - a) * p[0] + a * p[1]) + b * ((1 - a) * p[size] + a * p[size + 1]);
    }
    out[y * size + x] = value;
}

__global__ void nearest_centre(int *counts, const float *points, int n) {
    __shared__ int local[32];
    if (threadIdx.x < 32) local[threadIdx.x] = 0;
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
    float point[8], least = 1e30f;
    for (int k = 0; k < 8; k++) point[k] = points[k * n + i];
    for (int c = 0; c < 32; c++) {
        float distance = 0;
        for (int k = 0; k < 8; k++) distance += (point[k] - centres[c][k]) * (point[k] - centres[c][k]);
        if (distance < least) least = distance, best = c;
    }
    atomicAdd(&local[best], 1);
    __syncthreads();
    if (threadIdx.x < 32) atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

__global__ void embedding_bag(float4 *out, const float4 *table, const unsigned *words, int rows) {
    int bag = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
    float4 sum = {};
    for (int k = 0; k < 12; k++) {
        float4 row = table[words[bag * 12 + k] % rows * 32 + lane];
        sum = {sum.x + row.x, sum.y + row.y, sum.z + row.z, sum.w + row.w};
    }
    out[bag * 32 + lane] = sum;
}

__global__ void bias_gelu(float *values, const float *bias, int width, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float v = values[i] + bias[i % width];
    values[i] = 0.5f * v * (1 + tanhf(0.7978845f * (v + 0.044715f * v * v * v)));
}

int main() {
    auto unit = [](size_t) { return next_random() / 16777216.0f; };
    const int n = 1 << 22;
    float *in = filled<float>(n, unit), *out = filled<float>(n, unit), host[32 * 8];
    unsigned *words = filled<unsigned>(n, [](size_t) { return next_random(); });
    int *counts = filled<int>(32, [](size_t) { return 0; });
    for (float &v : host) v = unit(0);
    cudaMemcpyToSymbol(centres, host, sizeof host);
    to_grey<<<8100, 256>>>((unsigned char *)out, (unsigned char *)words, 1920 * 1080);
    report("to_grey", out, 1920 * 1080 / 4);
    bilateral<<<dim3(50, 38), dim3(16, 16)>>>(out, in, 800, 608);
    report("bilateral", out, 800 * 608);
    rotate<<<dim3(48, 384), dim3(32, 4)>>>(out, in, 1536, 0.8f, 0.6f);
    report("rotate", out, 1536 * 1536);
    nearest_centre<<<1200, 256>>>(counts, in, 1200 * 256);
    report("nearest_centre", counts, 32);
    embedding_bag<<<4000, 128>>>((float4 *)out, (float4 *)in, words, 30000);
    report("embedding_bag", out, 16000 * 128);
    bias_gelu<<<3000, 1024>>>(out, in, 768, 3072000);
    report("bias_gelu", out, 3072000);
    return cudaGetLastError();
}
