// Runs each case as a kernel, and prints its name with a digest of what its threads returned and left in `scratch`.
#pragma once
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int BLOCKS = 2, THREADS = 128, WORDS = 2048;
// The architecture being compiled for, in the host's pass too.
#define ARCHITECTURE __CUDA_ARCH_LIST__

using Kernel = void (*)(unsigned *results, const int *in, int *scratch);
enum Launch { PLAIN, COOPERATIVE, CLUSTERED };

struct Case {
    const char *name;
    Kernel kernel;
    Launch launch;
};

inline std::vector<Case> cases;

// The body gets `in`, which is seeded, `scratch`, which is zeroed, its thread's number `t`, and that thread's input `x`.
#define CASE_LAUNCHED(name, launch)                                                                       \
    __device__ __forceinline__ unsigned name##_body(const int *in, int *scratch, int t, int x);           \
    __global__ void name(unsigned *results, const int *in, int *scratch) {                                \
        const int thread = blockIdx.x * THREADS + threadIdx.x;                                            \
        results[thread] = name##_body(in, scratch + blockIdx.x * WORDS / BLOCKS, threadIdx.x, in[thread]); \
    }                                                                                                     \
    static const bool name##_listed = (cases.push_back({#name, name, launch}), true);                     \
    __device__ __forceinline__ unsigned name##_body(const int *in, int *scratch, int t, int x)
#define CASE(name) CASE_LAUNCHED(name, PLAIN)

// A digest of values in their order.
struct Digest {
    unsigned value = 1;

    template <class T> __host__ __device__ Digest &operator<<(T next) {
        value = value * 1000003 + unsigned(next);
        return *this;
    }
    template <class T, int N> __host__ __device__ Digest &operator<<(T (&items)[N]) {
        for (int i = 0; i < N; i++) *this << items[i];
        return *this;
    }
    __host__ __device__ operator unsigned() const { return value; }
};

inline cudaError_t run(const Case &chosen, Digest &digest) {
    std::vector<int> words(WORDS);
    unsigned seed = 7;
    for (int &word : words) {
        seed = seed * 1664525 + 1013904223;
        word = seed >> 22;
    }
    int *in, *scratch;
    unsigned *results;
    cudaMalloc(&in, WORDS * 4);
    cudaMalloc(&scratch, WORDS * 4);
    cudaMalloc(&results, BLOCKS * THREADS * 4);
    cudaMemcpy(in, words.data(), WORDS * 4, cudaMemcpyHostToDevice);
    cudaMemset(scratch, 0, WORDS * 4);

    cudaLaunchAttribute how{};
    if (chosen.launch == CLUSTERED) {
        how.id = cudaLaunchAttributeClusterDimension;
        how.val.clusterDim = {BLOCKS, 1, 1};
    } else {
        how.id = cudaLaunchAttributeCooperative;
        how.val.cooperative = chosen.launch == COOPERATIVE;
    }
    const cudaLaunchConfig_t shape{BLOCKS, THREADS, 0, nullptr, &how, 1};
    if (const cudaError_t status = cudaLaunchKernelEx(&shape, chosen.kernel, results, in, scratch)) return status;
    if (const cudaError_t status = cudaMemcpy(words.data(), results, BLOCKS * THREADS * 4, cudaMemcpyDeviceToHost)) return status;
    for (int i = 0; i < BLOCKS * THREADS; i++) digest << words[i];
    cudaMemcpy(words.data(), scratch, WORDS * 4, cudaMemcpyDeviceToHost);
    for (int word : words) digest << word;
    cudaFree(in);
    cudaFree(scratch);
    return cudaFree(results);
}

// An argument chooses the cases whose names contain it.
int main(int count, char **arguments) {
    for (const Case &chosen : cases) {
        if (count > 1 && !std::strstr(chosen.name, arguments[1])) continue;
        Digest digest;
        if (const cudaError_t status = run(chosen, digest)) {
            std::printf("%s %s\n", chosen.name, cudaGetErrorName(status));
            cudaDeviceReset();
        } else {
            std::printf("%s %08x\n", chosen.name, digest.value);
        }
    }
}
