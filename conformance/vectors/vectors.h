// Runs operations on seeded inputs, rich in edge cases, and prints a digest of each one's results.
// With the argument `dump` it prints every input and result instead, to find the one that differs.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long s64;
typedef unsigned short u16;
// Input kinds that have no type of their own.
struct h2 { u32 bits; };
struct b2 { u32 bits; };

constexpr int VECTORS = 2048;

struct Random {
    u64 state;
    u64 next() {
        u64 z = state += 0x9e3779b97f4a7c15ull;
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
        z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
        return z ^ (z >> 31);
    }
    u64 below(u64 n) { return next() % n; }

    u64 integer(int bits) {
        const u64 all = ~0ull >> (64 - bits), kind = below(6), any = next(), shift = below(bits);
        const u64 edges[] = {0, 1, all, all >> 1, (all >> 1) + 1, 32, 31, 0xffffffffull};
        return all & (kind == 0 ? edges[any % 8] : kind == 1 ? any % 70 : kind == 2 ? -(any % 70) : kind == 3 ? (any & all) >> shift : any);
    }

    u64 real(int exponent_bits, int fraction_bits) {
        const u64 top = (1ull << exponent_bits) - 1, bias = top / 2, full = (1ull << fraction_bits) - 1;
        const u64 sign = below(2), kind = below(12), shape = below(6), any = next(), shift = below(fraction_bits), pick = next();
        const u64 exponent = kind == 0 ? 0 : kind == 1 ? top : kind == 2 ? 1 + pick % 3 : kind == 3 ? top - 1 - pick % 3
                           : kind < 6 ? pick % top : kind < 8 ? (bias + pick % 66) % top : bias - 4 + pick % 9;
        const u64 fraction = shape == 0 ? 0 : shape == 1 ? full - any % 2 : shape == 2 ? any << shift & full : any & full;
        return (sign << exponent_bits | exponent) << fraction_bits | fraction;
    }

    u64 pair(int exponent_bits) {
        const u64 low = real(exponent_bits, 15 - exponent_bits);
        return low | real(exponent_bits, 15 - exponent_bits) << 16;
    }
};

template <class T> u64 draw(Random &random) { return random.integer(8 * sizeof(T)); }
template <> inline u64 draw<float>(Random &random) { return random.real(8, 23); }
template <> inline u64 draw<double>(Random &random) { return random.real(11, 52); }
template <> inline u64 draw<h2>(Random &random) { return random.pair(5); }
template <> inline u64 draw<b2>(Random &random) { return random.pair(8); }

template <class To, class From> __device__ To bits_as(From from) {
    To to{};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

struct Operation {
    const char *name;
    void (*kernel)(const u64 *, u64 *, u64, u64);
    u64 (*draw)(Random &);
};

inline std::vector<Operation> &operations() {
    static std::vector<Operation> all;
    return all;
}

// `a`, `b` and `c` differ by thread; `p` and `q` are parameters, which the uniform datapath works on.
// The body may use `out`, its own slot in global memory.
#define DEFINE_NUMBERED(number, name, T, ...)                                              \
    __global__ void operation_##number(const u64 *in, u64 *all, u64 p_bits, u64 q_bits) { \
        const int i = blockIdx.x * blockDim.x + threadIdx.x;                               \
        u64 *out = all + i;                                                                \
        [[maybe_unused]] T a = bits_as<T>(in[3 * i]), b = bits_as<T>(in[3 * i + 1]), c = bits_as<T>(in[3 * i + 2]); \
        [[maybe_unused]] T p = bits_as<T>(p_bits), q = bits_as<T>(q_bits);                 \
        *out = bits_as<u64>([&] { __VA_ARGS__; }());                                       \
    }                                                                                      \
    static const bool listed_##number = (operations().push_back({name, operation_##number, draw<T>}), true);
#define DEFINE_AT(number, ...) DEFINE_NUMBERED(number, __VA_ARGS__)
#define BODY(name, T, ...) DEFINE_AT(__COUNTER__, name, T, __VA_ARGS__)
#define EXPR(T, ...) BODY(#T " " #__VA_ARGS__, T, return __VA_ARGS__)

#define HOLD_u16 "h"
#define HOLD_u32 "r"
#define HOLD_u64 "l"
#define HOLD_float "f"
#define HOLD_double "d"
// One PTX statement with inputs of kind T held in registers of type In, and a result of type Out.
#define PTX_AS(Out, In, T, text) \
    BODY(text, T, Out r; asm(text ";" : "=" HOLD_##Out(r) : HOLD_##In(bits_as<In>(a)), HOLD_##In(bits_as<In>(b)), HOLD_##In(bits_as<In>(c))); return r)
#define PTX1(Out, In, op) PTX_AS(Out, In, In, op " %0, %1")
#define PTX2(T, op) PTX_AS(T, T, T, op " %0, %1, %2")
#define PTX3(T, op) PTX_AS(T, T, T, op " %0, %1, %2, %3")

int main(int argc, char **argv) {
    const bool dump = argc > 1 && !std::strcmp(argv[1], "dump");
    u64 *in, *out;
    cudaMalloc(&in, 3 * VECTORS * sizeof(u64));
    cudaMalloc(&out, VECTORS * sizeof(u64));
    std::vector<u64> inputs(3 * VECTORS), results(VECTORS);
    for (const Operation &operation : operations()) {
        Random random{1};
        for (u64 &input : inputs) input = operation.draw(random);
        cudaMemcpy(in, inputs.data(), inputs.size() * sizeof(u64), cudaMemcpyHostToDevice);
        for (int at = 0; at < VECTORS; at += 64)
            operation.kernel<<<1, 64>>>(in + 3 * at, out + at, inputs[3 * at], inputs[3 * at + 1]);
        if (cudaError_t error = cudaMemcpy(results.data(), out, VECTORS * sizeof(u64), cudaMemcpyDeviceToHost))
            return std::printf("%s: %s\n", operation.name, cudaGetErrorName(error));
        u64 digest = 0;
        for (int i = 0; i < VECTORS; i++) {
            digest = Random{digest ^ results[i]}.next();
            if (dump) std::printf("%llx %llx %llx %llx\n", inputs[3 * i], inputs[3 * i + 1], inputs[3 * i + 2], results[i]);
        }
        std::printf("%016llx %s\n", digest, operation.name);
    }
    cudaFree(in);
    cudaFree(out);
}
