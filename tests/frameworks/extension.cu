// An operator that doubles a tensor, and can be told to go too far or to use a stale address.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

__global__ void twice(const float *from, float *to, int count, int extra) {
    const int at = threadIdx.x;
    float value = 0;
    if (at < count) {
        value = 2 * from[at];  // expect: uninit-global, use-after-free
    }
    if (at < count + extra) {
        to[at] = value;  // expect: out-of-bounds
    }
}

void twice_at(int64_t address, at::Tensor to, int64_t extra) {
    twice<<<1, 256, 0, c10::cuda::getCurrentCUDAStream()>>>((float *)address, to.data_ptr<float>(), to.numel(), extra);
}

TORCH_LIBRARY(planted, library) { library.def("twice(int address, Tensor(a!) to, int extra=0) -> ()", twice_at); }
