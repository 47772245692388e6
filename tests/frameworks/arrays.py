"""CuPy's product and transform, and a kernel that writes past the end of an array."""

import cupy
import numpy

clear = cupy.RawKernel(
    r"""
extern "C" __global__ void clear(float *values) {
    values[threadIdx.x] = 0;  // expect: out-of-bounds
}
""",
    "clear",
)

on_host = numpy.random.default_rng(0).random((6, 10), dtype=numpy.float32)
matrix = cupy.asarray(on_host)
print("product", numpy.allclose((matrix @ matrix.T + 1).get(), on_host @ on_host.T + 1))
print("transform", numpy.allclose(cupy.fft.rfft(matrix).get(), numpy.fft.rfft(on_host), atol=1e-5))
clear((1,), (64,), (matrix,))
