// Code that outgrows the instruction caches. A kernel's template arguments are its setting.

// A loop of KIB of instructions that could issue every cycle. Warps start STAGGER cycles after one another.
template <int KIB, int ROUNDS, int BLOCKS, int WARPS, int STAGGER>
__global__ void long_code(unsigned *out, int rounds) {
    const long long start = clock64() + STAGGER * (threadIdx.x / 32);
    while (STAGGER && clock64() < start) __nanosleep(200);
    float v[4] = {float(threadIdx.x), 1, 2, 3};
    for (int chain = 1; chain < 4; chain++) v[chain] += v[0];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < 64 * KIB; step++) v[step % 4] = fmaf(v[step % 4], v[step % 4], 0.5f);
    }
    if (v[0] + v[1] + v[2] + v[3] == 7) *out = 1;
}

template <int KIB, int ROUNDS, int BLOCKS, int WARPS, int STAGGER>
void run(unsigned *out) {
    long_code<KIB, ROUNDS, BLOCKS, WARPS, STAGGER><<<BLOCKS, 32 * WARPS>>>(out, ROUNDS);
}

int main() {
    unsigned *out;
    cudaMalloc(&out, 4);
    run<24, 1, 1, 1, 0>(out);
    run<96, 1, 1, 1, 0>(out);
    run<96, 1, SMS, 1, 0>(out);
    run<160, 1, 1, 1, 0>(out);
    run<256, 1, 1, 1, 0>(out);
    run<256, 1, SMS, 1, 0>(out);
    run<256, 4, 1, 1, 0>(out);
    run<256, 4, SMS, 16, 0>(out);
    run<96, 4, 1, 16, 1000>(out);
    run<96, 4, SMS, 16, 1000>(out);
    run<256, 4, 1, 16, 6000>(out);
    run<256, 4, SMS, 16, 6000>(out);
    return cudaDeviceSynchronize();
}
