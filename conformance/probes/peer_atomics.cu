// Which 64-bit atomics are atomic in the shared memory of another block of the cluster.
#include <cooperative_groups.h>
#include <cstdio>

using Wide = unsigned long long;
constexpr int THREADS = 128, KINDS = 6;

// Each thread has a bit or a value of its own, so a lost update shows.
__device__ void update(Wide *words, int t) {
    atomicAdd(words, t + 1);
    atomicMax(words + 1, t * 77 % THREADS);
    atomicMin(words + 2, (t * 77 + 5) % THREADS);
    atomicAnd(words + 3, ~(1ull << t % 64));
    atomicOr(words + 4, 1ull << t % 64);
    atomicXor(words + 5, t * t);
}

__global__ __cluster_dims__(2) void compare() {
    __shared__ Wide own[KINDS], by_peer[KINDS];
    const auto cluster = cooperative_groups::this_cluster();
    const int t = threadIdx.x;
    if (t < KINDS) own[t] = by_peer[t] = t == 2 || t == 3 ? ~0ull : 0;
    cluster.sync();
    update(own, t);
    update(cluster.map_shared_rank(by_peer, cluster.block_rank() ^ 1), t);
    cluster.sync();
    const char *names[KINDS] = {"add", "max", "min", "and", "or", "xor"};
    for (int kind = 0; kind < KINDS && t == 0 && blockIdx.x == 0; kind++) {
        printf("%s %s\n", names[kind], own[kind] == by_peer[kind] ? "is atomic" : "loses updates");
    }
}

int main() {
    compare<<<2, THREADS>>>();
    cudaDeviceSynchronize();
}
