// TMA and wgmma. A kernel's template arguments are its setting.
#include <cuda.h>

#include <cuda/ptx>

namespace ptx = cuda::ptx;
constexpr int STEPS = 64;
extern __shared__ __align__(1024) char ring[];

// One thread of each of BLOCKS blocks keeps DEPTH copies in flight, each of ROWS rows of ROW_BYTES. SHARERS blocks read
// the same tiles. With TILES below STEPS, a block comes back to its tiles, and so finds them in L2.
template <int BLOCKS, int DEPTH, int ROWS, int ROW_BYTES, int SHARERS, int TILES>
__global__ void tile_loads(const __grid_constant__ CUtensorMap map) {
    __shared__ uint64_t full[DEPTH];
    for (uint64_t &barrier : full) ptx::mbarrier_init(&barrier, 1);
    ptx::fence_proxy_async(ptx::space_shared);
#pragma unroll 1
    for (int step = 0; step < STEPS + DEPTH; step++) {
        const int slot = step % DEPTH;
        while (step >= DEPTH && !ptx::mbarrier_try_wait_parity(full + slot, (step / DEPTH - 1) & 1)) {
        }
        if (step >= STEPS) continue;
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full + slot,
                                       ROWS * ROW_BYTES);
        const int corner[] = {step % TILES * ROW_BYTES, int(blockIdx.x) / SHARERS * ROWS};
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, ring + slot * ROWS * ROW_BYTES, &map, corner,
                                  full + slot);
    }
}

template <int BLOCKS, int ROWS, int ROW_BYTES, int WAITS>
__global__ void tile_stores(const __grid_constant__ CUtensorMap map) {
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        const int corner[] = {step % 4 * ROW_BYTES, int(blockIdx.x) * ROWS};
        ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, corner, ring);
        ptx::cp_async_bulk_commit_group();
        if (WAITS) ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
    }
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

// Each of GROUPS warpgroups makes 256 products of 64 x 128 x 16, and waits after BATCH. A is in registers or shared.
template <int GROUPS, int BATCH, int A_IN_REGISTERS>
__global__ void products(unsigned zero, unsigned *out) {
    const uint64_t matrix = __cvta_generic_to_shared(ring) >> 4 & 0x3fff | 64ull << 32 | 1ull << 62;
    unsigned v[64];
    for (unsigned &word : v) word = zero;
#define V8(at)                                                                                                         \
    "+r"(v[at]), "+r"(v[at + 1]), "+r"(v[at + 2]), "+r"(v[at + 3]), "+r"(v[at + 4]), "+r"(v[at + 5]), "+r"(v[at + 6]), \
        "+r"(v[at + 7])
#define PRODUCT(operands)                                                                                             \
    asm volatile(                                                                                                     \
        "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
        "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,"        \
        "%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, " operands     \
        : V8(0), V8(8), V8(16), V8(24), V8(32), V8(40), V8(48), V8(56)                                                \
        : "l"(matrix), "r"(zero + 1))
#pragma unroll 1
    for (int step = 0; step < 256; step += BATCH) {
        asm volatile("wgmma.fence.sync.aligned;");
        for (int product = 0; product < BATCH; product++) {
            if (A_IN_REGISTERS) {
                PRODUCT("{%65,%65,%65,%65}, %64, 1, 1, 1, 0;");
            } else {
                PRODUCT("%64, %64, 1, 1, 1, 0, 0;");
            }
        }
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
    if (v[0] + v[63] == 12345 + zero) *out = 1;
}

CUtensorMap tiles_of(void *data, unsigned rows, unsigned row_bytes) {
    decltype(cuTensorMapEncodeTiled) *encode;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000, cudaEnableDefault);
    const cuuint64_t sizes[] = {8192, 128 * SMS};
    const cuuint32_t box[] = {row_bytes, rows};
    const cuuint32_t steps[] = {1, 1};
    CUtensorMap map;
    encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, data, sizes, sizes, box, steps, {}, {}, {}, {});
    return map;
}

template <int BLOCKS, int DEPTH, int ROWS, int ROW_BYTES, int SHARERS, int TILES>
void load(void *data) {
    const auto kernel = tile_loads<BLOCKS, DEPTH, ROWS, ROW_BYTES, SHARERS, TILES>;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 128 << 10);
    kernel<<<BLOCKS, 1, 128 << 10>>>(tiles_of(data, ROWS, ROW_BYTES));
}

template <int BLOCKS, int ROWS, int ROW_BYTES, int WAITS>
void store(void *data) {
    tile_stores<BLOCKS, ROWS, ROW_BYTES, WAITS><<<BLOCKS, 1, 32 << 10>>>(tiles_of(data, ROWS, ROW_BYTES));
}

int main() {
    unsigned *data;
    cudaMalloc(&data, 8192 * 128 * SMS);
    cudaMemset(data, 0, 8192 * 128 * SMS);
    load<1, 1, 1, 128, 1, 1>(data);
    load<1, 1, 128, 128, 1, 1>(data);
    load<1, 1, 128, 128, 1, 64>(data);
    load<1, 8, 1, 128, 1, 1>(data);
    load<1, 8, 128, 128, 1, 1>(data);
    load<1, 8, 128, 32, 1, 1>(data);
    load<1, 8, 128, 128, 1, 64>(data);
    load<SMS, 8, 128, 128, 1, 2>(data);
    load<SMS, 8, 128, 128, 12, 2>(data);
    load<SMS, 8, 128, 128, SMS, 2>(data);
    load<SMS, 8, 128, 128, 1, 64>(data);
    load<SMS, 4, 128, 128, 12, 64>(data);
    load<SMS, 1, 128, 128, 12, 64>(data);
    load<SMS, 1, 128, 128, 12, 2>(data);
    store<1, 1, 128, 1>(data);
    store<1, 128, 128, 0>(data);
    store<SMS, 128, 128, 0>(data);
    products<1, 1, 0><<<SMS, 128, 32 << 10>>>(0, data);
    products<1, 4, 0><<<SMS, 128, 32 << 10>>>(0, data);
    products<2, 4, 0><<<SMS, 256, 32 << 10>>>(0, data);
    products<1, 4, 1><<<SMS, 128, 32 << 10>>>(0, data);
    products<2, 4, 1><<<SMS, 256, 32 << 10>>>(0, data);
    return cudaDeviceSynchronize();
}
