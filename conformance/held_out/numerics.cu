// Linear algebra and simulation kernels.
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

__global__ void triad(double *a, const double *b, const double *c, double scale, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) a[i] = b[i] + scale * c[i];
}

__global__ void gemv_row_per_thread(float *y, const float *matrix, const float *x, int rows, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int k = 0; k < columns; k++) sum += matrix[row * columns + k] * x[k];
    y[row] = sum;
}

__global__ void tridiagonal(float *d, float *scratch, const float *lower, int systems, int size) {
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s >= systems) return;
    float c = 0, previous = 0;
    for (int i = 0; i < size; i++) {
        float a = lower[i * systems + s], pivot = 4.0f - a * c;
        scratch[i * systems + s] = c = 1.0f / pivot;
        d[i * systems + s] = previous = (d[i * systems + s] - a * previous) / pivot;
    }
    for (int i = size - 2; i >= 0; i--) d[i * systems + s] = previous = d[i * systems + s] - scratch[i * systems + s] * previous;
}

__global__ void fft_256(float2 *signals) {
    __shared__ float2 points[256];
    float2 *signal = signals + blockIdx.x * 256;
    for (int i = threadIdx.x; i < 256; i += 128) points[__brev(i) >> 24] = signal[i];
    for (int half = 1; half < 256; half *= 2) {
        __syncthreads();
        int k = threadIdx.x & (half - 1), low = 2 * threadIdx.x - k;
        float sine, cosine;
        __sincosf(-3.14159265f * k / half, &sine, &cosine);
        float2 a = points[low], b = points[low + half];
        float2 turned = {b.x * cosine - b.y * sine, b.x * sine + b.y * cosine};
        points[low] = {a.x + turned.x, a.y + turned.y};
        points[low + half] = {a.x - turned.x, a.y - turned.y};
    }
    __syncthreads();
    for (int i = threadIdx.x; i < 256; i += 128) signal[i] = points[i];
}

__global__ void pendulums(double *angles, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double angle = angles[i], speed = 0;
    for (int step = 0; step < steps; step++) {
        speed -= 0.01 * sin(angle) + 0.001 * speed;
        angle += 0.01 * speed;
    }
    angles[i] = angle;
}

__global__ void wave_2d(float *next, const float *now, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * width + x;
    if (x < 2 || y < 2 || x >= width - 2 || y >= height - 2) return;
    float near = now[at - 1] + now[at + 1] + now[at - width] + now[at + width];
    float far = now[at - 2] + now[at + 2] + now[at - 2 * width] + now[at + 2 * width];
    next[at] = 2 * now[at] - next[at] + 0.01f * (16 * near - far - 60 * now[at]);
}

int main() {
    auto unit = [](size_t) { return next_random() / 16777216.0f; };
    const int n = 3 << 20;
    double *a = filled<double>(n, unit), *b = filled<double>(n, unit), *c = filled<double>(n, unit);
    float *u = filled<float>(n, unit), *v = filled<float>(n, unit), *w = filled<float>(n, unit);
    triad<<<1000, 512>>>(a, b, c, 3.0, n);
    report("triad", a, 2 * n);
    gemv_row_per_thread<<<94, 128>>>(w, u, v, 12000, 256);
    report("gemv_row_per_thread", w, 12000);
    tridiagonal<<<313, 64>>>(v, w, u, 20000, 64);
    report("tridiagonal", v, 20000 * 64);
    fft_256<<<5000, 128>>>((float2 *)w);
    report("fft_256", w, 5000 * 512);
    pendulums<<<600, 128>>>(b, 60);
    report("pendulums", b, 2 * 600 * 128);
    wave_2d<<<dim3(63, 188), dim3(32, 8)>>>(v, u, 2000, 1500);
    report("wave_2d", v, n);
    return cudaGetLastError();
}
