// CUDA arrays, and the texture and surface objects that read them.
#include <map>

#include "client.h"

namespace {

gpu::Format format_of(const cudaChannelFormatDesc &format) {
    return {{format.x, format.y, format.z, format.w}, format.f};
}

gpu::Format format_of(CUarray_format format, unsigned channels) {
    // An integer format's low bits give its width, and the next its sign.
    const bool is_float = format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT;
    const bool is_unsigned = format <= CU_AD_FORMAT_UNSIGNED_INT32;
    const int bits = is_float ? format : 4 << (is_unsigned ? format & 3 : (format & 3) + 1);
    gpu::Format plain{{bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 3 ? bits : 0},
                      cudaChannelFormatKindNV12};
    if (format <= CU_AD_FORMAT_SIGNED_INT32)
        plain.kind = is_unsigned ? cudaChannelFormatKindUnsigned : cudaChannelFormatKindSigned;
    if (is_float) plain.kind = cudaChannelFormatKindFloat;
    return plain;
}

CUarray_format drivers_format_of(const gpu::Format &format) {
    const int bits = format.bits[0];
    if (format.kind == cudaChannelFormatKindFloat) return CUarray_format(bits);
    return CUarray_format(
        (format.kind == cudaChannelFormatKindSigned ? CU_AD_FORMAT_SIGNED_INT8 : CU_AD_FORMAT_UNSIGNED_INT8) +
        bits / 16);
}

cudaError_t create_array(cudaArray_t *array, const cudaChannelFormatDesc *format, cudaExtent size, unsigned flags) {
    REQUIRE(array && format);
    return gpu::create_array(format_of(*format), {size.width, size.height, size.depth}, flags).into(array);
}

cudaError_t create_mipmap(cudaMipmappedArray_t *array, const cudaChannelFormatDesc *format, cudaExtent size,
                          unsigned levels, unsigned flags) {
    REQUIRE(array && format);
    return gpu::create_mipmap(format_of(*format), {size.width, size.height, size.depth}, flags, levels).into(array);
}

cudaError_t create_drivers_array(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *is) {
    REQUIRE(array && is);
    return gpu::create_array(format_of(is->Format, is->NumChannels), {is->Width, is->Height, is->Depth}, is->Flags)
        .into(array);
}

cudaError_t create_drivers_array(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *is) {
    REQUIRE(is);
    const CUDA_ARRAY3D_DESCRIPTOR whole{is->Width, is->Height, 0, is->Format, is->NumChannels, 0};
    return create_drivers_array(array, &whole);
}

cudaError_t create_drivers_mipmap(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *is, unsigned levels) {
    REQUIRE(array && is);
    return gpu::create_mipmap(format_of(is->Format, is->NumChannels), {is->Width, is->Height, is->Depth}, is->Flags,
                              levels)
        .into(array);
}

cudaError_t describe_array(cudaChannelFormatDesc *format, cudaExtent *size, unsigned *flags, const void *array) {
    const auto found = gpu::describe_array(cudaArray_t(array));
    TRY(found);
    const auto &[x, y, z, w] = found->format.bits;
    offer(format, cudaChannelFormatDesc{x, y, z, w, cudaChannelFormatKind(found->format.kind)});
    offer(size, cudaExtent{found->size[0].bits, found->size[1].bits, found->size[2].bits});
    offer(flags, found->flags);
    return cudaSuccess;
}

template <class Descriptor>
cudaError_t describe_drivers_array(Descriptor *is, CUarray array) {
    REQUIRE(is);
    const auto found = gpu::describe_array(cudaArray_t(array));
    TRY(found);
    const auto &[x, y, z, w] = found->format.bits;
    is->Width = found->size[0].bits;
    is->Height = found->size[1].bits;
    is->Format = drivers_format_of(found->format);
    is->NumChannels = (x + y + z + w) / x;
    if constexpr (std::is_same_v<Descriptor, CUDA_ARRAY3D_DESCRIPTOR>) {
        is->Depth = found->size[2].bits;
        is->Flags = found->flags;
    }
    return cudaSuccess;
}

// An object's descriptions as the program gave them, which it can ask for again.
struct Described {
    std::string resource, sampling;
};

std::map<uint64_t, Described> &described_objects() {
    static auto &all = *new std::map<uint64_t, Described>;
    return all;
}

// The driver's and the runtime's start alike, and their plain memory has its pointer and its sizes in the same places.
template <class Description>
gpu::Resource resource_of(const Description &from, gpu::Format format) {
    const auto &rows = from.res.pitch2D;
    const Word first = rows.devPtr;
    return {gpu::ResourceType(from.resType),
            cudaArray_t(first),
            cudaMipmappedArray_t(first),
            first,
            format,
            rows.width,
            rows.height,
            rows.pitchInBytes};
}

template <class Description>
gpu::Sampling sampling_of(const Description &how) {
    gpu::Sampling sampling;
    sampling.blends_texels = how.filterMode;
    sampling.blends_levels = how.mipmapFilterMode;
    sampling.edges = {how.addressMode[0], how.addressMode[1], how.addressMode[2]};
    sampling.border = {how.borderColor[0], how.borderColor[1], how.borderColor[2], how.borderColor[3]};
    sampling.level_bias = how.mipmapLevelBias;
    sampling.level_range = {how.minMipmapLevelClamp, how.maxMipmapLevelClamp};
    return sampling;
}

cudaError_t create_object(unsigned long long *handle, gpu::Resource resource, gpu::Sampling sampling,
                          Described described, const void *view) {
    if (view) return cudaError_t(unsupported("a texture with a resource view"));
    if (resource.resource_type > gpu::ResourceType::Rows)
        return fail(cudaErrorInvalidValue, "there is no such type of resource");
    TRY(gpu::create_texture(resource, sampling).into(handle));
    const Lock lock;
    described_objects()[*handle] = described;
    return cudaSuccess;
}

cudaError_t create_texture(unsigned long long *handle, const cudaResourceDesc *from, const cudaTextureDesc *how,
                           const void *view) {
    REQUIRE(from && how);
    gpu::Sampling sampling = sampling_of(*how);
    sampling.reading = how->readMode == cudaReadModeNormalizedFloat ? gpu::Reading::Fractions : gpu::Reading::Elements;
    sampling.normalizes_coordinates = how->normalizedCoords;
    sampling.is_srgb_or_seamless = how->sRGB || how->seamlessCubemap;
    return create_object(handle, resource_of(*from, format_of(from->res.pitch2D.desc)), sampling,
                         {bytes_of(*from), bytes_of(*how)}, view);
}

cudaError_t create_texture(unsigned long long *handle, const CUDA_RESOURCE_DESC *from, const CUDA_TEXTURE_DESC *how,
                           const void *view) {
    REQUIRE(from && how);
    gpu::Sampling sampling = sampling_of(*how);
    sampling.reading = how->flags & CU_TRSF_READ_AS_INTEGER ? gpu::Reading::Elements : gpu::Reading::FractionsIfNarrow;
    sampling.normalizes_coordinates = how->flags & CU_TRSF_NORMALIZED_COORDINATES;
    sampling.is_srgb_or_seamless = how->flags & (CU_TRSF_SRGB | CU_TRSF_SEAMLESS_CUBEMAP);
    const gpu::Format format = format_of(from->res.pitch2D.format, from->res.pitch2D.numChannels);
    return create_object(handle, resource_of(*from, format), sampling, {bytes_of(*from), bytes_of(*how)}, view);
}

template <class Sampling, class Resource>
cudaError_t create_surface(unsigned long long *handle, const Resource *from) {
    if (from && int(from->resType) != cudaResourceTypeArray)
        return fail(cudaErrorInvalidValue, "a surface must be a CUDA array");
    const Sampling none{};
    return create_texture(handle, from, &none, nullptr);
}

cudaError_t destroy_object(uint64_t handle) {
    TRY(gpu::destroy_texture(handle));
    const Lock lock;
    described_objects().erase(handle);
    return cudaSuccess;
}

template <class Description>
cudaError_t describe_object(Description *is, uint64_t handle, std::string Described::*part) {
    const Lock lock;
    const auto found = described_objects().find(handle);
    if (found == described_objects().end())
        return fail(cudaErrorInvalidValue, "the object was never created, or has been destroyed");
    return answer(is, from_bytes<Description>(found->second.*part));
}

}  // namespace

extern "C" cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

RUNTIME_CALL(cudaMallocArray, create_array(array, format, {width, height, 0}, flags), cudaArray_t *array,
             const cudaChannelFormatDesc *format, size_t width, size_t height, unsigned flags)
RUNTIME_CALL(cudaMalloc3DArray, create_array(array, format, size, flags), cudaArray_t *array,
             const cudaChannelFormatDesc *format, cudaExtent size, unsigned flags)
RUNTIME_CALL(cudaFreeArray, gpu::free_array(array), cudaArray_t array)
RUNTIME_CALL(cudaMallocMipmappedArray, create_mipmap(array, format, size, levels, flags), cudaMipmappedArray_t *array,
             const cudaChannelFormatDesc *format, cudaExtent size, unsigned levels, unsigned flags)
RUNTIME_CALL(cudaGetMipmappedArrayLevel, gpu::mipmap_level(cudaMipmappedArray_t(array), index).into(level),
             cudaArray_t *level, cudaMipmappedArray_const_t array, unsigned index)
RUNTIME_CALL(cudaFreeMipmappedArray, gpu::free_mipmap(array), cudaMipmappedArray_t array)
RUNTIME_CALL(cudaArrayGetInfo, describe_array(format, size, flags, array), cudaChannelFormatDesc *format,
             cudaExtent *size, unsigned *flags, cudaArray_t array)
RUNTIME_CALL(cudaGetChannelDesc, describe_array(format, nullptr, nullptr, array), cudaChannelFormatDesc *format,
             cudaArray_const_t array)

RUNTIME_CALL(cudaCreateTextureObject, create_texture(texture, from, how, view), cudaTextureObject_t *texture,
             const cudaResourceDesc *from, const cudaTextureDesc *how, const cudaResourceViewDesc *view)
RUNTIME_CALL(cudaCreateSurfaceObject, create_surface<cudaTextureDesc>(surface, from), cudaSurfaceObject_t *surface,
             const cudaResourceDesc *from)
RUNTIME_CALL(cudaDestroyTextureObject, destroy_object(texture), cudaTextureObject_t texture)
RUNTIME_CALL(cudaDestroySurfaceObject, destroy_object(surface), cudaSurfaceObject_t surface)
RUNTIME_CALL(cudaGetTextureObjectResourceDesc, describe_object(is, texture, &Described::resource), cudaResourceDesc *is,
             cudaTextureObject_t texture)
RUNTIME_CALL(cudaGetSurfaceObjectResourceDesc, describe_object(is, surface, &Described::resource), cudaResourceDesc *is,
             cudaSurfaceObject_t surface)
RUNTIME_CALL(cudaGetTextureObjectTextureDesc, describe_object(is, texture, &Described::sampling), cudaTextureDesc *is,
             cudaTextureObject_t texture)

CONTEXT_CALL(cuArrayCreate, create_drivers_array(array, is), CUarray *array, const CUDA_ARRAY_DESCRIPTOR *is)
CONTEXT_CALL(cuArray3DCreate, create_drivers_array(array, is), CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *is)
CONTEXT_CALL(cuMipmappedArrayCreate, create_drivers_mipmap(array, is, levels), CUmipmappedArray *array,
             const CUDA_ARRAY3D_DESCRIPTOR *is, unsigned levels)
DRIVER_CALL(cuArrayGetDescriptor, describe_drivers_array(is, array), CUDA_ARRAY_DESCRIPTOR *is, CUarray array)
DRIVER_CALL(cuArray3DGetDescriptor, describe_drivers_array(is, array), CUDA_ARRAY3D_DESCRIPTOR *is, CUarray array)
CONTEXT_CALL(cuTexObjectCreate, create_texture(texture, from, how, view), CUtexObject *texture,
             const CUDA_RESOURCE_DESC *from, const CUDA_TEXTURE_DESC *how, const CUDA_RESOURCE_VIEW_DESC *view)
CONTEXT_CALL(cuSurfObjectCreate, create_surface<CUDA_TEXTURE_DESC>(surface, from), CUsurfObject *surface,
             const CUDA_RESOURCE_DESC *from)
DRIVER_CALL(cuTexObjectGetResourceDesc, describe_object(is, texture, &Described::resource), CUDA_RESOURCE_DESC *is,
            CUtexObject texture)
DRIVER_CALL(cuSurfObjectGetResourceDesc, describe_object(is, surface, &Described::resource), CUDA_RESOURCE_DESC *is,
            CUsurfObject surface)
DRIVER_CALL(cuTexObjectGetTextureDesc, describe_object(is, texture, &Described::sampling), CUDA_TEXTURE_DESC *is,
            CUtexObject texture)
SAME_CALL(cuArrayDestroy, cudaFreeArray)
SAME_CALL(cuMipmappedArrayGetLevel, cudaGetMipmappedArrayLevel)
SAME_CALL(cuMipmappedArrayDestroy, cudaFreeMipmappedArray)
SAME_CALL(cuTexObjectDestroy, cudaDestroyTextureObject)
SAME_CALL(cuSurfObjectDestroy, cudaDestroySurfaceObject)
