// Correct bulk copies: one that goes to both blocks of a cluster, and one from each of several lanes.
#include <cstdint>
#include <cstdio>
#include <cuda.h>

__device__ void cluster_barrier() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

__global__ __cluster_dims__(2) void multicast(const __grid_constant__ CUtensorMap map, int *out, uint16_t blocks) {
    __shared__ alignas(128) int tile[64];
    __shared__ alignas(8) uint64_t arrived;
    const unsigned barrier = __cvta_generic_to_shared(&arrived), target = __cvta_generic_to_shared(tile);
    asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;" ::"r"(barrier)
                 : "memory");
    cluster_barrier();
    if (blockIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.tile.mbarrier::complete_tx::bytes.multicast::cluster"
                     " [%0], [%1, {0}], [%2], %3;" ::"r"(target), "l"(&map), "r"(barrier), "h"(blocks)
                     : "memory");
    }
    asm volatile("{.reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra W;}" ::"r"(barrier) : "memory");
    out[blockIdx.x] = tile[0];
    cluster_barrier();
}

__global__ void a_row_from_each_lane(int *out) {
    __shared__ alignas(128) int rows[8][4];
    int *row = rows[threadIdx.x];
    for (int column = 0; column < 4; column++) row[column] = threadIdx.x + 1;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    const unsigned source = __cvta_generic_to_shared(row);
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;" ::"l"(out + 4 * threadIdx.x), "r"(source)
                 : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

int main() {
    int *data, host[32];
    cudaMalloc(&data, 512);
    cudaMemset(data, 1, 512);
    static CUtensorMap map;
    const cuuint64_t elements = 64, no_stride = 0;
    const cuuint32_t box = 64, step = 1;
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, data, &elements, &no_stride, &box, &step, {}, {}, {}, {});
    cudaMemset(data + 64, 0, 8);
    multicast<<<2, 1>>>(map, data + 64, 3);
    cudaMemcpy(host, data + 64, 8, cudaMemcpyDeviceToHost);
    std::printf("%x %x", host[0], host[1]);
    a_row_from_each_lane<<<1, 8>>>(data);
    cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);
    for (int row = 0; row < 8; row++) std::printf(" %d", host[4 * row]);
    cudaFree(data);
}
