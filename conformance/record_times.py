#!/usr/bin/env python3
"""Records only each launch's time and stall reasons, as NAME.GPU.json.gz beside each source.

    record_times.py GPU FILE.cu...   needs a Hopper GPU, nvcc and ncu

GPU is its name in `warpsight gpus`. `score.py --gpu GPU stalls` reads the result.
"""
import csv
import gzip
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FLAGS = ["-arch=sm_90", "-lineinfo", "-std=c++17"]
REASONS = ["barrier", "branch_resolving", "dispatch_stall", "drain", "imc_miss", "lg_throttle", "long_scoreboard",
           "math_pipe_throttle", "membar", "mio_throttle", "misc", "no_instruction", "not_selected",
           "short_scoreboard", "sleeping", "tex_throttle", "wait"]
METRICS = ["gpc__cycles_elapsed.max", "gpu__time_duration.sum", "smsp__inst_executed.sum",
           *(f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio" for reason in REASONS)]


def launches(command: list[str]) -> list[dict[str, object]]:
    """The command may start with further flags for ncu."""
    ncu = ["ncu", "--metrics", ",".join(METRICS), "--clock-control", "none", "--csv", "--page", "raw",
           "--print-units", "base", "--print-kernel-base", "mangled"]
    text = subprocess.run([*ncu, *command], capture_output=True, text=True, errors="replace", timeout=60).stdout
    rows = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    return [{"kernel": row["Kernel Name"], "metrics": {name: float(row[name].replace(",", "")) for name in METRICS}}
            for row in rows if row["ID"]]


def main(gpu: str, sources: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        def build(source: Path) -> str:
            binary = f"{folder}/{source.stem}"
            subprocess.run(["nvcc", *FLAGS, str(source), "-o", binary], check=True)
            return binary

        for source, binary in zip(sources, list(ThreadPoolExecutor().map(build, sources))):
            recorded = launches([binary])
            if not recorded:
                sys.exit(f"{source}: ncu recorded no launch")
            text = json.dumps({"launches": recorded}, separators=(",", ":"))
            source.with_suffix(f".{gpu}.json.gz").write_bytes(gzip.compress(text.encode() + b"\n", mtime=0))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], [Path(name) for name in sys.argv[2:]])
