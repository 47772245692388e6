import numpy as np
from numba import cuda, float32


@cuda.jit
def bare(x):
    level = x[cuda.grid(1)]
    for _ in range(64):
        level = level * level * 0.75 + 0.125  # expect: fp64-promotion
    x[cuda.grid(1)] = level


@cuda.jit
def converted(x):
    level = x[cuda.grid(1)]
    for _ in range(64):
        level = level * level * float32(0.75) + float32(0.125)
    x[cuda.grid(1)] = level


data = cuda.to_device(np.zeros(2112 * 256, np.float32))
bare[2112, 256](data)
converted[2112, 256](data)
