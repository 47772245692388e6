// Seeded device buffers of any type, and one line of output for each call of a library.
//
// A line is "name: status", then for each buffer "| tolerance norm sum sum". The sums have pseudo-random weights, and
// cover the padding too. The tolerance is relative to the norm.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <library_types.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

// From 0 up to 1.
inline double uniform(uint64_t seed, uint64_t index) {
    uint64_t bits = (seed << 32 | index) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return double((bits ^ bits >> 31) >> 11) / double(1ull << 53);
}

// Calls `use` with a value of the type of an element's parts, and the tolerance for it.
template <class Use>
void with_type(cudaDataType type, Use use) {
    switch (type) {
        case CUDA_R_16F:
        case CUDA_C_16F:
            return use(__half(), 4e-3);
        case CUDA_R_16BF:
        case CUDA_C_16BF:
            return use(__nv_bfloat16(), 2e-2);
        case CUDA_R_8F_E4M3:
            return use(__nv_fp8_e4m3(), 2e-2);
        case CUDA_R_8F_E5M2:
            return use(__nv_fp8_e5m2(), 2e-2);
        case CUDA_R_8I:
        case CUDA_C_8I:
            return use(int8_t(), 0.0);
        case CUDA_R_32I:
            return use(int32_t(), 0.0);
        case CUDA_R_64F:
        case CUDA_C_64F:
            return use(double(), 1e-11);
        default:
            return use(float(), 2e-5);
    }
}

inline bool is_complex(cudaDataType type) {
    return type == CUDA_C_16F || type == CUDA_C_16BF || type == CUDA_C_32F || type == CUDA_C_64F || type == CUDA_C_8I;
}

class Buffer {
   public:
    // The values are from 1 to 3 in size, with either sign.
    Buffer(cudaDataType type, size_t count, uint64_t seed) : type(type), parts(is_complex(type) ? 2 * count : count) {
        with_type(type, [&](auto part, double) {
            using Part = decltype(part);
            std::vector<Part> host;
            for (size_t index = 0; index < parts; index++) {
                const double size = 1 + 2 * uniform(seed, index);
                host.push_back(Part(uniform(seed + 1000, index) < 0.5 ? -size : size));
            }
            element_bytes = sizeof(Part) * parts / count;
            cudaMalloc(&data, parts * sizeof(Part));
            cudaMemcpy(data, host.data(), parts * sizeof(Part), cudaMemcpyHostToDevice);
        });
    }
    Buffer(const Buffer &) = delete;
    ~Buffer() {
        cudaFree(data);
        cudaFree(table);
    }

    template <class T>
    operator T *() const {
        return (T *)data;
    }

    // A device array of pointers to entries that are `stride` elements apart, the last first.
    template <class T>
    T **entries(int count, size_t stride) {
        std::vector<char *> host;
        for (int entry = count; entry--;) {
            host.push_back(data + entry * stride * element_bytes);
        }
        cudaFree(table);
        cudaMalloc(&table, count * sizeof(char *));
        cudaMemcpy(table, host.data(), count * sizeof(char *), cudaMemcpyHostToDevice);
        return (T **)table;
    }

    void print() const {
        with_type(type, [&](auto part, double tolerance) {
            std::vector<decltype(part)> host(parts);
            cudaMemcpy(host.data(), data, parts * sizeof part, cudaMemcpyDeviceToHost);
            double squares = 0, sums[2] = {};
            for (size_t index = 0; index < parts; index++) {
                const double value = double(host[index]);
                squares += value * value;
                sums[0] += value * (2 * uniform(7001, index) - 1);
                sums[1] += value * (2 * uniform(7002, index) - 1);
            }
            const double allowed = coarse_tolerance > 0 ? coarse_tolerance : tolerance;
            std::printf(" | %g %.14g %.14g %.14g", allowed, std::sqrt(squares), sums[0], sums[1]);
        });
    }

    // For a result whose arithmetic is coarser than its type.
    double coarse_tolerance = 0;

   private:
    cudaDataType type;
    size_t parts, element_bytes = 0;
    char *data = nullptr;
    void *table = nullptr;
};

inline void print(const Buffer &buffer) { buffer.print(); }

// A value that the host holds.
inline void print(double value) { std::printf(" | 2e-5 %.14g %.14g 0", std::fabs(value), value); }

template <class... Results>
void show(const std::string &name, int status, const Results &...results) {
    std::printf("%s: %d", name.c_str(), status);
    if (status == 0) {
        (print(results), ...);
    }
    std::printf("\n");
    std::fflush(stdout);
}

inline std::string numbered(std::string name, std::initializer_list<int> numbers) {
    for (int number : numbers) {
        name += " " + std::to_string(number);
    }
    return name;
}
