#!/usr/bin/env python3
"""Runs microbenchmarks under Nsight Compute, and writes one line for each launch to OUT/NAME.h100.txt.

    measure.py OUT FILE.cu...   needs a GPU, nvcc and ncu

A line has the launch's cycles, an SM's active cycles and instructions, the megabytes through L2 and DRAM,
and the cycles that a warp spends in each state for each instruction that it issues.
A program that times itself prints its own lines, which start with "#".
"""
import csv
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The code, the SMs, the data that fits in L2, and the shared memory that only one block an SM can have.
H100 = ["-gencode=arch=compute_90a,code=sm_90a", "-DSMS=132", "-DL2_TEST_MIB=16", "-DSHARED_KIB=200"]
STATES = ["barrier", "branch_resolving", "dispatch_stall", "drain", "imc_miss", "lg_throttle", "long_scoreboard",
          "math_pipe_throttle", "membar", "mio_throttle", "misc", "no_instruction", "not_selected",
          "short_scoreboard", "wait", "tex_throttle", "gmma"]
FIGURES = {"cycles": ("gpc__cycles_elapsed.max", 1), "active": ("sm__cycles_active.max", 1),
           "instructions": ("sm__inst_executed.max", 1), "l2_mb": ("lts__t_sectors.sum", 32e-6),
           "read_mb": ("dram__bytes_read.sum", 1e-6), "written_mb": ("dram__bytes_write.sum", 1e-6),
           **{state: (f"smsp__average_warps_issue_stalled_{state}_per_issue_active.ratio", 1) for state in STATES}}


def line(row: dict[str, str]) -> str:
    values = {name: float(row[metric].replace(",", "")) * scale for name, (metric, scale) in FIGURES.items()}
    shown = [f"{name}={round(value, 2):.10g}" for name, value in values.items()
             if value >= (0.05 if name in STATES else 3)]
    name = re.sub(r"^void |\(int\)|\([^()]*\)$| ", "", row["Kernel Name"])
    return " ".join([name, *shown]) + "\n"


def profile(binary: str) -> str:
    metrics = ",".join(metric for metric, _ in FIGURES.values())
    command = ["ncu", "--metrics", metrics, "--clock-control", "none", "--csv", "--page", "raw",
               "--print-units", "base", binary]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = csv.DictReader(row for row in text.splitlines() if row.startswith('"'))
    return "".join(line(row) for row in rows if row["ID"])


def main(out: Path, sources: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        def build(source: Path) -> str:
            binary = f"{folder}/{source.stem}"
            subprocess.run(["nvcc", "-std=c++17", "-w", *H100, str(source), "-o", binary], check=True)
            return binary

        for source, binary in zip(sources, list(ThreadPoolExecutor().map(build, sources))):
            own = subprocess.run([binary], capture_output=True, text=True, check=True).stdout
            (out / f"{source.stem}.h100.txt").write_text(own if own.startswith("#") else profile(binary))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
