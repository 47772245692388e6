// Races of bulk copies, `wgmma` and clusters, beside their correct forms. It needs -arch=sm_90a.
#include <cooperative_groups.h>

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define PROXY_FENCE PTX("fence.proxy.async.shared::cta;")
#define STORE_TILE \
    if (threadIdx.x == 0) PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512; cp.async.bulk.commit_group;", "l"(out), "r"(address(tile)))
#define AWAIT_STORE \
    if (threadIdx.x == 0) PTX("cp.async.bulk.wait_group.read 0;")
#define FILL_TILE                          \
    __shared__ alignas(128) int tile[1024]; \
    for (int i = threadIdx.x; i < 1024; i += 128) ((volatile int *)tile)[i] = 0
#define OVERWRITE ((volatile int *)tile)[threadIdx.x] = 1
// Both factors are the tile, with 128 bytes between its core matrices.
#define MULTIPLY                                                                                                             \
    float sums[4] = {};                                                                                                      \
    const unsigned long long matrix = address(tile) >> 4 | 8 << 16 | 8ull << 32;                                             \
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;" \
                 "wgmma.commit_group.sync.aligned;"                                                                          \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "l"(matrix) : "memory")
#define AWAIT_PRODUCT                                                                                                         \
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])::"memory"); \
    out[threadIdx.x] = sums[0] + sums[1] + sums[2] + sums[3]

__device__ unsigned address(void *shared) { return __cvta_generic_to_shared(shared); }

__global__ void store_without_fence(int *out) {
    FILL_TILE;  // expect: shared-race
    __syncthreads();
    STORE_TILE;  // expect: shared-race
    AWAIT_STORE;
}

__global__ void product_without_fence(int *out) {
    FILL_TILE;  // expect: shared-race
    __syncthreads();
    MULTIPLY; AWAIT_PRODUCT;  // expect: shared-race
}

__global__ void write_under_store(int *out) {
    FILL_TILE;
    PROXY_FENCE;
    __syncthreads();
    STORE_TILE;  // expect: shared-race
    __syncthreads();
    OVERWRITE;  // expect: shared-race
    __syncthreads();
    AWAIT_STORE;
}

__global__ void no_barrier_after_the_wait(int *out) {
    FILL_TILE;
    PROXY_FENCE;
    __syncthreads();
    STORE_TILE;  // expect: shared-race
    __syncthreads();
    AWAIT_STORE;
    if (threadIdx.x >= 32) OVERWRITE;  // expect: shared-race
}

__global__ void write_under_product(int *out) {
    FILL_TILE;
    PROXY_FENCE;
    __syncthreads();
    MULTIPLY;  // expect: shared-race
    __syncthreads();
    OVERWRITE;  // expect: shared-race
    AWAIT_PRODUCT;
}

// The other warpgroup may not have come to its wait yet.
__global__ void write_under_others_product(int *out) {
    __shared__ alignas(128) int tile[1024];
    for (int i = threadIdx.x; i < 1024; i += 256) ((volatile int *)tile)[i] = 0;
    PROXY_FENCE;
    __syncthreads();
    MULTIPLY;  // expect: shared-race
    __syncthreads();
    AWAIT_PRODUCT;
    for (int i = 0; i < 20000; i++) __nanosleep(1);
    if (threadIdx.x >= 128) ((volatile int *)tile)[threadIdx.x - 128] = 1;  // expect: shared-race
}

__global__ void correct_store_and_product(int *out) {
    FILL_TILE;
    __syncthreads();
    PROXY_FENCE;
    STORE_TILE;
    if (threadIdx.x == 0) PTX("cp.async.bulk.wait_group 0;");
    __syncthreads();
    MULTIPLY;
    AWAIT_PRODUCT;
    __syncthreads();
    OVERWRITE;
}

#define IN_PAIRS __global__ __cluster_dims__(2)
#define OWN_AND_THEIRS                                     \
    __shared__ alignas(8) int own[128];                    \
    const auto cluster = cooperative_groups::this_cluster(); \
    int *theirs = cluster.map_shared_rank(own, cluster.block_rank() ^ 1)

IN_PAIRS void reads_peer_too_soon(int *out) {
    OWN_AND_THEIRS;
    own[threadIdx.x] = 0;
    cluster.sync();
    own[threadIdx.x] = 1;  // expect: shared-race
    __syncthreads();
    out[blockIdx.x * 128 + threadIdx.x] = theirs[threadIdx.x];  // expect: shared-race
    cluster.sync();
}

IN_PAIRS void reads_own_too_soon(int *out) {
    OWN_AND_THEIRS;
    own[threadIdx.x] = 0;
    cluster.sync();
    theirs[threadIdx.x] = 1;  // expect: shared-race
    __syncthreads();
    out[blockIdx.x * 128 + threadIdx.x] = own[127 - threadIdx.x];  // expect: shared-race
    cluster.sync();
}

// On an H100 this loses updates: see conformance/probes/peer_atomics.cu.
IN_PAIRS void wide_maximum_in_peer(int *) {
    OWN_AND_THEIRS;
    own[threadIdx.x] = 0;
    cluster.sync();
    atomicMax((unsigned long long *)theirs, threadIdx.x + 1);  // expect: shared-race
    cluster.sync();
}

IN_PAIRS void correct_flag_in_peer(int *out) {
    OWN_AND_THEIRS;
    own[threadIdx.x] = 0;
    cluster.sync();
    atomicAdd(own + 2, 1);
    atomicAdd(theirs + 2, 1);
    if (threadIdx.x == 0) {
        theirs[1] = 7;
        __threadfence();
        atomicExch(theirs, 1);
        while (!atomicAdd(own, 0)) {}
        __threadfence();
        out[blockIdx.x] = own[1];
    }
    cluster.sync();
}

int main() {
    int *out;
    cudaMalloc(&out, 4 * 128 * sizeof *out);
    for (auto kernel : {store_without_fence, product_without_fence, write_under_store, no_barrier_after_the_wait, write_under_product,
                        correct_store_and_product}) {
        kernel<<<1, 128>>>(out);
    }
    write_under_others_product<<<1, 256>>>(out);
    for (auto kernel : {reads_peer_too_soon, reads_own_too_soon, wide_maximum_in_peer, correct_flag_in_peer}) kernel<<<4, 128>>>(out);
    cudaFree(out);
}
