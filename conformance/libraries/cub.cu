// CUB's block and warp layers, with each of their algorithms.
#include "sweep.h"

#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_run_length_decode.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_shuffle.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>

using namespace cub;
constexpr int ITEMS = 4;
using Items = int[ITEMS];

// The storage of a block's collective, or of one of `COUNT` warps'.
template <class Collective, int COUNT = 1> __device__ typename Collective::TempStorage &room(int index = 0) {
    __shared__ typename Collective::TempStorage all[COUNT];
    return all[index];
}

#define LOAD_ITEMS Items items = {in[t * ITEMS], in[t * ITEMS + 1], in[t * ITEMS + 2], x}

template <BlockReduceAlgorithm ALGORITHM> __device__ unsigned block_reduce(const int *in, int t, int x) {
    using Reduce = BlockReduce<int, THREADS, ALGORITHM>;
    using WideReduce = BlockReduce<double, THREADS, ALGORITHM>;
    LOAD_ITEMS;
    Digest digest;
    digest << Reduce(room<Reduce>()).Sum(items);
    __syncthreads();
    digest << Reduce(room<Reduce>()).Reduce(x, cuda::maximum<>(), 77) << WideReduce(room<WideReduce>()).Sum(double(x));
    return t == 0 ? digest.value : 0;
}

CASE(block_reduce_raking) { return block_reduce<BLOCK_REDUCE_RAKING>(in, t, x); }
CASE(block_reduce_commutative) { return block_reduce<BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(in, t, x); }
CASE(block_reduce_by_warps) { return block_reduce<BLOCK_REDUCE_WARP_REDUCTIONS>(in, t, x); }

template <BlockScanAlgorithm ALGORITHM> __device__ unsigned block_scan(const int *in, int t, int x) {
    using Scan = BlockScan<int, THREADS, ALGORITHM>;
    LOAD_ITEMS;
    int total, highest, after_prefix;
    Scan(room<Scan>()).ExclusiveSum(items, items, total);
    __syncthreads();
    Scan(room<Scan>()).InclusiveScan(x, highest, cuda::maximum<>());
    __syncthreads();
    auto prefix = [](int aggregate) { return aggregate / 2; };
    Scan(room<Scan>()).InclusiveSum(x, after_prefix, prefix);
    return Digest() << items << total << highest << after_prefix;
}

CASE(block_scan_raking) { return block_scan<BLOCK_SCAN_RAKING>(in, t, x); }
CASE(block_scan_memoized) { return block_scan<BLOCK_SCAN_RAKING_MEMOIZE>(in, t, x); }
CASE(block_scan_by_warps) { return block_scan<BLOCK_SCAN_WARP_SCANS>(in, t, x); }

template <BlockLoadAlgorithm LOAD, BlockStoreAlgorithm STORE> __device__ unsigned block_copy(const int *in, int *scratch) {
    using Load = BlockLoad<int, THREADS, ITEMS, LOAD>;
    using Store = BlockStore<int, THREADS, ITEMS, STORE>;
    Items whole, part;
    Load(room<Load>()).Load(in, whole);
    Store(room<Store>()).Store(scratch, whole);
    __syncthreads();
    Load(room<Load>()).Load(in + 1, part, 301, -1);
    Store(room<Store>()).Store(scratch + THREADS * ITEMS, part, 333);
    return Digest() << whole << part;
}

#define BLOCK_COPY(name, way) \
    CASE(block_copy_##name) { return block_copy<BLOCK_LOAD_##way, BLOCK_STORE_##way>(in, scratch); }
BLOCK_COPY(direct, DIRECT)
BLOCK_COPY(striped, STRIPED)
BLOCK_COPY(vectorized, VECTORIZE)
BLOCK_COPY(transposed, TRANSPOSE)
BLOCK_COPY(by_warps, WARP_TRANSPOSE)
BLOCK_COPY(timesliced, WARP_TRANSPOSE_TIMESLICED)

template <bool TIMESLICED> __device__ unsigned block_exchange(const int *in, int t, int x) {
    using Exchange = BlockExchange<int, THREADS, ITEMS, TIMESLICED>;
    LOAD_ITEMS;
    Items ranks;
    for (int i = 0; i < ITEMS; i++) ranks[i] = (t * ITEMS + i) * 5 % (THREADS * ITEMS);
    Exchange exchange(room<Exchange>());
    exchange.BlockedToStriped(items, items);
    __syncthreads();
    exchange.WarpStripedToBlocked(items, items);
    __syncthreads();
    exchange.ScatterToBlocked(items, items, ranks);
    __syncthreads();
    exchange.BlockedToWarpStriped(items, items);
    __syncthreads();
    exchange.ScatterToStriped(items, items, ranks);
    __syncthreads();
    exchange.StripedToBlocked(items, items);
    return Digest() << items;
}

CASE(block_exchange_at_once) { return block_exchange<false>(in, t, x); }
CASE(block_exchange_timesliced) { return block_exchange<true>(in, t, x); }

CASE(block_adjacent_difference) {
    using Difference = BlockAdjacentDifference<int, THREADS>;
    LOAD_ITEMS;
    Items left, right;
    Difference(room<Difference>()).SubtractLeft(items, left, cuda::std::minus<>(), 5);
    __syncthreads();
    Difference(room<Difference>()).SubtractRightPartialTile(items, right, cuda::std::minus<>(), 301);
    return Digest() << left << right;
}

CASE(block_discontinuity) {
    using Discontinuity = BlockDiscontinuity<int, THREADS>;
    LOAD_ITEMS;
    Items heads, tails;
    Discontinuity(room<Discontinuity>()).FlagHeadsAndTails(heads, tails, items, [](int a, int b) { return a / 512 != b / 512; });
    return Digest() << heads << tails;
}

template <BlockHistogramAlgorithm ALGORITHM> __device__ unsigned block_histogram(const int *in, int t, int x) {
    using Histogram = BlockHistogram<unsigned char, THREADS, ITEMS, 64, ALGORITHM>;
    __shared__ unsigned bins[64];
    unsigned char samples[ITEMS];
    for (int i = 0; i < ITEMS; i++) samples[i] = (in[t * ITEMS + i] + x) % 64;
    Histogram(room<Histogram>()).Histogram(samples, bins);
    __syncthreads();
    return bins[t % 64];
}

CASE(block_histogram_atomic) { return block_histogram<BLOCK_HISTO_ATOMIC>(in, t, x); }
CASE(block_histogram_sorted) { return block_histogram<BLOCK_HISTO_SORT>(in, t, x); }

CASE(block_merge_sort) {
    using Sort = BlockMergeSort<int, THREADS, ITEMS, int>;
    LOAD_ITEMS;
    Items values = {t, t + 1, t + 2, t + 3};
    Sort(room<Sort>()).StableSort(items, values, cuda::std::less<>());
    return Digest() << items << values;
}

CASE(block_radix_sort_pairs) {
    using Sort = BlockRadixSort<int, THREADS, ITEMS, int>;
    LOAD_ITEMS;
    Items values = {t, t + 1, t + 2, t + 3};
    Sort(room<Sort>()).Sort(items, values, 0, 10);
    return Digest() << items << values;
}

CASE(block_radix_sort_floats_descending) {
    using Sort = BlockRadixSort<float, THREADS, 2>;
    float keys[2] = {x - 500.0f, in[t] * 0.25f};
    Sort(room<Sort>()).SortDescendingBlockedToStriped(keys);
    return Digest() << __float_as_uint(keys[0]) << __float_as_uint(keys[1]);
}

template <class Rank> __device__ unsigned block_rank(const int *in, int t, int x) {
    unsigned keys[2] = {unsigned(x), unsigned(in[t + 300])};
    int ranks[2];
    Rank(room<Rank>()).RankKeys(keys, ranks, BFEDigitExtractor<unsigned>(2, 5));
    return Digest() << ranks;
}

CASE(block_radix_rank) { return block_rank<BlockRadixRank<THREADS, 5, false>>(in, t, x); }
CASE(block_radix_rank_match) { return block_rank<BlockRadixRankMatch<THREADS, 5, true>>(in, t, x); }
CASE(block_radix_rank_early_counts) { return block_rank<BlockRadixRankMatchEarlyCounts<THREADS, 5, false>>(in, t, x); }

CASE(block_radix_rank_atomic_or) {
    return block_rank<BlockRadixRankMatchEarlyCounts<THREADS, 5, false, BLOCK_SCAN_WARP_SCANS, WARP_MATCH_ATOMIC_OR>>(in, t, x);
}

CASE(block_run_length_decode) {
    using Decode = BlockRunLengthDecode<int, THREADS, 2, ITEMS>;
    int values[2] = {x, t}, lengths[2] = {x % 5 + 2, t % 3 + 2}, total;
    Items items, offsets;
    Decode(room<Decode>(), values, lengths, total).RunLengthDecode(items, offsets, 0);
    return Digest() << items << offsets << total;
}

CASE(block_shuffle) {
    using Shuffle = BlockShuffle<int, THREADS>;
    LOAD_ITEMS;
    Items up = {}, down = {};
    int offset = 0, rotated;
    Shuffle shuffle(room<Shuffle>());
    shuffle.Offset(x, offset, -3);
    __syncthreads();
    shuffle.Rotate(x, rotated, 50);
    __syncthreads();
    shuffle.Up(items, up);
    __syncthreads();
    shuffle.Down(items, down);
    return Digest() << offset << rotated << up << down;
}

// A logical warp whose size is no power of two works in shared memory, and is the only one in its warp.
template <int LANES> constexpr int SPACING = LANES & (LANES - 1) ? 32 : LANES;

template <class T, int LANES> __device__ unsigned warp_reduce(int t, T x) {
    using Reduce = WarpReduce<T, LANES>;
    const int lane = t % SPACING<LANES>;
    if (lane >= LANES) return 0;
    const unsigned members = WarpMask<LANES>(t % 32 / SPACING<LANES>);
    Reduce reduce(room<Reduce, THREADS / SPACING<LANES>>(t / SPACING<LANES>));
    const bool head = lane % 5 == 0;
    const T sum = reduce.Sum(x);
    __syncwarp(members);
    const T least = reduce.Reduce(x, cuda::minimum<>(), LANES - 2);
    __syncwarp(members);
    const T by_heads = reduce.HeadSegmentedSum(x, head);
    __syncwarp(members);
    const T by_tails = reduce.TailSegmentedReduce(x, lane % 5 == 4 || lane == LANES - 1, cuda::maximum<>());
    return Digest() << (lane == 0 ? sum + least : 0) << (head ? by_heads + by_tails : 0);
}

CASE(warp_reduce_32) { return warp_reduce<int, 32>(t, x); }
CASE(warp_reduce_8) { return warp_reduce<double, 8>(t, x); }
CASE(warp_reduce_21) { return warp_reduce<int, 21>(t, x); }

template <class T, int LANES> __device__ unsigned warp_scan(int t, T x) {
    using Scan = WarpScan<T, LANES>;
    if (t % SPACING<LANES> >= LANES) return 0;
    const unsigned members = WarpMask<LANES>(t % 32 / SPACING<LANES>);
    Scan scan(room<Scan, THREADS / SPACING<LANES>>(t / SPACING<LANES>));
    T before, total, inclusive, exclusive;
    scan.ExclusiveSum(x, before, total);
    __syncwarp(members);
    scan.Scan(x, inclusive, exclusive, T(3), cuda::maximum<>());
    __syncwarp(members);
    return Digest() << before << total << inclusive << exclusive << scan.Broadcast(x, 2);
}

CASE(warp_scan_32) { return warp_scan<float, 32>(t, x); }
CASE(warp_scan_16) { return warp_scan<long long, 16>(t, x); }
CASE(warp_scan_21) { return warp_scan<int, 21>(t, x); }

template <WarpLoadAlgorithm LOAD, WarpStoreAlgorithm STORE> __device__ unsigned warp_copy(const int *in, int *scratch, int t) {
    using Load = WarpLoad<int, ITEMS, LOAD, 16>;
    using Store = WarpStore<int, ITEMS, STORE, 16>;
    Items items;
    Load(room<Load, THREADS / 16>(t / 16)).Load(in + t / 16 * 64, items);
    Store(room<Store, THREADS / 16>(t / 16)).Store(scratch + t / 16 * 64, items, 61);
    return Digest() << items;
}

#define WARP_COPY(name, way) \
    CASE(warp_copy_##name) { return warp_copy<WARP_LOAD_##way, WARP_STORE_##way>(in, scratch, t); }
WARP_COPY(direct, DIRECT)
WARP_COPY(striped, STRIPED)
WARP_COPY(vectorized, VECTORIZE)
WARP_COPY(transposed, TRANSPOSE)

CASE(warp_exchange_in_shared_memory) {
    using Exchange = WarpExchange<int, ITEMS, 16>;
    LOAD_ITEMS;
    Items ranks;
    for (int i = 0; i < ITEMS; i++) ranks[i] = (t % 16 * ITEMS + i) * 5 % 64;
    Exchange exchange(room<Exchange, THREADS / 16>(t / 16));
    exchange.BlockedToStriped(items, items);
    __syncwarp();
    exchange.ScatterToStriped(items, ranks);
    __syncwarp();
    exchange.StripedToBlocked(items, items);
    return Digest() << items;
}

CASE(warp_exchange_by_shuffles) {
    using Exchange = WarpExchange<int, ITEMS, ITEMS, WARP_EXCHANGE_SHUFFLE>;
    LOAD_ITEMS;
    Exchange(room<Exchange, THREADS / ITEMS>(t / ITEMS)).BlockedToStriped(items, items);
    return Digest() << items;
}

CASE(warp_merge_sort) {
    using Sort = WarpMergeSort<int, ITEMS, 16>;
    LOAD_ITEMS;
    Sort(room<Sort, THREADS / 16>(t / 16)).Sort(items, cuda::std::greater<>());
    return Digest() << items;
}
