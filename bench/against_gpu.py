#!/usr/bin/env python3
"""On a machine with a GPU: warpsight's default run beside Nsight Compute and racecheck, and its gain from threads."""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from peers import HERE, measure

LARGE_SIZES = {"product": 1024, "transpose": 8192, "reduction": 4096}


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def beside_tools(tool: str, folder: Path) -> None:
    def build(source: Path) -> None:
        seconds("nvcc", "-arch=native", "-lineinfo", "-std=c++17", source, "-o", folder / source.stem)
        seconds(tool, "run", source)

    sources = sorted((HERE.parent / "conformance/core").glob("*.cu"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(build, sources))
    print("program              warpsight       ncu  racecheck     ncu /  racecheck /")
    ratios = []
    for source in sources:
        ours = seconds(tool, "run", source)
        ncu = seconds("ncu", "--set", "full", "--clock-control", "none", "-fo", folder / "profile", folder / source.stem)
        racecheck = seconds("compute-sanitizer", "--tool", "racecheck", folder / source.stem)
        ratios.append((ncu / ours, racecheck / ours))
        print(f"{source.stem:20}{ours:8.2f} s{ncu:8.2f} s{racecheck:9.2f} s{ncu / ours:10.1f}{racecheck / ours:13.1f}", flush=True)
    over_ncu, over_racecheck = map(geometric_mean, zip(*ratios, strict=True))
    print(f"{'geometric mean':51}{over_ncu:10.1f}{over_racecheck:13.1f}")


def with_threads(tool: str, threads: int) -> None:
    print(f"gain from {threads} threads   counters   default")
    for kernel, size in LARGE_SIZES.items():
        gains = []
        for flags in (["--no-reuse", "--only", "counters"], ["--no-reuse"]):
            commands = ([tool, "run", str(HERE / "cuda.cu"), *flags, "--threads", str(count), "--"] for count in (1, threads))
            one, many = (measure(command, kernel, size, repeats)[0] for command, repeats in zip(commands, (2, 6), strict=True))
            gains.append(one / many)
        print(f"{kernel:10}{size:10}{gains[0]:12.1f}{gains[1]:10.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default=str(HERE.parent / "target/release/warpsight"))
    parser.add_argument("--threads", type=int, default=16)
    parser.add_argument("--only", choices=["tools", "threads"])
    args = parser.parse_args()
    if args.only != "threads":
        with tempfile.TemporaryDirectory() as folder:
            beside_tools(args.tool, Path(folder))
    if args.only != "tools":
        with_threads(args.tool, args.threads)


if __name__ == "__main__":
    main()
