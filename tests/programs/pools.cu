// Memory that a GPU takes as valid: a pool's gaps, a thread's own array, and a table too large for an int.
#include <cooperative_groups.h>
#include <cstdio>
#include <nvtx3/nvToolsExtMem.h>

__global__ void past_region(int *words) { words[threadIdx.x] = 1; }      // expect: out-of-bounds
__global__ void after_return(int *words) { words[threadIdx.x] = 2; }     // expect: use-after-free
__global__ void after_reset(int *words) { words[threadIdx.x] = 3; }      // expect: use-after-free
__global__ void within_region(int *words) { words[threadIdx.x] = 4; }

__global__ void never_cleared(int *words) {
    int counts[40];
    for (int i = 0; i < 8; i++) counts[words[i] + i] += 1;  // expect: uninit-local
    words[32 + threadIdx.x] = counts[words[0] + 5] * 3;
}

__global__ void undefined_through_the_stack(int *words) {
    __shared__ int unset[32];
    int own[40] = {};
    own[words[0]] = ((volatile int *)unset)[threadIdx.x];  // expect: uninit-shared
    words[32 + threadIdx.x] = own[words[1]] + 1;
}

__global__ void only_the_written_part(int *words) {
    char letters[40];
    for (int i = 0; i < words[0]; i++) letters[i] = i;
    words[32 + threadIdx.x] = letters[threadIdx.x % words[1]] + 1;
}

__global__ void bit_fields(int *words) {
    const auto warp = cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block());
    struct {
        unsigned low : 3, high : 9;
    } fields[8];
    fields[words[0]].low = 1;
    fields[words[0]].high = threadIdx.x;
    words[32 + threadIdx.x] = fields[words[1]].high + warp.meta_group_size();
}

__global__ void sized_at_run_time(int *words) {
    int *own = (int *)alloca(16 * words[0]);
    for (int i = 0; i < 4 * words[0]; i++) own[i] = i;
    words[32 + threadIdx.x] = own[words[1]];
}

__global__ void wide_table(char *table, int row, int width) {
    const int start = row * width;  // expect: out-of-bounds
    table[start] = 1;
}

template <class Batch> Batch batch() { return {NVTX_EXT_COMPATID_MEM, sizeof(Batch)}; }

int main() {
    int *memory, last;
    cudaMalloc(&memory, 4096);
    const nvtxDomainHandle_t domain = nvtxDomainCreateA("pool");
    nvtxMemVirtualRangeDesc_t whole = {4096, memory}, ranges[] = {{128, memory}, {128, memory + 256}};
    auto pool = batch<nvtxMemHeapDesc_t>();
    pool.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
    pool.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    pool.typeSpecificDescSize = sizeof whole;
    pool.typeSpecificDesc = &whole;
    auto regions = batch<nvtxMemRegionsRegisterBatch_t>();
    regions.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    regions.heap = nvtxMemHeapRegister(domain, &pool);
    regions.regionCount = 2;
    regions.regionDescElementSize = sizeof *ranges;
    regions.regionDescElements = ranges;
    nvtxMemRegionsRegister(domain, &regions);
    past_region<<<1, 33>>>(memory);
    cudaMemcpy(&last, memory + 32, sizeof last, cudaMemcpyDeviceToHost);  // expect: out-of-bounds
    std::printf("%d", last);

    ranges[0].size = 256;
    auto resized = batch<nvtxMemRegionsResizeBatch_t>();
    resized.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    resized.regionDescCount = 1;
    resized.regionDescElementSize = sizeof *ranges;
    resized.regionDescElements = ranges;
    nvtxMemRegionsResize(domain, &resized);
    within_region<<<1, 64>>>(memory);

    const nvtxMemRegionRef_t second = {memory + 256};
    auto returned = batch<nvtxMemRegionsUnregisterBatch_t>();
    returned.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
    returned.refCount = 1;
    returned.refElementSize = sizeof second;
    returned.refElements = &second;
    within_region<<<1, 32>>>(memory + 256);
    nvtxMemRegionsUnregister(domain, &returned);
    after_return<<<1, 32>>>(memory + 256);
    nvtxMemHeapReset(domain, regions.heap);
    after_reset<<<1, 32>>>(memory);
    nvtxMemHeapUnregister(domain, regions.heap);
    within_region<<<1, 1024>>>(memory);

    for (auto kernel : {never_cleared, undefined_through_the_stack, only_the_written_part, bit_fields, sized_at_run_time}) {
        kernel<<<1, 32>>>(memory);
    }
    char *table;
    cudaMalloc(&table, 530000ull * 4096);
    wide_table<<<1, 1>>>(table, 529000, 4096);
}
