// Runs single MUFU instructions on the GPU. Built, patched and loaded by measure.py.
#include <cstdint>

#define SINGLE(instruction) asm(instruction " %0, %1;" : "=f"(single) : "f"(single)); return __float_as_uint(single)
#define HIGH_WORD(instruction) asm(instruction " %0, %1;" : "=d"(wide) : "d"(wide)); return __double2hiint(wide)

// The .ftz forms compile to a bare MUFU, without the scaling that ptxas adds for denormals.
__device__ uint32_t mufu(int function, uint32_t bits) {
    float single = __uint_as_float(bits);
    double wide = __hiloint2double(bits, 0);
    switch (function) {
    case 0: SINGLE("rcp.approx.ftz.f32");
    case 1: SINGLE("rsqrt.approx.ftz.f32");
    case 2: SINGLE("sqrt.approx.ftz.f32");
    case 3: SINGLE("ex2.approx.ftz.f32");
    case 4: SINGLE("lg2.approx.ftz.f32");
    case 5: SINGLE("sin.approx.f32");
    case 6: SINGLE("cos.approx.f32");
    case 7: SINGLE("tanh.approx.f32");
    case 8: HIGH_WORD("rcp.approx.ftz.f64");
    default: HIGH_WORD("rsqrt.approx.ftz.f64");
    }
}

__global__ void evaluate_kernel(int function, uint32_t *values, uint32_t count) {
    uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) values[index] = mufu(function, values[index]);
}

// One block per value of the input's top 12 bits. The mixing makes opposite errors unable to cancel in the sum.
__global__ void digest_kernel(int function, unsigned long long *digests) {
    unsigned long long sum = 0;
    for (uint32_t low = threadIdx.x; low < 1u << 20; low += blockDim.x) {
        uint32_t input = blockIdx.x << 20 | low;
        unsigned long long mixed = ((unsigned long long)input << 32 | mufu(function, input)) * 0x9e3779b97f4a7c15ull;
        sum += (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ull;
    }
    atomicAdd(&digests[blockIdx.x], sum);
}

template <class Launch> static int round_trip(void *host, size_t bytes, Launch launch) {
    void *device;
    cudaMalloc(&device, bytes);
    cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
    launch(device);
    cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost);
    cudaFree(device);
    return cudaGetLastError();
}

extern "C" int evaluate(int function, uint32_t *values, uint32_t count) {
    return round_trip(values, count * sizeof *values, [=](void *device) {
        evaluate_kernel<<<(count + 255) / 256, 256>>>(function, (uint32_t *)device, count);
    });
}

extern "C" int digest(int function, unsigned long long *digests) {
    return round_trip(digests, 4096 * sizeof *digests, [=](void *device) {
        digest_kernel<<<4096, 256>>>(function, (unsigned long long *)device);
    });
}
