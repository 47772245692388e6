// NVTX's memory annotations, with which a pool says which of its bytes are in use. A toolkit need not have their
// headers, so the layouts of that public interface are repeated here.
#include "client.h"

#include <algorithm>

namespace {

constexpr uint16_t MEMORY_MODULE = 1, MEMORY_COMPATIBILITY = 0x0102;
constexpr uint32_t SUB_ALLOCATOR = 1, VIRTUAL_ADDRESS = 1;

// Their places in NVTX's table of functions.
enum NvtxMemoryCall { ADD_POOL, REMOVE_POOL, RESET_POOL, ADD_REGIONS, RESIZE_REGIONS, REMOVE_REGIONS };

struct NvtxBytes {
    size_t size;
    const void *start;
};

struct NvtxPool {
    uint16_t compatibility, size;
    uint32_t reserved, usage, type;
    size_t description_size;
    const NvtxBytes *description;
};

// An array whose elements may be larger than we know.
template <class T>
struct NvtxList {
    size_t count, element_size;
    const char *elements;

    const T &operator[](size_t index) const { return *reinterpret_cast<const T *>(elements + index * element_size); }
};

struct NvtxNewRegions {
    uint16_t compatibility, size;
    uint32_t type;
    const NvtxBytes *pool;
    NvtxList<NvtxBytes> regions;
    const void **handles;
};

template <class T>
struct NvtxBatch {
    uint16_t compatibility, size;
    uint32_t type;
    NvtxList<T> regions;
};

// A pool's handle is its entry here, and a region's is its start.
auto &described_pools = *new std::vector<const NvtxBytes *>;

void tell_of(const char *api, NvtxMemoryCall call, NvtxBytes bytes) {
    const Api named(api);
    if (is_device_address(bytes.start)) gpu::change_pool(call, bytes.start, bytes.size);
}

const NvtxBytes *add_pool(const void *, const NvtxPool *pool) {
    if (!pool || pool->type != VIRTUAL_ADDRESS || !pool->description) return nullptr;
    auto *bytes = new NvtxBytes(*pool->description);
    // Other uses describe a layout, and leave all of its bytes valid.
    if (pool->usage != SUB_ALLOCATOR) return bytes;
    tell_of("nvtxMemHeapRegister", ADD_POOL, *bytes);
    const Lock lock;
    described_pools.push_back(bytes);
    return bytes;
}

std::vector<const NvtxBytes *> current_pools() {
    const Lock lock;
    return described_pools;
}

void remove_pool(const void *, const NvtxBytes *pool) {
    {
        const Lock lock;
        const auto found = std::find(described_pools.begin(), described_pools.end(), pool);
        if (found == described_pools.end()) return;
        described_pools.erase(found);
    }
    tell_of("nvtxMemHeapUnregister", REMOVE_POOL, *pool);
    delete pool;
}

// A null handle means every pool.
void reset_pool(const void *, const NvtxBytes *wanted) {
    for (const NvtxBytes *pool : current_pools())
        if (!wanted || pool == wanted) tell_of("nvtxMemHeapReset", RESET_POOL, *pool);
}

void add_regions(const void *, const NvtxNewRegions *batch) {
    if (!batch || batch->type != VIRTUAL_ADDRESS) return;
    for (size_t index = 0; index < batch->regions.count; index++) {
        // An empty region may share its start with another.
        const NvtxBytes region = batch->regions[index].size ? batch->regions[index] : NvtxBytes{};
        tell_of("nvtxMemRegionsRegister", ADD_REGIONS, region);
        if (batch->handles) batch->handles[index] = region.start;
    }
}

void resize_regions(const void *, const NvtxBatch<NvtxBytes> *batch) {
    if (!batch || batch->type != VIRTUAL_ADDRESS) return;
    for (size_t index = 0; index < batch->regions.count; index++)
        tell_of("nvtxMemRegionsResize", RESIZE_REGIONS, batch->regions[index]);
}

void remove_regions(const void *, const NvtxBatch<const void *> *batch) {
    for (size_t index = 0; batch && index < batch->regions.count; index++)
        tell_of("nvtxMemRegionsUnregister", REMOVE_REGIONS, {0, batch->regions[index]});
}

}  // namespace

struct NvtxModule {
    struct Segment {
        size_t id, slot_count;
        void **slots;
    };
    uint16_t version, size, id, compatibility;
    size_t segment_count;
    Segment *segments;
};

extern "C" int InitializeInjectionNvtxExtension(const NvtxModule *module) {
    const bool is_ours = module->id == MEMORY_MODULE && module->compatibility == MEMORY_COMPATIBILITY;
    if (!is_ours || module->segment_count == 0 || module->segments[0].slot_count <= REMOVE_REGIONS) return 1;
    void **slots = module->segments[0].slots;
    slots[ADD_POOL] = reinterpret_cast<void *>(add_pool);
    slots[REMOVE_POOL] = reinterpret_cast<void *>(remove_pool);
    slots[RESET_POOL] = reinterpret_cast<void *>(reset_pool);
    slots[ADD_REGIONS] = reinterpret_cast<void *>(add_regions);
    slots[RESIZE_REGIONS] = reinterpret_cast<void *>(resize_regions);
    slots[REMOVE_REGIONS] = reinterpret_cast<void *>(remove_regions);
    return 1;
}
