"""The layout of the measurements that measure.py writes and fit.py reads."""

import lzma
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]

# In the order of the switch in probe.cu.
FUNCTIONS = ["rcp", "rsq", "sqrt", "ex2", "lg2", "sin", "cos", "tanh", "rcp64h", "rsq64h"]


def sample_inputs() -> Words:
    """A strided sweep of all inputs, then both sides of every multiple of 2^20."""
    edges = (np.arange(4096)[:, None] << 20) + np.arange(-4, 4)
    return np.concatenate([np.arange(0, 1 << 32, 4099), edges.ravel()]).astype(np.uint32)


def pack(words: Words) -> bytes:
    """Differences of a smooth function are small, so their byte planes compress well."""
    planes = np.diff(words, prepend=np.uint32(0)).view(np.uint8).reshape(-1, 4).T
    return lzma.compress(planes.tobytes(), preset=4)


def load(dump: Path, name: str) -> Words:
    with zipfile.ZipFile(dump) as archive:
        planes = np.frombuffer(lzma.decompress(archive.read(name)), np.uint8).reshape(4, -1)
    return np.cumsum(planes.T.copy().view(np.uint32), dtype=np.uint32)
