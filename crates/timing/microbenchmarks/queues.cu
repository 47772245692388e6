// How many misses an SM keeps in flight, and how L2 behaves under load. A kernel's template arguments are its setting.
constexpr size_t MIB = 1 << 18;

__device__ unsigned id() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned threads() { return gridDim.x * blockDim.x; }
__device__ unsigned mixed(unsigned v) {
    v *= 2654435761u;
    v ^= v >> 15;
    return v * 2246822519u >> 4;
}

// One SM's 32 warps make 256 loads each, 16 at a time. Each group of LANES reads a new line, and REPEATS times in all.
template <int LANES, int REPEATS, int THROUGH_L1>
__global__ void in_flight(unsigned *data) {
    unsigned sum = 0;
#pragma unroll 16
    for (int step = 0; step < 256; step++) {
        const unsigned *at = data + (id() + step / REPEATS * 1024) / LANES * 32 + id() % LANES + step % REPEATS;
        sum += THROUGH_L1 ? __ldca(at) : __ldcg(at);
    }
    if (sum) *data = sum;
}

// Each of an SM's WARPS makes 256 loads one after another from 4 MiB, each group of LANES from a random line.
template <int WARPS, int LANES>
__global__ void l2_loaded(unsigned *data) {
    unsigned zero = 0;
#pragma unroll 1
    for (int step = 0; step < 256; step++) {
        zero = __ldcg(data + zero + mixed(id() / LANES + step * threads()) % (MIB / 8) * 32 + id() % LANES);
    }
    if (zero) *data = zero;
}

// For each line that a warp reads from DRAM, and with WRITES writes there, it reads HITS random sectors of 4 MiB.
template <int HITS, int READS, int WRITES>
__global__ void hits_and_misses(unsigned *data) {
    unsigned sum = 0;
#pragma unroll 4
    for (int step = 0; step < 64; step++) {
        const unsigned n = id() + step * threads();
        if (READS) sum += __ldcg(data + 4 * MIB + n);
        if (WRITES) __stcg(data + 128 * MIB + n, 0);
        if (HITS) sum += __ldcg(data + mixed(n / 32 * 32 + n % (HITS ? HITS : 1)) % MIB * 4);
    }
    if (sum) *data = sum;
}

template <int READS, int WRITES>
void sweep_hits(unsigned *data) {
    hits_and_misses<4, READS, WRITES><<<8 * SMS, 256>>>(data);
    hits_and_misses<8, READS, WRITES><<<8 * SMS, 256>>>(data);
    hits_and_misses<16, READS, WRITES><<<8 * SMS, 256>>>(data);
}

// Each warp reads 64 new pieces of WORDS, which SHARERS blocks all read.
template <int SHARERS, int WORDS>
__global__ void shared_misses(unsigned *data) {
    unsigned sum = 0;
    const unsigned thread = blockIdx.x / SHARERS * blockDim.x + threadIdx.x;
#pragma unroll 8
    for (int step = 0; step < 64; step++) {
        const unsigned n = thread + step * threads() / SHARERS;
        sum += __ldcg(data + n / WORDS * WORDS * (WORDS < 32 ? 16 / WORDS * 2 : 1) + n % WORDS);
    }
    if (sum) *data = sum;
}

int main() {
    unsigned *data;
    cudaMalloc(&data, 4 * 512 * MIB);
    cudaMemset(data, 0, 4 * 512 * MIB);
    in_flight<1, 1, 0><<<1, 1024>>>(data);
    in_flight<1, 1, 1><<<1, 1024>>>(data);
    in_flight<1, 8, 1><<<1, 1024>>>(data);
    in_flight<4, 1, 1><<<1, 1024>>>(data);
    in_flight<4, 4, 1><<<1, 1024>>>(data);
    in_flight<16, 1, 1><<<1, 1024>>>(data);
    in_flight<32, 1, 1><<<1, 1024>>>(data);
    in_flight<32, 1, 0><<<1, 1024>>>(data);
    l2_loaded<8, 32><<<4 * SMS, 64>>>(data);
    l2_loaded<32, 32><<<4 * SMS, 256>>>(data);
    l2_loaded<64, 32><<<4 * SMS, 512>>>(data);
    l2_loaded<8, 8><<<4 * SMS, 64>>>(data);
    l2_loaded<16, 8><<<4 * SMS, 128>>>(data);
    l2_loaded<32, 8><<<4 * SMS, 256>>>(data);
    l2_loaded<64, 8><<<4 * SMS, 512>>>(data);
    l2_loaded<64, 16><<<4 * SMS, 512>>>(data);
    sweep_hits<0, 0>(data);
    sweep_hits<1, 0>(data);
    sweep_hits<0, 1>(data);
    sweep_hits<1, 1>(data);
    shared_misses<2, 32><<<8 * SMS, 256>>>(data);
    shared_misses<4, 32><<<8 * SMS, 256>>>(data);
    shared_misses<8, 32><<<8 * SMS, 256>>>(data);
    shared_misses<4, 8><<<8 * SMS, 256>>>(data);
    shared_misses<8, 8><<<8 * SMS, 256>>>(data);
    return cudaDeviceSynchronize();
}
