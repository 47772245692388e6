// Cooperative groups: each kind of group, with each collective that it has.
#include "sweep.h"

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>

namespace cg = cooperative_groups;
using BlockTotal = cuda::atomic_ref<int, cuda::thread_scope_block>;
using DeviceTotal = cuda::atomic_ref<int, cuda::thread_scope_device>;

struct Triple {
    int a, b, c;
};

// Before sm_80, tiles wider than a warp need the caller's memory.
__device__ cg::thread_block block_with_room() {
    __shared__ cg::block_tile_memory<THREADS> room;
    return cg::this_thread_block(room);
}

template <class Group> __device__ unsigned votes(const Group &group, int x) {
    return Digest() << group.thread_rank() << group.num_threads() << group.meta_group_rank() << group.meta_group_size()
                    << group.any(x < 20) << group.all(x > 20) << group.shfl(x, group.num_threads() - 1);
}

template <class Group> __device__ unsigned exchanges(const Group &group, int x) {
    int all_same;
    const Triple far = group.shfl(Triple{x, x + 1, x * x}, 0);
    return Digest() << group.shfl_up(x, 1) << group.shfl_down(x, 1) << group.shfl(x * 1e3, 0) << far.a << far.c << group.ballot(x & 1)
                    << group.match_any(x & 3) << group.match_all(x / 2048, all_same) << all_same;
}

template <class Group> __device__ unsigned reductions(const Group &group, int x) {
    return Digest() << cg::reduce(group, x, cg::plus<int>()) << cg::reduce(group, x, cg::less<int>()) << cg::reduce(group, x, cg::greater<int>())
                    << cg::reduce(group, x, cg::bit_and<int>()) << cg::reduce(group, x, cg::bit_or<int>()) << cg::reduce(group, x, cg::bit_xor<int>())
                    << cg::reduce(group, double(x), cg::plus<double>()) << cg::reduce(group, float(x), [](float a, float b) { return a + b; });
}

template <class Group> __device__ unsigned scans(const Group &group, int x) {
    return Digest() << cg::inclusive_scan(group, x) << cg::exclusive_scan(group, x) << cg::inclusive_scan(group, x, cg::greater<int>())
                    << cg::exclusive_scan(group, (long long)x);
}

// `own` is three words that no other group uses.
template <class Group> __device__ unsigned updates(const Group &group, int x, int *own) {
    cg::reduce_update_async(group, DeviceTotal(own[0]), x, cg::plus<int>());
    cg::reduce_store_async(group, own + 1, x, cg::greater<int>());
    group.sync();
    const int inclusive = cg::inclusive_scan_update(group, BlockTotal(own[2]), x);
    group.sync();
    const int exclusive = cg::exclusive_scan_update(group, BlockTotal(own[2]), x);
    cg::invoke_one(group, [&] { atomicAdd(own, 1); });
    return Digest() << inclusive << exclusive << cg::invoke_one_broadcast(group, [&] { return group.num_threads() + 5; });
}

template <int SIZE> __device__ unsigned through_shared(int t, int x) {
    __shared__ int words[THREADS];
    const auto tile = cg::tiled_partition<SIZE>(block_with_room());
    for (int round = 0; round < 3; round++) {
        words[t] = x + round;
        tile.sync();
        x = words[t ^ (SIZE - 1)];
        cg::sync(tile);
    }
    return x;
}

#define TILE(size) cg::tiled_partition<size>(block_with_room())
#define TILE_CASES(size)                                                                         \
    CASE(tile_##size##_votes) { return votes(TILE(size), x); }                                   \
    CASE(tile_##size##_sync) { return through_shared<size>(t, x); }                              \
    CASE(tile_##size##_reduce) { return reductions(TILE(size), x); }                             \
    CASE(tile_##size##_scan) { return scans(TILE(size), x); }                                    \
    CASE(tile_##size##_update) { return updates(TILE(size), x, scratch + t / size * 3); }
TILE_CASES(4)
TILE_CASES(32)
TILE_CASES(64)
TILE_CASES(128)

CASE(tile_8_exchanges) { return Digest() << exchanges(TILE(8), x) << TILE(8).shfl_xor(x, 5); }
CASE(tile_32_exchanges) { return Digest() << exchanges(TILE(32), x) << TILE(32).shfl_xor(x, 17); }
CASE(single_thread) { return Digest() << votes(TILE(1), x) << cg::this_thread().num_threads(); }

CASE(nested_tiles) {
    const auto whole = TILE(128);
    const auto half = cg::tiled_partition<64>(whole);
    const auto small = cg::tiled_partition<16>(half);
    return Digest() << cg::reduce(small, x, cg::plus<int>()) << cg::reduce(half, x, cg::plus<int>()) << cg::reduce(whole, x, cg::plus<int>())
                    << small.meta_group_rank();
}

CASE(one_wide_tile_alone) {
    const auto tile = TILE(64);
    return tile.meta_group_rank() == 1 ? scans(tile, x) : 0;
}

CASE(dynamic_tiles) {
    __shared__ int words[THREADS];
    const cg::thread_group tile = cg::tiled_partition(cg::this_thread_block(), 16);
    const cg::thread_group quarter = cg::tiled_partition(tile, 4);
    words[t] = x;
    tile.sync();
    return Digest() << words[t ^ 15] << tile.thread_rank() << quarter.thread_rank() << quarter.size();
}

// Which lanes `coalesced_threads` finds together is up to the GPU, so only its total is used.
CASE(coalesced_total) {
    if (x % 3 == 0) {
        const cg::coalesced_group active = cg::coalesced_threads();
        const int total = cg::reduce(active, x, cg::plus<int>());
        if (active.thread_rank() == 0) atomicAdd(scratch, total);
    }
    return 0;
}

#define LABELED cg::labeled_partition(TILE(32), x % 3)
CASE(labeled_votes) { return votes(LABELED, x); }
CASE(labeled_exchanges) { return exchanges(LABELED, x); }
CASE(labeled_reduce) { return reductions(LABELED, x); }
CASE(labeled_scan) { return scans(LABELED, x); }
CASE(labeled_update) { return updates(LABELED, x, scratch + (t / 32 * 3 + x % 3) * 3); }

CASE(binary_partitions) {
    const cg::coalesced_group side = cg::binary_partition(TILE(32), x & 1);
    const cg::coalesced_group quarter = cg::binary_partition(side, x & 2);
    return Digest() << scans(quarter, x) << cg::tiled_partition(side, 4).thread_rank();
}

CASE(block_queries_and_split_barrier) {
    __shared__ int words[THREADS];
    const cg::thread_block block = cg::this_thread_block();
    words[t] = x;
    auto token = block.barrier_arrive();
    block.barrier_wait(std::move(token));
    cg::invoke_one(block, [&] { scratch[0] = 9; });
    return Digest() << words[THREADS - 1 - t] << block.thread_rank() << block.group_index().x << block.thread_index().x << block.dim_threads().x;
}

CASE(block_memcpy_async) {
    __shared__ alignas(16) int stages[2][THREADS];
    const cg::thread_block block = cg::this_thread_block();
    cg::memcpy_async(block, stages[0], in, sizeof stages[0]);
    cg::memcpy_async(block, stages[1], size_t(THREADS), in + THREADS + 1, size_t(THREADS));
    cg::wait_prior<1>(block);
    const int first = stages[0][t ^ 77];
    cg::wait(block);
    return Digest() << first << stages[1][t ^ 33];
}

CASE(tile_memcpy_async) {
    __shared__ alignas(16) char bytes[4][100];
    const auto tile = TILE(32);
    cg::memcpy_async(tile, bytes[t / 32], (const char *)in + t / 32 * 7, 99);
    cg::wait(tile);
    return bytes[t / 32][t % 32 * 3];
}

CASE_LAUNCHED(grid_barriers, COOPERATIVE) {
    const cg::grid_group grid = cg::this_grid();
    int *other = scratch + (blockIdx.x ? -WORDS / BLOCKS : WORDS / BLOCKS);
    scratch[t] = x;
    grid.sync();
    scratch[THREADS + t] = other[t ^ 99] + 1;
    auto token = grid.barrier_arrive();
    grid.barrier_wait(std::move(token));
    cg::invoke_one(grid, [&] { scratch[500] = 3; });
    return Digest() << other[THREADS + t] << grid.is_valid() << grid.thread_rank() << grid.block_rank() << grid.num_blocks() << grid.num_threads();
}

#if ARCHITECTURE >= 900
CASE_LAUNCHED(cluster_memory, CLUSTERED) {
    __shared__ int words[THREADS], total;
    const cg::cluster_group cluster = cg::this_cluster();
    const unsigned other = cluster.block_rank() ^ 1;
    words[t] = x;
    if (t == 0) total = 0;
    cluster.sync();
    const int theirs = cluster.map_shared_rank(words, other)[t ^ 70];
    atomicAdd(cluster.map_shared_rank(&total, 0), x);
    auto token = cluster.barrier_arrive();
    cluster.barrier_wait(std::move(token));
    cluster.map_shared_rank(words, other)[t] = theirs + 1;
    cluster.sync();
    return Digest() << words[t ^ 3] << total << cluster.thread_rank() << cluster.num_blocks() << cluster.dim_blocks().x
                    << cluster.query_shared_rank(cluster.map_shared_rank(words, other)) << cg::this_grid().cluster_rank();
}

// Shared memory lacks some of these atomics, in a block's own or in another's, and the code then falls back on a loop.
CASE_LAUNCHED(cluster_atomics, CLUSTERED) {
    __shared__ unsigned long long wide[2];
    __shared__ float single;
    __shared__ double twice;
    const cg::cluster_group cluster = cg::this_cluster();
    if (t == 0) wide[0] = wide[1] = single = twice = 0;
    cluster.sync();
    atomicAdd(cluster.map_shared_rank(wide, t % 2), x);
    atomicExch(cluster.map_shared_rank(wide + 1, t % 2), 5);
    atomicAdd(cluster.map_shared_rank(&single, t % 2), x);
    atomicAdd(cluster.map_shared_rank(&twice, t % 2), x);
    cluster.sync();
    return Digest() << wide << single << twice;
}

CASE_LAUNCHED(cluster_global_memory, CLUSTERED) {
    scratch[t] = x;
    cg::this_cluster().sync();
    return scratch[(blockIdx.x ? -WORDS / BLOCKS : WORDS / BLOCKS) + (t ^ 99)];
}
#endif
