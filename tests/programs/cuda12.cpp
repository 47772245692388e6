// Built against CUDA 12. Each structure ends where its page does, so a call that goes past it crashes.
#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>
#include <cstdio>

template <class T>
T *at_end_of_page() {
    const size_t page = sysconf(_SC_PAGESIZE);
    char *pages = (char *)mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    return (T *)(pages + page) - 1;
}

int main() {
    void *buffer;
    cudaMalloc(&buffer, 256);
    auto *pointer = at_end_of_page<cudaPointerAttributes>();
    cudaPointerGetAttributes(pointer, buffer);
    std::printf("pointer %d\n", pointer->type == cudaMemoryTypeDevice && pointer->devicePointer == buffer);

    auto *device = at_end_of_page<cudaDeviceProp>();
    cudaGetDeviceProperties(device, 0);
    std::printf("device %d %d %zu\n", device->multiProcessorCount, device->clockRate > 0,
                device->reservedSharedMemPerBlock);

    const cudaChannelFormatDesc format{32, 0, 0, 0, cudaChannelFormatKindFloat};
    auto *given = at_end_of_page<cudaResourceDesc>();
    auto *found = at_end_of_page<cudaResourceDesc>();
    given->resType = cudaResourceTypeLinear;
    given->res.linear = {buffer, format, 256};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, given, at_end_of_page<cudaTextureDesc>(), nullptr);
    cudaGetTextureObjectResourceDesc(found, texture);
    std::printf("texture %zu\n", found->res.linear.sizeInBytes);

    given->resType = cudaResourceTypeArray;
    cudaMallocArray(&given->res.array.array, &format, 8, 8, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface;
    cudaCreateSurfaceObject(&surface, given);
    cudaGetSurfaceObjectResourceDesc(found, surface);
    std::printf("surface %d\n", found->res.array.array == given->res.array.array);
    return cudaGetLastError();
}
