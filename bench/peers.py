#!/usr/bin/env python3
"""Times three kernels on warpsight, on PoCL (native code, the limit) and on Oclgrind (the peer)."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
SIZES = {"product": 256, "transpose": 1024, "reduction": 1024}
# The tools take turns, and each keeps its best, because a shared machine has slow spells.
ROUNDS = 3
# Starting threads would show in runs as short as those that Oclgrind can finish.
SCALING_SIZES = {"product": 1024, "transpose": 4096, "reduction": 4096}


def measure(command: list[str], kernel: str, size: int, repeats: int, **environment: str) -> tuple[float, str]:
    """The shortest kernel time, and the result's checksum."""
    with open(HERE / "kernels.h") as kernels:
        printed = subprocess.run(
            [*command, kernel, str(size), str(repeats)],
            stdin=kernels,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=True,
        ).stdout.split()
    return float(printed[0]), printed[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default=str(HERE.parent / "target/release/warpsight"))
    parser.add_argument("--pocl", type=Path, required=True, help="a conda environment that has pocl-cpu 7")
    args = parser.parse_args()

    def warpsight(threads: int) -> list[str]:
        return [args.tool, "run", str(HERE / "cuda.cu"), "--only", "counters", "--no-reuse", "--threads", str(threads), "--"]

    slower, faster, scaling = [], [], []
    print("kernel      warpsight      PoCL   Oclgrind   / PoCL  Oclgrind /  2 threads")
    with tempfile.TemporaryDirectory() as folder:
        opencl = f"{folder}/opencl"
        subprocess.run(["g++", "-O2", HERE / "opencl.cpp", "-o", opencl, "-lOpenCL"], check=True)
        pocl_settings = {"OCL_ICD_VENDORS": str(args.pocl / "etc/OpenCL/vendors"), "POCL_CPU_MAX_CU_COUNT": "1"}
        for kernel, size in SIZES.items():
            turns = [
                (
                    measure(warpsight(1), kernel, size, 30),
                    measure([opencl], kernel, size, 30, **pocl_settings),
                    measure(["oclgrind", "--num-threads", "1", opencl], kernel, size, 1),
                )
                for _ in range(ROUNDS)
            ]
            if len({checksum for turn in turns for _, checksum in turn}) > 1:
                raise SystemExit(f"{kernel}: the results differ")
            ours, native, peer = (min(times)[0] for times in zip(*turns, strict=True))
            one, two = (measure(warpsight(threads), kernel, SCALING_SIZES[kernel], 5)[0] for threads in (1, 2))
            slower.append(ours / native)
            faster.append(peer / ours)
            scaling.append(one / two)
            times = f"{ours * 1e3:7.2f} ms {native * 1e3:6.2f} ms {peer:8.2f} s"
            print(f"{kernel:10} {times} {slower[-1]:8.2f} {faster[-1]:11.0f} {scaling[-1]:10.2f}", flush=True)
    print(f"{'geometric mean':42} {geometric_mean(slower):8.2f} {geometric_mean(faster):11.0f} {geometric_mean(scaling):10.2f}")


if __name__ == "__main__":
    main()
