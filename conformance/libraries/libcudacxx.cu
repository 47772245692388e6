// libcu++'s atomics, synchronisation, asynchronous copies and device helpers, and the C primitives beside them.
#include "sweep.h"

#include <cooperative_groups.h>
#include <cuda/annotated_ptr>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/bit>
#include <cuda/cmath>
#include <cuda/discard_memory>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/ptx>
#include <cuda/semaphore>
#include <cuda/std/bit>
#include <cuda/std/chrono>
#include <cuda/std/complex>
#include <cuda/warp>
#include <cuda/work_stealing>
#include <cuda_awbarrier_primitives.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
constexpr auto BLOCK = cuda::thread_scope_block, DEVICE = cuda::thread_scope_device, SYSTEM = cuda::thread_scope_system;
using Barrier = cuda::barrier<BLOCK>;

__device__ int *first_blocks(int *scratch) { return scratch - blockIdx.x * WORDS / BLOCKS; }

// An object in shared memory, made by one thread.
template <class T, class... Arguments> __device__ T &shared_object(Arguments... arguments) {
    __shared__ alignas(T) char room[sizeof(T)];
    if (threadIdx.x == 0) new (room) T(arguments...);
    __syncthreads();
    return *reinterpret_cast<T *>(room);
}

// An object in global memory, made by one thread of a cooperative launch.
template <class T, class... Arguments> __device__ T &global_object(Arguments... arguments) {
    alignas(T) static __device__ char room[sizeof(T)];
    if (cg::this_grid().thread_rank() == 0) new (room) T(arguments...);
    cg::this_grid().sync();
    return *reinterpret_cast<T *>(room);
}

// Updates whose order does not matter, on neighbouring elements.
template <class T, cuda::thread_scope SCOPE> __device__ void update_all(T *at, int x) {
    using Atomic = cuda::atomic_ref<T, SCOPE>;
    Atomic(at[0]).fetch_add(T(x & 7), cuda::memory_order_relaxed);
    Atomic(at[1]).fetch_sub(T(x & 3), cuda::memory_order_acq_rel);
    Atomic(at[2]).fetch_max(T(x & 127));
    Atomic(at[3]).fetch_min(T(-(x & 63)), cuda::memory_order_release);
    Atomic(at[4]).exchange(T(5), cuda::memory_order_acquire);
    T seen = Atomic(at[5]).load(cuda::memory_order_relaxed);
    while (!Atomic(at[5]).compare_exchange_weak(seen, T(seen + 1))) {}
    if constexpr (cuda::std::is_integral_v<T>) {
        Atomic(at[6]).fetch_or(T(1 << x % 7));
        Atomic(at[7]).fetch_xor(T(x));
        Atomic(at[8]).fetch_and(T(x));
    }
    Atomic(at[9]).store(T(3));
}

template <class T> __device__ unsigned atomics(int *scratch, int t, int x) {
    __shared__ T words[12];
    if (t < 12) words[t] = 0;
    __syncthreads();
    update_all<T, BLOCK>(words, x);
    update_all<T, DEVICE>((T *)first_blocks(scratch), x);
    // Their neighbour is one thread's own.
    if (t == 77) words[10] = words[11] + 1;
    __syncthreads();
    return (long long)words[t % 12];
}

CASE(atomic_8_bits) { return atomics<signed char>(scratch, t, x); }
CASE(atomic_16_bits) { return atomics<short>(scratch, t, x); }
CASE(atomic_32_bits) { return atomics<int>(scratch, t, x); }
CASE(atomic_64_bits) { return atomics<long long>(scratch, t, x); }
CASE(atomic_float) { return atomics<float>(scratch, t, x); }
CASE(atomic_double) { return atomics<double>(scratch, t, x); }

CASE(atomic_system_scope) {
    update_all<unsigned, SYSTEM>((unsigned *)first_blocks(scratch), x);
    return 0;
}

// Even elements are updated by all, and each odd one is a thread's own.
template <class T, class Update> __device__ unsigned beside_plain_stores(T *global, int t, Update update) {
    __shared__ T words[7];
    if (t < 7) words[t] = T(0);
    __syncthreads();
    if (t % 40 == 39) words[t / 40 * 2 + 1] = global[t / 40 * 2 + 1] = T(t);
    update(words + t % 4 * 2);
    update(global + t % 4 * 2);
    __syncthreads();
    return float(words[t % 7]);
}

CASE(atomic_half) { return beside_plain_stores((__half *)scratch, t, [](__half *at) { atomicAdd(at, __half(1)); }); }
CASE(atomic_bfloat16) { return beside_plain_stores((__nv_bfloat16 *)scratch, t, [](__nv_bfloat16 *at) { atomicAdd(at, __nv_bfloat16(1)); }); }
CASE(atomic_short_swap) { return beside_plain_stores((unsigned short *)scratch, t, [](unsigned short *at) { atomicCAS(at, 0, 9); }); }
CASE(atomic_short_ref) { return beside_plain_stores((short *)scratch, t, [](short *at) { cuda::atomic_ref<short, BLOCK>(*at)++; }); }
CASE(atomic_byte_ref) { return beside_plain_stores((char *)scratch, t, [](char *at) { cuda::atomic_ref<char, DEVICE>(*at)++; }); }

CASE(atomic_objects) {
    auto &count = shared_object<cuda::atomic<short, BLOCK>>(short(0));
    auto &flag = shared_object<cuda::std::atomic_flag>(false);
    count += 3;
    const int first = __syncthreads_count(!flag.test_and_set());
    return Digest() << count.load() << first;
}

CASE(atomic_wait_and_notify) {
    __shared__ int message;
    auto &ready = shared_object<cuda::atomic<int, BLOCK>>(0);
    if (t == 100) {
        message = x;
        ready.store(1, cuda::memory_order_release);
        ready.notify_all();
    }
    ready.wait(0, cuda::memory_order_acquire);
    return message;
}

CASE_LAUNCHED(atomic_fences, COOPERATIVE) {
    int *common = first_blocks(scratch);
    cuda::atomic_ref<int, DEVICE> ready(common[0]);
    if (t != 0) return 0;
    if (blockIdx.x == 1) {
        common[1] = x;
        cuda::atomic_thread_fence(cuda::memory_order_release, DEVICE);
        ready.store(1, cuda::memory_order_relaxed);
    }
    while (!ready.load(cuda::memory_order_relaxed)) {}
    cuda::atomic_thread_fence(cuda::memory_order_acquire, DEVICE);
    return common[1];
}

template <class AnyBarrier> __device__ unsigned pass_around(AnyBarrier &barrier, int *words, int own, int other, int x) {
    for (int round = 0; round < 3; round++) {
        words[own] = x + round;
        barrier.arrive_and_wait();
        x = words[other];
        auto token = barrier.arrive();
        barrier.wait(cuda::std::move(token));
    }
    return x;
}

CASE(barrier_in_shared_memory) {
    __shared__ int words[THREADS];
    return pass_around(shared_object<Barrier>(THREADS), words, t, t ^ 99, x);
}

CASE(barrier_of_the_standard) {
    __shared__ int words[THREADS];
    return pass_around(shared_object<cuda::std::barrier<>>(THREADS), words, t, t ^ 99, x);
}

CASE_LAUNCHED(barrier_in_global_memory, COOPERATIVE) {
    const int own = blockIdx.x * THREADS + t;
    return pass_around(global_object<cuda::barrier<DEVICE>>(BLOCKS * THREADS), first_blocks(scratch), own, own ^ 199, x);
}

CASE(barrier_with_completion) {
    __shared__ int words[THREADS], total;
    const auto add_up = [] {
        total = 0;
        for (int word : words) total += word;
    };
    auto &barrier = shared_object<cuda::barrier<BLOCK, decltype(add_up)>>(THREADS, add_up);
    words[t] = x;
    barrier.arrive_and_wait();
    return total;
}

CASE(barrier_drop_and_counts) {
    __shared__ int words[THREADS];
    Barrier &barrier = shared_object<Barrier>(THREADS + 2);
    words[t] = x;
    if (t >= 70) {
        barrier.arrive_and_drop();
        return 0;
    }
    barrier.wait(barrier.arrive(t == 0 ? 3 : 1));
    x = words[THREADS - 1 - t];
    barrier.wait(barrier.arrive(t == 5 ? 3 : 1));
    words[t] = x;
    barrier.wait(barrier.arrive(t == 69 ? 3 : 1));
    return words[69 - t];
}

CASE(barrier_parity_and_time_limits) {
    __shared__ int words[THREADS];
    Barrier &barrier = shared_object<Barrier>(THREADS);
    words[t] = x;
    (void)barrier.arrive();
    barrier.wait_parity(false);
    x = words[t ^ 64];
    auto token = barrier.arrive();
    while (!barrier.try_wait_for(cuda::std::move(token), cuda::std::chrono::microseconds(20))) {}
    words[t] = x + 1;
    (void)barrier.arrive();
    while (!barrier.try_wait_parity_for(false, cuda::std::chrono::microseconds(20))) {}
    return words[t ^ 33];
}

CASE(barrier_primitives) {
    __shared__ int words[THREADS];
    __shared__ __mbarrier_t barrier;
    if (t == 0) __mbarrier_init(&barrier, THREADS);
    __syncthreads();
    words[t] = x;
    const __mbarrier_token_t token = t < 100 ? __mbarrier_arrive(&barrier) : __mbarrier_arrive_and_drop(&barrier);
    if (t < 100) {
        while (!__mbarrier_test_wait(&barrier, token)) {}
        x = words[t ^ 99];
    }
    __syncthreads();
    if (t == 0) __mbarrier_inval(&barrier);
    return x;
}

CASE(latch) {
    __shared__ int words[THREADS];
    auto &done = shared_object<cuda::latch<BLOCK>>(THREADS);
    words[t] = x;
    if (t % 2) {
        done.arrive_and_wait();
    } else {
        done.count_down();
        done.wait();
    }
    return Digest() << words[t ^ 99] << done.try_wait();
}

CASE(binary_semaphore) {
    auto &lock = shared_object<cuda::binary_semaphore<BLOCK>>(1);
    if (t % 16 == 0) {
        lock.acquire();
        scratch[0] += x;
        lock.release();
    }
    return 0;
}

CASE_LAUNCHED(counting_semaphore, COOPERATIVE) {
    auto &lock = global_object<cuda::counting_semaphore<DEVICE, 8>>(1);
    if (t % 32 == 0) {
        if (t == 0) {
            lock.acquire();
        } else {
            while (!lock.try_acquire_for(cuda::std::chrono::microseconds(5))) {}
        }
        first_blocks(scratch)[0] += x;
        lock.release();
    }
    return 0;
}

template <class Size> __device__ unsigned copy_on_barrier(const char *from, Size bytes, int t) {
    __shared__ alignas(16) char tile[512];
    Barrier &barrier = shared_object<Barrier>(THREADS);
    Digest digest;
    for (int round = 0; round < 3; round++) {
        cuda::memcpy_async(cg::this_thread_block(), tile, from + 512 * round, bytes, barrier);
        barrier.arrive_and_wait();
        digest << tile[t * 3];
        barrier.arrive_and_wait();
    }
    return digest;
}

CASE(memcpy_async_aligned_16) { return copy_on_barrier((const char *)in, cuda::aligned_size_t<16>(512), t); }
CASE(memcpy_async_aligned_4) { return copy_on_barrier((const char *)(in + 1), cuda::aligned_size_t<4>(500), t); }
CASE(memcpy_async_unaligned) { return copy_on_barrier((const char *)in + 1, size_t(499), t); }

CASE(memcpy_async_by_each_thread) {
    __shared__ int tile[THREADS];
    Barrier &barrier = shared_object<Barrier>(THREADS);
    cuda::memcpy_async(tile + t, in + 3 * t, sizeof(int), barrier);
    barrier.arrive_and_wait();
    cuda::memcpy_async(scratch + t, tile + (t ^ 99), sizeof(int), barrier);
    barrier.arrive_and_wait();
    return scratch[t ^ 64];
}

CASE(pipeline_of_a_thread) {
    __shared__ int stages[3][THREADS];
    auto pipeline = cuda::make_pipeline();
    for (int stage = 0; stage < 3; stage++) {
        pipeline.producer_acquire();
        cuda::memcpy_async(&stages[stage][t], in + stage * THREADS + t, sizeof(int), pipeline);
        pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    x = stages[0][t];
    pipeline.consumer_release();
    cuda::pipeline_consumer_wait_prior<0>(pipeline);
    return Digest() << x << stages[1][t] << stages[2][t];
}

CASE(pipeline_of_a_block) {
    __shared__ alignas(16) int stages[2][THREADS];
    __shared__ cuda::pipeline_shared_state<BLOCK, 2> state;
    const cg::thread_block block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    Digest digest;
    for (int used = 0, fetched = 0; used < 5; used++) {
        for (; fetched < 5 && fetched < used + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, stages[fetched % 2], in + fetched * THREADS, sizeof stages[0], pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        digest << stages[used % 2][t ^ 99];
        pipeline.consumer_release();
    }
    return digest;
}

CASE(pipeline_with_roles) {
    __shared__ int stages[2][THREADS / 2];
    __shared__ cuda::pipeline_shared_state<BLOCK, 2> state;
    const bool produces = t < THREADS / 2;
    auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state, produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
    Digest digest;
    for (int round = 0; round < 5; round++) {
        if (produces) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&stages[round % 2][t], in + round * THREADS + t, sizeof(int), pipeline);
            pipeline.producer_commit();
        } else {
            pipeline.consumer_wait();
            digest << stages[round % 2][THREADS - 1 - t];
            pipeline.consumer_release();
        }
    }
    return digest;
}

CASE(pipeline_primitives) {
    __shared__ int4 tile[THREADS];
    __shared__ __mbarrier_t barrier;
    if (t == 0) __mbarrier_init(&barrier, THREADS);
    __syncthreads();
    __pipeline_memcpy_async(tile + t, (const int4 *)in + t, 16, 4);
    __pipeline_arrive_on(&barrier);
    const __mbarrier_token_t token = __mbarrier_arrive(&barrier);
    while (!__mbarrier_test_wait(&barrier, token)) {}
    return Digest() << tile[t ^ 99].x << tile[t ^ 99].w;
}

CASE(access_properties) {
    using Property = cuda::access_property;
    const cuda::annotated_ptr<const int, Property::streaming> streamed(in);
    const cuda::annotated_ptr<int, Property::persisting> kept(scratch);
    const cuda::annotated_ptr<const int, Property> ranged(in, Property((void *)in, 1024, 4096, Property::persisting{}, Property::streaming{}));
    cuda::apply_access_property(in, 1024, Property::persisting{});
    cuda::apply_access_property(in, 1024, Property::normal{});
    kept[t] = streamed[t] + ranged[t + 1] + *cuda::associate_access_property(in + t, Property(Property::normal{}, 0.5f));
    return 0;
}

CASE(discarded_memory) {
    if (t == 0) cuda::discard_memory(scratch, 512);
    __syncthreads();
    scratch[t] = x;
    return 0;
}

CASE(warp_shuffles) {
    using namespace cuda::device;
    const double2 wide = warp_shuffle_xor(double2{x * 2.0, x * 3.0}, 5);
    const auto up = warp_shuffle_up<16>(short(x), 3);
    return Digest() << warp_shuffle_idx(x, 7).data << warp_shuffle_down<8>(char(x), 2).data << up.data << up.pred << wide.x << wide.y;
}

CASE(bits_and_arithmetic) {
    const unsigned bits = x * 2654435761u;
    const unsigned long long wide = bits * 0x9e3779b97f4a7c15ull;
    const auto product = cuda::std::complex<float>(x, 3) * cuda::std::complex<float>(2, t);
    return Digest() << cuda::bit_reverse(bits) << cuda::bit_reverse(wide) << cuda::bitfield_extract(bits, t % 20, 7)
                    << cuda::bitfield_insert(bits, 21u, t % 20, 5) << cuda::bitmask<unsigned>(t % 9, t % 11) << cuda::std::popcount(wide)
                    << cuda::std::countl_zero(bits) << cuda::std::countr_zero(wide) << cuda::std::rotl(bits, t) << cuda::std::byteswap(bits)
                    << cuda::std::bit_ceil(unsigned(x)) << cuda::ceil_div(x, t + 1) << cuda::round_up(x, t + 1) << int(product.real());
}

CASE(clocks) {
    using Clock = cuda::std::chrono::system_clock;
    const auto start = Clock::now();
    __nanosleep(100);
    return Clock::now() >= start;
}

CASE(special_registers) {
    using namespace cuda::ptx;
    return Digest() << get_sreg_tid_x() << get_sreg_ntid_x() << get_sreg_laneid() << get_sreg_ctaid_x() << get_sreg_nctaid_x()
                    << get_sreg_lanemask_lt() << get_sreg_lanemask_ge() << get_sreg_dynamic_smem_size() << (get_sreg_smid() < get_sreg_nsmid())
                    << (get_sreg_warpid() < get_sreg_nwarpid());
}

#if ARCHITECTURE < 1000
CASE(work_stealing) {
    int *common = first_blocks(scratch);
    cuda::for_each_canceled_block<1>([&](dim3 block) { common[block.x * THREADS + t] = in[block.x + t]; });
    return 0;
}
#endif

#if ARCHITECTURE >= 900
CASE(bulk_copies) {
    namespace ptx = cuda::ptx;
    __shared__ alignas(16) int tile[THREADS];
    Barrier &barrier = shared_object<Barrier>(THREADS);
    Barrier::arrival_token token;
    if (t == 0) {
        ptx::fence_proxy_async(ptx::space_shared);
        cuda::device::memcpy_async_tx(tile, in, cuda::aligned_size_t<16>(sizeof tile), barrier);
        token = cuda::device::barrier_arrive_tx(barrier, 1, sizeof tile);
    } else {
        token = barrier.arrive();
    }
    barrier.wait(cuda::std::move(token));
    tile[t] += x;
    ptx::fence_proxy_async(ptx::space_shared);
    __syncthreads();
    if (t == 0) {
        ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, scratch, tile, sizeof tile);
        ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_add, scratch + THREADS, tile, sizeof tile);
        ptx::cp_async_bulk_commit_group();
        ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
    }
    __syncthreads();
    tile[t] = t;
    __syncthreads();
    return tile[t ^ 99];
}

CASE_LAUNCHED(stores_to_another_block, CLUSTERED) {
    namespace ptx = cuda::ptx;
    __shared__ int inbox[THREADS];
    __shared__ uint64_t barrier;
    const cg::cluster_group cluster = cg::this_cluster();
    const unsigned other = cluster.block_rank() ^ 1;
    if (t == 0) {
        ptx::mbarrier_init(&barrier, 1);
        ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
    }
    cluster.sync();
    ptx::st_async(cluster.map_shared_rank(inbox + t, other), x, cluster.map_shared_rank(&barrier, other));
    if (t == 0) ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &barrier, sizeof inbox);
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &barrier, 0)) {}
    x = inbox[t ^ 99];
    cluster.sync();
    return x;
}

CASE_LAUNCHED(arrivals_at_another_block, CLUSTERED) {
    namespace ptx = cuda::ptx;
    __shared__ int inbox[THREADS];
    __shared__ uint64_t barrier;
    const cg::cluster_group cluster = cg::this_cluster();
    const unsigned other = cluster.block_rank() ^ 1;
    if (t == 0) ptx::mbarrier_init(&barrier, THREADS);
    cluster.sync();
    *cluster.map_shared_rank(inbox + t, other) = x;
    scratch[t] = x;
    ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster, cluster.map_shared_rank(&barrier, other));
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &barrier, 0)) {}
    x = inbox[t ^ 99] + scratch[(blockIdx.x ? -WORDS / BLOCKS : WORDS / BLOCKS) + (t ^ 64)];
    cluster.sync();
    return x;
}
#endif
