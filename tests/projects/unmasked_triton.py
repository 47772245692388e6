"""A Triton store that takes its whole tile, where the array ends sooner."""

import ctypes

import numpy as np
import triton
import triton.language as tl


class Tensor:
    """All that Triton asks of a tensor."""

    def __init__(self, count):
        self.dtype, self.address = np.dtype(np.float32), ctypes.c_void_p()
        assert ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(self.address), 4 * count) == 0

    def data_ptr(self):
        return self.address.value


@triton.jit
def fill(out, TILE: tl.constexpr):
    tl.store(out + tl.arange(0, TILE), 1.0)  # expect: out-of-bounds


triton.runtime.driver.active.set_current_device(0)
fill[(1,)](Tensor(100), TILE=128)
