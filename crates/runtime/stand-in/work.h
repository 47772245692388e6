// Work that can go on a stream or into a graph. Each function returns the node that it has made, if any.
#pragma once
#include "client.h"

using Submitted = Answer<cudaGraphNode_t>;

inline Submitted refused(const std::string &reason) { return {fail(cudaErrorInvalidValue, reason)}; }

// copies.cpp
Submitted copy(gpu::Target target, Word to, Word from, size_t bytes, cudaMemcpyKind kind);
Submitted copy(gpu::Target target, const cudaMemcpy3DParms *what);
Submitted copy(gpu::Target target, const CUDA_MEMCPY3D *what);
Submitted copy_to_symbol(gpu::Target target, const void *symbol, const void *from, size_t bytes, size_t offset,
                         cudaMemcpyKind kind);
Submitted copy_from_symbol(gpu::Target target, void *to, const void *symbol, size_t bytes, size_t offset,
                           cudaMemcpyKind kind);
Submitted fill(gpu::Target target, const cudaMemsetParams *what);

// launches.cpp. The arguments are pointed to one by one, or packed in the driver's `extra`.
struct Configuration {
    dim3 grid, block;
    size_t shared;
    const cudaLaunchAttribute *attributes;
    unsigned attribute_count;
};

Submitted launch(gpu::Target target, const void *function, const Configuration &how, void **arguments,
                 void **extra = nullptr);
void apply_attribute(gpu::KernelLaunch &launch, int which, const cudaLaunchAttributeValue &value);

// streams.cpp
Submitted use_values(gpu::Target target, const CUstreamBatchMemOpParams *operations, unsigned count);
