#!/usr/bin/env python3
"""Prints for which exponents FCHK sends a float division to its slow path. Needs a GPU, nvcc and CuPy.

No PTX exposes FCHK, so the division's call of its slow path is replaced by an exit.
Each line is a numerator's exponent field, then the first and last of the divisor's that stay fast.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import cupy  # type: ignore[import-not-found]
import numpy

KERNEL = """extern "C" __global__ void divide(int *done, const float *a, const float *b) {
    const int i = blockIdx.x * 256 + threadIdx.x;
    done[i] = __float_as_int(a[i] / b[i]) | 1;
}"""


def encoding(listing: str, opcode: str) -> bytes:
    found = re.search(rf"\*/ +{opcode}.*0x(\w{{16}}) \*/\s+/\* 0x(\w{{16}})", listing)
    assert found
    return b"".join(int(word, 16).to_bytes(8, "little") for word in found.groups())


with tempfile.TemporaryDirectory() as folder:
    source, cubin = Path(folder, "divide.cu"), Path(folder, "divide.cubin")
    source.write_text(KERNEL)
    subprocess.run(["nvcc", "-arch=sm_90", "-cubin", source, "-o", cubin], check=True)
    listing = subprocess.check_output(["nvdisasm", "-hex", cubin], text=True)
    cubin.write_bytes(cubin.read_bytes().replace(encoding(listing, "CALL"), encoding(listing, "EXIT")))
    divide = cupy.RawModule(path=str(cubin)).get_function("divide")
    exponents = numpy.indices((256, 256), dtype=numpy.uint32) << 23
    outcomes = []
    for fractions in [(0, 0), (0x7FFFFF, 0), (0, 0x7FFFFF), (0x80123456, 0x654321)]:
        a, b = (cupy.asarray(field | numpy.uint32(bits)) for field, bits in zip(exponents, fractions, strict=True))
        done = cupy.zeros_like(a)
        divide((256,), (256,), (done, a, b))
        outcomes.append(done.get() != 0)
    assert all((outcome == outcomes[0]).all() for outcome in outcomes), "it depends on more than the exponents"
    for numerator, row in enumerate(outcomes[0]):
        fast = row.nonzero()[0]
        assert len(fast) == 0 or len(fast) == fast[-1] - fast[0] + 1
        print(numerator, *fast[:1], *fast[-1:])
