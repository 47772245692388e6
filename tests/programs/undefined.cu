// One use of an undefined value, or one fault of synchronisation, in each kernel.
__global__ void steers_branch(int *fresh, int *out) {
    if (fresh[threadIdx.x] > 0)  // expect: uninit-global
        out[threadIdx.x] = 1;
}

__global__ void atomic_sum(int *fresh, int *) {
    atomicAdd(fresh + 40, 1);  // expect: uninit-global
}

__global__ void through_shared(int *fresh, int *out) {
    __shared__ int s[64];
    s[threadIdx.x] = fresh[64 + threadIdx.x];  // expect: uninit-global
    __syncthreads();
    out[threadIdx.x] = s[63 - threadIdx.x] * 2;
}

__global__ void copied_to_host(int *, int *out) {
    __shared__ int s[64];
    if (threadIdx.x < 60) s[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = s[63 - threadIdx.x];  // expect: uninit-shared
}

__global__ void shared_atomic(int *, int *out) {
    __shared__ int total;
    atomicAdd(&total, threadIdx.x);  // expect: uninit-shared
    __syncthreads();
    out[threadIdx.x] = total;
}

__global__ void skipped_barrier(int *, int *out) {
    if (threadIdx.x < 40) {
        out[threadIdx.x] = 1;
        __syncthreads();  // expect: barrier-divergence
    }
}

__global__ void uneven_loop(int *, int *out) {
    for (int i = threadIdx.x; i < out[100] + 100; i += 64) {
        out[i % 64] += i;
        __syncthreads();  // expect: barrier-divergence
    }
}

__global__ void mask_names_others(int *, int *out) {
    int value = out[threadIdx.x];
    if (threadIdx.x % 32 < 16) value = __shfl_down_sync(~0u, value, 8);  // expect: bad-sync-mask
    out[threadIdx.x] = value;
}

__global__ void shuffle_from_exited(int *, int *out) {
    if (threadIdx.x >= 50) return;
    const int next = __shfl_down_sync(~0u, threadIdx.x, 1);  // expect: bad-sync-mask
    out[threadIdx.x] = next;
}

__global__ void into_neighbour(int *, int *out) {
    __shared__ int first[64], second[64];
    second[threadIdx.x] = 1;
    first[threadIdx.x] = 2;
    __syncthreads();
    const int next = first[threadIdx.x + 1];  // expect: out-of-bounds
    out[threadIdx.x] = next + second[63 - threadIdx.x];
}

__global__ void allowed(int *fresh, int *out) {
    out[threadIdx.x] = fresh[128 + threadIdx.x] + 1;  // warpsight: allow(uninit-global)
}

int main() {
    int *fresh, *out, host[128];
    cudaMalloc(&fresh, 1024), cudaMalloc(&out, sizeof host);
    for (auto kernel : {steers_branch, atomic_sum, through_shared, copied_to_host, shared_atomic, skipped_barrier, uneven_loop, mask_names_others,
                        shuffle_from_exited, into_neighbour, allowed}) {
        cudaMemset(out, 0, sizeof host);
        kernel<<<1, 64>>>(fresh, out);
        cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    }
    cudaFree(out);
    cudaFree(out);                                             // expect: api-error
    cudaMemcpy(host, fresh + 255, 8, cudaMemcpyDeviceToHost);  // expect: api-error
}
