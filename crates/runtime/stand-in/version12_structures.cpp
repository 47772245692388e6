// The calls whose structures grew in CUDA 13, as programs built with CUDA 12 make them.
// Only reserved fields were added, at the end. cudaDeviceProp, which also lost some, is in version12.cpp.
#include "client.h"

#if CUDART_VERSION >= 13000
namespace {

constexpr size_t OLD_POINTER_ATTRIBUTES_BYTES = 24;
constexpr size_t OLD_RESOURCE_BYTES = 64;

template <class Whole, class Key>
cudaError_t answer_in_part(void *old, size_t old_bytes, cudaError_t (*call)(Whole *, Key), Key key) {
    Whole whole{};
    const cudaError_t status = call(old ? &whole : nullptr, key);
    if (!status) std::memcpy(old, &whole, old_bytes);
    return status;
}

class WholeResource {
    cudaResourceDesc whole{};
    bool is_given;

   public:
    explicit WholeResource(const void *old) : is_given(old) {
        if (old) std::memcpy(&whole, old, OLD_RESOURCE_BYTES);
    }

    const cudaResourceDesc *get() const { return is_given ? &whole : nullptr; }
};

}  // namespace

extern "C" {

cudaError_t CUDA12(cudaPointerGetAttributes)(void *old, const void *pointer) {
    return answer_in_part(old, OLD_POINTER_ATTRIBUTES_BYTES, cudaPointerGetAttributes, pointer);
}

cudaError_t CUDA12(cudaGetTextureObjectResourceDesc)(void *old, cudaTextureObject_t texture) {
    return answer_in_part(old, OLD_RESOURCE_BYTES, cudaGetTextureObjectResourceDesc, texture);
}

cudaError_t CUDA12(cudaGetSurfaceObjectResourceDesc)(void *old, cudaSurfaceObject_t surface) {
    return answer_in_part(old, OLD_RESOURCE_BYTES, cudaGetSurfaceObjectResourceDesc, surface);
}

// A view is refused before it is read.
cudaError_t CUDA12(cudaCreateTextureObject)(cudaTextureObject_t *texture, const void *old,
                                            const cudaTextureDesc *sampling, const cudaResourceViewDesc *view) {
    return cudaCreateTextureObject(texture, WholeResource(old).get(), sampling, view);
}

cudaError_t CUDA12(cudaCreateSurfaceObject)(cudaSurfaceObject_t *surface, const void *old) {
    return cudaCreateSurfaceObject(surface, WholeResource(old).get());
}

}  // extern "C"
#endif
