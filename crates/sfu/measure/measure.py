"""Records what MUFU gives on an H100. Usage: measure.py DUMP.zip (needs nvcc and numpy)."""

import ctypes
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from dumps import FUNCTIONS, Words, pack, sample_inputs

# The binades (by biased exponent) of which every input is recorded.
BINADES = {
    "rcp": [127],
    "rsq": [127, 128],
    "sqrt": [127, 128],
    "ex2": [127],
    "lg2": [127],
    "sin": [124],
    "cos": [124],
    "tanh": list(range(119, 130)),
}


def build_probe(library: Path) -> None:
    source = Path(__file__).with_name("probe.cu")
    flags = ["-shared", "-Xcompiler=-fPIC", "-Xfatbin=-compress=false", "-gencode=arch=compute_90,code=sm_90"]
    subprocess.run(["nvcc", *flags, "-o", str(library), str(source)], check=True)
    # PTX has no bare MUFU.SIN or MUFU.COS, so turn the FMUL by 1/2pi before them into an FMUL by 1.
    fmul_by_turn = re.compile(rb"(?<=\x20.{3})\x83\xf9\x22\x3e", re.DOTALL)
    patched, count = fmul_by_turn.subn(struct.pack("<f", 1.0), library.read_bytes())
    assert count > 0, "no FMUL by 1/2pi found"
    library.write_bytes(patched)


def measure(probe: ctypes.CDLL) -> dict[str, Words]:
    def evaluate(number: int, values: Words) -> Words:
        assert probe.evaluate(number, ctypes.c_void_p(values.ctypes.data), len(values)) == 0
        return values

    results: dict[str, Words] = {}
    for number, function in enumerate(FUNCTIONS):
        digests = results[f"{function}.digests"] = np.zeros(2 * 4096, np.uint32)
        assert probe.digest(number, ctypes.c_void_p(digests.ctypes.data)) == 0
        results[f"{function}.samples"] = evaluate(number, sample_inputs())
        for binade in BINADES.get(function, []):
            results[f"{function}.{binade}"] = evaluate(number, np.arange(1 << 23, dtype=np.uint32) + (binade << 23))
    return results


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "probe.so")
        build_probe(library)
        results = measure(ctypes.CDLL(str(library)))
    with ThreadPoolExecutor() as pool, zipfile.ZipFile(sys.argv[1], "w") as archive:
        for name, packed in zip(results, pool.map(pack, results.values()), strict=True):
            archive.writestr(name, packed)


if __name__ == "__main__":
    main()
