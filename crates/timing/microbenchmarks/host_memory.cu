// Kernels on the host's memory, mapped or managed. Nsight would move managed pages first, so the program times itself.
#include <cstdio>
#include <cstring>

constexpr unsigned WORDS = 8 << 20;

// Each thread reads or writes one word, `stride` words from its neighbour's.
__global__ void touch(unsigned *data, unsigned stride, bool writes) {
    unsigned *at = data + (blockIdx.x * blockDim.x + threadIdx.x) * stride;
    if (writes || *at) *at = 0;
}

__global__ void chase(unsigned *data, int steps) {
    unsigned zero = 0;
    for (int step = 0; step < steps; step++) zero = data[zero + step * 544];
    if (zero) *data = zero;
}

// Each of many blocks reads the same 256 KiB.
__global__ void reread(unsigned *data) {
    if (__ldcg(data + blockIdx.x % 256 * 256 + threadIdx.x)) *data = 0;
}

template <class Launch>
void report(const char *memory, const char *name, Launch launch) {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    launch();
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, end);
    std::printf("# %s_%s microseconds=%.0f\n", memory, name, 1000 * milliseconds);
}

void measure(const char *memory, unsigned *data) {
    const auto fresh = [&](const char *name, auto launch) {
        std::memset(data, 0, 4 * WORDS);
        report(memory, name, launch);
    };
    fresh("warm_up", [&] { touch<<<1, 1>>>(data, 1, false), chase<<<1, 1>>>(data, 1), reread<<<1, 1>>>(data); });
    fresh("one_word", [&] { touch<<<1, 1>>>(data, 1, false); });
    fresh("read_32_mib", [&] { touch<<<WORDS / 256, 256>>>(data, 1, false); });
    report(memory, "read_32_mib_again", [&] { touch<<<WORDS / 256, 256>>>(data, 1, false); });
    fresh("write_32_mib", [&] { touch<<<WORDS / 256, 256>>>(data, 1, true); });
    fresh("read_262144_sectors", [&] { touch<<<WORDS / 256 / 32, 256>>>(data, 32, false); });
    fresh("write_262144_sectors", [&] { touch<<<WORDS / 256 / 32, 256>>>(data, 32, true); });
    fresh("chase_1024", [&] { chase<<<1, 1>>>(data, 1024); });
    fresh("reread_32_mib", [&] { reread<<<WORDS / 256, 256>>>(data); });
}

int main() {
    unsigned *data;
    cudaMallocHost(&data, 4 * WORDS);
    measure("mapped", data);
    cudaMallocManaged(&data, 4 * WORDS);
    measure("managed", data);
    return cudaDeviceSynchronize();
}
