// L2 and DRAM under load, and with the shapes of access that kernels have. A kernel's template arguments are its
// setting.
constexpr size_t MIB = 1 << 18;

__device__ unsigned id() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned threads() { return gridDim.x * blockDim.x; }
__device__ unsigned mixed(unsigned v) {
    v *= 2654435761u;
    v ^= v >> 15;
    return v * 2246822519u >> 4;
}

enum Use { READ, COPY, UPDATE, WRITE, SWAP };

// Each of an SM's WARPS loads LINES new lines, waits for them all and does so again. With a known number of lines in
// flight, the time for a round is the latency under that load.
template <int USE, int WARPS, int LINES>
__global__ void loaded(unsigned *data, int rounds) {
    unsigned zero = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        unsigned *at = data + zero + (round * threads() + id() / 32 * 32) * LINES + id() % 32;
        unsigned values[LINES];
        for (int line = 0; line < LINES; line++) values[line] = __ldcg(at + 32 * line);
        for (int line = 0; line < LINES; line++) zero |= values[line];
        for (int line = 0; line < LINES && USE != READ; line++) at[32 * line + (USE == COPY ? 200 * MIB : 0)] = zero;
    }
    if (zero) *data = zero;
}

template <int USE, int WARPS, int LINES>
void load(unsigned *data) {
    loaded<USE, WARPS, LINES><<<4 * SMS, 8 * WARPS>>>(data, WARPS * LINES < 64 ? 256 : 16384 / (WARPS * LINES));
}

template <int USE>
void sweep_loads(unsigned *data) {
    load<USE, 8, 1>(data);
    load<USE, 32, 1>(data);
    load<USE, 48, 1>(data);
    load<USE, 64, 1>(data);
    load<USE, 48, 2>(data);
    load<USE, 64, 2>(data);
    load<USE, 64, 4>(data);
    load<USE, 8, 4>(data);
    load<USE, 16, 4>(data);
    load<USE, 4, 16>(data);
}

// Blocks of 256 threads cover 32 MiB in tiles WIDTH words wide, where a row has PITCH words.
template <int USE, int WIDTH, int PITCH>
__global__ void tiles(unsigned *data, unsigned *other) {
    const unsigned at = (blockIdx.y * blockDim.y + threadIdx.y) * PITCH + blockIdx.x * WIDTH + threadIdx.x;
    if (USE == READ && data[at]) *data = 1;
    if (USE == COPY) other[at] = data[at];
    if (USE == UPDATE) data[at] *= 3;
    if (USE == WRITE) data[at] = 0;
}

template <int USE, int WIDTH, int PITCH>
void tile(unsigned *data) {
    const dim3 block(WIDTH, 256 / WIDTH);
    tiles<USE, WIDTH, PITCH><<<dim3(PITCH / WIDTH, 32 * MIB / PITCH / block.y), block>>>(data, data + 200 * MIB);
}

template <int USE>
void sweep_tiles(unsigned *data) {
    tile<USE, 8, 8192>(data);
    tile<USE, 16, 8192>(data);
    tile<USE, 32, 8192>(data);
    tile<USE, 256, 8192>(data);
}

// Two arrays of 128 MiB, GAP_KIB apart, in blocks of 16 x 4 x 4 doubles or, if FLAT, of 256 in a row.
template <int USE, int FLAT, int GAP_KIB>
__global__ void volumes(double *data) {
    const unsigned x = blockIdx.x * 16 + threadIdx.x;
    const unsigned y = blockIdx.y * 4 + threadIdx.y;
    const unsigned z = blockIdx.z * 4 + threadIdx.z;
    double *first = data + (FLAT ? id() : z << 16 | y << 8 | x);
    double *second = first + (1 << 24) + GAP_KIB * 128;
    const double value = *first;
    if (USE == READ && value + *second) *data = 1;
    if (USE == UPDATE) *first = value + *second;
    if (USE == SWAP) *first = *(volatile double *)second;
    if (USE == SWAP || USE == COPY) *second = value;
}

template <int USE, int FLAT, int GAP_KIB>
void volume(unsigned *data) {
    volumes<USE, FLAT, GAP_KIB><<<FLAT ? 65536 : dim3(16, 64, 64), FLAT ? 256 : dim3(16, 4, 4)>>>((double *)data);
}

// Groups of WORDS lanes go to random places within SIZE_MIB.
template <int USE, int WORDS, int SIZE_MIB>
__global__ void scattered(unsigned *data) {
    unsigned sum = 0;
#pragma unroll 4
    for (int step = 0; step < (WORDS > 4 ? WORDS : 8); step++) {
        const unsigned n = id() + step * threads();
        unsigned *at = data + mixed(n / WORDS) % (SIZE_MIB * MIB / WORDS) * WORDS + n % WORDS;
        if (USE == READ) sum += __ldcg(at);
        if (USE == WRITE) *at = 0;
        if (USE == UPDATE) atomicOr(at, 0);
    }
    if (sum) *data = sum;
}

template <int USE>
void sweep_scatters(unsigned *data) {
    scattered<USE, 1, 16><<<8 * SMS, 256>>>(data);
    scattered<USE, 1, 64><<<8 * SMS, 256>>>(data);
    scattered<USE, 1, 1024><<<8 * SMS, 256>>>(data);
    scattered<USE, 8, 1024><<<8 * SMS, 256>>>(data);
    scattered<USE, 16, 1024><<<8 * SMS, 256>>>(data);
    scattered<USE, 32, 1024><<<8 * SMS, 256>>>(data);
}

// Goes eight times over SIZE_MIB. With SHIFT, each pass gives a line to another SM.
template <int USE, int SIZE_MIB, int SHIFT>
__global__ void passes(uint4 *data) {
    unsigned sum = 0;
    const unsigned count = SIZE_MIB * MIB / 4;
    for (int pass = 0; pass < 8; pass++) {
#pragma unroll 4
        for (unsigned at = (id() + SHIFT * pass * 9472) % threads(); at < count; at += threads()) {
            if (USE == READ) sum += __ldcg(data + at).x;
            if (USE == WRITE) data[at] = {};
        }
    }
    if (sum) data->x = sum;
}

template <int USE, int SHIFT, int... SIZES_MIB>
void sweep_passes(unsigned *data) {
    (passes<USE, SIZES_MIB, SHIFT><<<8 * SMS, 256>>>((uint4 *)data), ...);
}

// All warps read the same LINES, which lie STRIDE lines apart, 64 times in all.
template <int LINES, int STRIDE, int WORDS>
__global__ void hot_lines(unsigned *data) {
    unsigned sum = 0;
#pragma unroll 8
    for (int step = 0; step < 64; step++) {
        sum += *(volatile unsigned *)(data + (step + id() / 32) % LINES * STRIDE * 32 + id() % WORDS);
    }
    if (sum) *data = sum;
}

// One warp makes 4096 dependent loads of one line in each of PAGES pages of 2 MiB.
template <int PAGES>
__global__ void pages_latency(unsigned *data) {
    unsigned zero = 0;
#pragma unroll 1
    for (unsigned step = 0; step < 4096; step++) {
        const unsigned page = step % PAGES;
        zero = __ldcg(data + zero + page * 2 * MIB + page % 509 * 32);
    }
    if (zero) *data = zero;
}

// Each group of LANES reads from another of PAGES pages, of which L2 holds all that is read.
template <int PAGES, int LANES>
__global__ void pages_rate(unsigned *data) {
    unsigned sum = 0;
#pragma unroll 4
    for (unsigned step = 0; step < 4 * LANES; step++) {
        const unsigned random = mixed(id() / LANES + step * threads());
        const unsigned page = random % PAGES;
        sum +=
            __ldcg(data + page * 2 * MIB + (random / PAGES % (16384 / PAGES) + page * 37) % 16384 * 32 + id() % LANES);
    }
    if (sum) *data = sum;
}

// The lines of `pages_rate`, with the pages PITCH words apart: it tells translation from the choice of lines.
template <int PAGES, int PITCH>
__global__ void spread_lines(unsigned *data) {
    unsigned sum = 0;
#pragma unroll 4
    for (unsigned step = 0; step < (gridDim.x == 1 ? 256 : 16); step++) {
        const unsigned random = mixed(id() + step * threads());
        const unsigned page = random % PAGES;
        sum += __ldcg(data + page * PITCH + (random / PAGES % 32 + page * 37) % 2048 * 32);
    }
    if (sum) *data = sum;
}

template <int... PAGES>
void sweep_pages(unsigned *data) {
    (pages_latency<PAGES><<<1, 32>>>(data), ...);
    (pages_rate<PAGES, 1><<<8 * SMS, 256>>>(data), ...);
    (pages_rate<PAGES, 32><<<8 * SMS, 256>>>(data), ...);
}

// Each lane stores a T, STRIDE bytes from its neighbour's, 256 times in each of BLOCKS blocks of 1024 threads.
template <class T, int STRIDE, int BLOCKS>
__global__ void stores(char *data) {
#pragma unroll 8
    for (unsigned step = 0; step < 256; step++) {
        *(T *)(data + (id() + step * threads()) * STRIDE % (BLOCKS == 1 ? 1 << 20 : 8 << 20)) = step;
    }
}

template <int BLOCKS>
void sweep_stores(unsigned *data) {
    stores<char, 1, BLOCKS><<<BLOCKS, 1024>>>((char *)data);
    stores<char, 3, BLOCKS><<<BLOCKS, 1024>>>((char *)data);
    stores<int, 4, BLOCKS><<<BLOCKS, 1024>>>((char *)data);
    stores<int, 16, BLOCKS><<<BLOCKS, 1024>>>((char *)data);
    stores<int, 64, BLOCKS><<<BLOCKS, 1024>>>((char *)data);
    stores<int, 96, BLOCKS><<<BLOCKS, 1024>>>((char *)data);
}

// Each of a block's 256 lanes walks along its own row of ROW words, and stores RUN words at a time.
template <int BLOCKS, int ROW, int RUN>
__global__ void row_stores(unsigned *data) {
    unsigned *row = data + id() * ROW;
#pragma unroll 1
    for (int step = 0; step < 1024; step += RUN) {
        for (int word = 0; word < RUN; word++) asm volatile("st.global.u32 [%0], 0;" ::"l"(row + step % 64 + word));
    }
}

// One word of each sector of SIZE_MIB is written, in each of 8 passes.
template <int SIZE_MIB>
__global__ void partial_passes(unsigned *data) {
    for (int pass = 0; pass < 8; pass++) {
        for (unsigned at = 8 * id(); at < SIZE_MIB * MIB; at += 8 * threads()) data[at] = pass;
    }
}

// Blocks of 16 x 16 copy 64 MiB whose rows start SKEW words into a line.
template <int USE, int SKEW>
__global__ void skewed_tiles(unsigned *data, unsigned *other) {
    const unsigned at = (blockIdx.y * 16 + threadIdx.y) * 1024 + blockIdx.x * 16 + threadIdx.x + SKEW;
    if (USE == COPY) other[at] = data[at];
    if (USE == UPDATE) data[at] *= 3;
    if (USE == WRITE) data[at] = 0;
}

// One warp stores a word or a sector, and loads the next word past L1, 256 times in new lines.
template <int WORDS>
__global__ void load_after_store(unsigned *data) {
    unsigned zero = 0;
#pragma unroll 1
    for (int step = 0; step < 256; step++) {
        unsigned *at = data + zero + step * 544;
        if (threadIdx.x < WORDS) at[threadIdx.x] = 0;
        zero = __ldcg(at + 1);
    }
    if (zero) *data = zero;
}

int main() {
    unsigned *data;
    cudaMalloc(&data, 4 * 1024 * MIB);
    cudaMemset(data, 0, 4 * 1024 * MIB);
    sweep_loads<READ>(data);
    sweep_loads<COPY>(data);
    sweep_loads<UPDATE>(data);
    sweep_tiles<READ>(data);
    sweep_tiles<COPY>(data);
    sweep_tiles<UPDATE>(data);
    sweep_tiles<WRITE>(data);
    volume<READ, 0, 0>(data);
    volume<COPY, 0, 0>(data);
    volume<UPDATE, 0, 0>(data);
    volume<SWAP, 0, 0>(data);
    volume<SWAP, 0, 2100>(data);
    volume<SWAP, 1, 0>(data);
    sweep_scatters<READ>(data);
    sweep_scatters<WRITE>(data);
    sweep_scatters<UPDATE>(data);
    sweep_passes<READ, 1, 16, 20, 24, 28, 32, 40, 48, 64>(data);
    sweep_passes<READ, 0, 24, 32, 40, 64>(data);
    sweep_passes<WRITE, 1, 16, 24, 32, 40, 64>(data);
    hot_lines<1, 1, 32><<<8 * SMS, 256>>>(data);
    hot_lines<1, 1, 1><<<8 * SMS, 256>>>(data);
    hot_lines<4, 1, 32><<<8 * SMS, 256>>>(data);
    hot_lines<32, 1, 32><<<8 * SMS, 256>>>(data);
    hot_lines<32, 256, 32><<<8 * SMS, 256>>>(data);
    sweep_pages<4, 16, 32, 64, 256, 512>(data);
    sweep_stores<1>(data);
    sweep_stores<SMS>(data);
    row_stores<1, 200, 1><<<1, 256>>>(data);
    row_stores<1, 200, 2><<<1, 256>>>(data);
    row_stores<1, 200, 4><<<1, 256>>>(data);
    row_stores<1, 200, 8><<<1, 256>>>(data);
    row_stores<1, 256, 4><<<1, 256>>>(data);
    row_stores<SMS, 200, 4><<<SMS, 256>>>(data);
    partial_passes<4><<<8 * SMS, 256>>>(data);
    partial_passes<8><<<8 * SMS, 256>>>(data);
    partial_passes<12><<<8 * SMS, 256>>>(data);
    partial_passes<16><<<8 * SMS, 256>>>(data);
    const dim3 tiles(64, 1024), tile(16, 16);
    skewed_tiles<COPY, 0><<<tiles, tile>>>(data, data + 200 * MIB);
    skewed_tiles<COPY, 4><<<tiles, tile>>>(data, data + 200 * MIB);
    skewed_tiles<COPY, 8><<<tiles, tile>>>(data, data + 200 * MIB);
    skewed_tiles<UPDATE, 0><<<tiles, tile>>>(data, data);
    skewed_tiles<UPDATE, 4><<<tiles, tile>>>(data, data);
    skewed_tiles<WRITE, 4><<<tiles, tile>>>(data, data);
    load_after_store<1><<<1, 32>>>(data);
    load_after_store<8><<<1, 32>>>(data);
    spread_lines<512, 2 * MIB><<<8 * SMS, 256>>>(data);
    spread_lines<512, MIB / 4><<<8 * SMS, 256>>>(data);
    spread_lines<512, 2 * MIB><<<1, 1024>>>(data);
    return cudaDeviceSynchronize();
}
