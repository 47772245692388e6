// A tensor map, in the fields that the engine's tensor_map.rs reads.
#include "client.h"

namespace {

// By CUtensorMapDataType.
constexpr struct {
    uint32_t bytes, code;
} TENSOR_TYPES[] = {{1, 0}, {2, 1}, {4, 2},  {4, 3}, {8, 4}, {8, 5}, {2, 6},
                    {4, 7}, {8, 9}, {2, 10}, {4, 8}, {4, 7}, {4, 8}};

cudaError_t bad_tensor(const char *why) { return fail(cudaErrorInvalidValue, why); }

cudaError_t place_tensor(CUtensorMap *map, void *start) {
    if (!map || uintptr_t(map) % 64) return bad_tensor("the map must lie at a multiple of 64 bytes");
    if (uintptr_t(start) % 16) return bad_tensor("the tensor must start at a multiple of 16 bytes");
    return std::memcpy(map, &start, sizeof start), cudaSuccess;
}

cudaError_t encode_tiled(CUtensorMap *map, unsigned type, unsigned rank, void *start, const cuuint64_t *sizes,
                         const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps, unsigned interleave,
                         unsigned swizzle, unsigned promotion, unsigned fill) {
    if (type >= std::size(TENSOR_TYPES) || swizzle > CU_TENSOR_MAP_SWIZZLE_128B || interleave)
        return cudaError_t(unsupported("a tensor map that is interleaved, or has Blackwell's types or swizzles"));
    if (rank < 1 || rank > 5 || !sizes || !box || !steps || (rank > 1 && !strides))
        return bad_tensor("a tensor has 1 to 5 axes, each with a size, a stride, a box and a step");
    if (promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B || fill > (type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16))
        return bad_tensor("there is no such promotion, or no such fill for this type");
    const uint32_t row_bytes = box[0] * TENSOR_TYPES[type].bytes;
    if (row_bytes % 16 || (swizzle && row_bytes > 16u << swizzle))
        return bad_tensor("a row of the box must be a multiple of 16 bytes, and no wider than the swizzle");
    uint32_t words[sizeof *map / 4]{};
    words[2] = (rank - 1) << 4 | TENSOR_TYPES[type].code << 7 | swizzle << 13 | fill << 15 |
               (type >= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32) << 16 | promotion << 17;
    for (unsigned axis = 0; axis < rank; axis++) {
        if (sizes[axis] - 1 > UINT32_MAX || box[axis] - 1 > 255 || steps[axis] - 1 > 7)
            return bad_tensor("sizes run from 1 to 2^32, boxes to 256, and steps to 8");
        words[8 + axis] = sizes[axis] - 1;
        words[13] |= (steps[axis] - 1) << 3 * axis;
        words[13 + (axis + 3) / 4] |= (box[axis] - 1) << (axis + 3) % 4 * 8;
        if (!axis) continue;
        const uint64_t stride = strides[axis - 1];
        if (stride % 16 || stride >> 40)
            return bad_tensor("strides count bytes, and must be multiples of 16 below 2^40");
        words[2 + axis] = stride >> 4, words[7] |= stride >> 36 << 4 * (axis - 1);
    }
    const cudaError_t status = place_tensor(map, start);
    if (!status) std::memcpy((char *)map + sizeof start, words + 2, sizeof words - sizeof start);
    return status;
}

}  // namespace

DRIVER_CALL(cuTensorMapEncodeTiled,
            encode_tiled(map, type, rank, start, sizes, strides, box, steps, interleave, swizzle, promotion, fill),
            CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *start, const cuuint64_t *sizes,
            const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps, CUtensorMapInterleave interleave,
            CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
DRIVER_CALL(cuTensorMapReplaceAddress, place_tensor(map, start), CUtensorMap *map, void *start)
