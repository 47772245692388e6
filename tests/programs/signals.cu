// Races that `volatile`, a lock or a nearby flag could hide, beside the correct code that looks most like them.
#include <cstdio>
#include <cuda/atomic>
#include <cuda_fp16.h>

__global__ void warn_lost_update(int *data) {
    volatile int *total = data;
    *total = *total + 1;  // expect: global-race
}

__global__ void warn_lost_quotient(int *data) {
    volatile float *total = (float *)data + 8;
    *total = sqrtf(*total + 1) / (data[0] + 3.f);  // expect: global-race
}

// PTX has an instruction of this name.
__device__ int atom;
__global__ void error_named_like_an_atomic(int *) {
    atom += blockIdx.x + 1;  // expect: global-race
}

__global__ void last_block_resets_its_counter(int *data) {
    data[32 + blockIdx.x] = 1;
    __threadfence();
    if (atomicAdd(data, 1) == gridDim.x - 1) {
        __threadfence();
        data[16] = atomicAdd(data + 8, data[32]);
        *data = 0;
    }
}

__global__ void warn_two_stores(int *data) {
    *(volatile int *)data = blockIdx.x + 1;  // expect: global-race
}

__global__ void warn_narrow_fence(int *data) {
    volatile int *message = data + 8;
    if (blockIdx.x == 0) {
        *message = 7;  // expect: global-race
        __threadfence_block();
        atomicExch(data, 1);
    } else {
        while (!atomicAdd(data, 0)) {}
        __threadfence();
        data[16] = *message;  // expect: global-race
    }
}

#define LOCKED(after_taking, work)   \
    while (atomicCAS(data, 0, 1)) {} \
    after_taking;                    \
    work;                            \
    __threadfence();                 \
    atomicExch(data, 0)

__global__ void error_no_fence_after_lock(int *data) {
    LOCKED(, data[8] += 1);  // expect: global-race
}

__global__ void error_narrow_fence_after_lock(int *data) {
    LOCKED(__threadfence_block(), data[8] += 1);  // expect: global-race
}

// In this run the unfenced holder comes first.
__global__ void warn_first_holder_has_no_fence(int *data) {
    if (blockIdx.x == 0) {
        LOCKED(, data[8] = 1);  // expect: global-race
    } else {
        LOCKED(__threadfence(), data[8] = 2);  // expect: global-race
    }
}

template <class Flag> __device__ void waits_for_neighbour(int *data) {
    volatile Flag *flags = (Flag *)data;
    if (blockIdx.x == 0) {
        flags[0] = 1;
        data[8] = 7;  // expect: global-race
        __threadfence();
        flags[1] = 1;
    } else {
        while (!flags[0]) {}
        __threadfence();
        data[16] = data[8];  // expect: global-race
    }
}

__global__ void error_neighbouring_word(int *data) { waits_for_neighbour<int>(data); }
__global__ void error_neighbouring_byte(int *data) { waits_for_neighbour<char>(data); }

__global__ void error_ldg_after_write(int *data) {
    // An index from shared memory keeps the compiler from moving the load up.
    __shared__ int indices[64];
    indices[threadIdx.x] = threadIdx.x;
    data[threadIdx.x] = threadIdx.x;  // expect: global-race
    __syncthreads();
    data[64 + threadIdx.x] = __ldg(data + indices[63 - threadIdx.x]);  // expect: global-race
}

__global__ void error_restrict_after_write(int *__restrict__ out, const int *__restrict__ in) {
    out[threadIdx.x] = threadIdx.x;  // expect: global-race
    __syncthreads();
    out[64 + threadIdx.x] = in[63 - threadIdx.x];  // expect: global-race
}

__global__ void error_same_half(int *data) {
    __half *halves = (__half *)data;
    if (blockIdx.x == 0) atomicAdd(halves + 1, __half(1));  // expect: global-race
    if (blockIdx.x == 1) halves[1] = __half(3);             // expect: global-race
}

__global__ void error_half_past_the_end(__half *three) {
    atomicAdd(three + 3, __half(1));  // expect: out-of-bounds
}

__global__ void fenced_lock(int *data) { LOCKED(__threadfence(), *(volatile int *)(data + 8) += 1); }

__global__ void lock_of_a_block(int *data) {
    if (threadIdx.x == 0) {
        while (atomicCAS(data, 0, 1)) {}
    }
    __syncthreads();
    __threadfence();
    data[8 + threadIdx.x] += 1;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) atomicExch(data, 0);
}

template <cuda::thread_scope SCOPE> __global__ void acquiring_lock(int *data) {
    cuda::atomic_ref<int, SCOPE> held(*data);
    while (held.exchange(1, cuda::memory_order_acquire)) {}
    data[8] += 1;
    held.store(0, cuda::memory_order_release);
}

__global__ void ticket_lock(int *data) {
    volatile int *serving = data + 1;
    const int ticket = atomicAdd(data, 1);
    while (*serving != ticket) {}
    __threadfence();
    data[8] += 1;
    __threadfence();
    *serving = *serving + 1;
}

// The swap only chooses who writes, and nothing gives it back.
__global__ void claimed_once(int *data) {
    if (atomicCAS(data, 0, 1) == 0) {
        data[8] = 5;
        __threadfence();
        atomicExch(data, 2);
    }
    while (atomicCAS(data, 0, 1) != 2) {}
    __threadfence();
    data[16 + blockIdx.x] = data[8];
}

__global__ void flag_set_and_cleared(int *data) {
    volatile int *flag = data;
    if (blockIdx.x == 0) {
        *flag = 1;
    } else {
        while (!*flag) {}
        *flag = 0;
    }
}

__global__ void sum_in_the_flag(int *data) {
    volatile int *sums = data;
    int before = 0;
    while (blockIdx.x && !(before = sums[blockIdx.x - 1])) {}
    sums[blockIdx.x] = before + 1;
}

__global__ void all_raise_one_flag(int *data) { *(volatile int *)data = 1; }

__global__ void progress_of_one_owner(int *data) {
    volatile int *progress = data;
    if (blockIdx.x == 0) *progress += 1;
    if (blockIdx.x == 1) data[16] = *progress;
}

__global__ void ldg_before_write(int *data) { data[threadIdx.x] = __ldg(data + threadIdx.x) + 1; }

int main() {
    int *data;
    __half *three;
    cudaMalloc(&data, 512);
    cudaMalloc(&three, 3 * sizeof *three);
    cudaMemset(three, 0, 3 * sizeof *three);
    const auto run = [&](void (*kernel)(int *), int blocks, int threads) {
        cudaMemset(data, 0, 512);
        kernel<<<blocks, threads>>>(data);
    };
    for (auto kernel : {warn_lost_update, warn_two_stores, warn_narrow_fence, error_no_fence_after_lock, error_narrow_fence_after_lock,
                        warn_first_holder_has_no_fence, error_neighbouring_word, error_neighbouring_byte, error_same_half,
                        flag_set_and_cleared, progress_of_one_owner, warn_lost_quotient, error_named_like_an_atomic,
                        last_block_resets_its_counter}) {
        run(kernel, 2, 1);
    }
    run(error_ldg_after_write, 1, 64);
    error_restrict_after_write<<<1, 64>>>(data, data);
    error_half_past_the_end<<<1, 1>>>(three);
    for (auto kernel : {fenced_lock, acquiring_lock<cuda::thread_scope_device>, ticket_lock, claimed_once, sum_in_the_flag, all_raise_one_flag}) {
        run(kernel, 20, 1);
    }
    run(fenced_lock, 3, 40);
    run(lock_of_a_block, 4, 64);
    run(acquiring_lock<cuda::thread_scope_block>, 1, 64);
    run(ldg_before_write, 1, 64);
}
