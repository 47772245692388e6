#!/usr/bin/env python3
"""On a machine with a GPU: the time to a report on a program's first launches, beside Nsight Compute's.

Each line of the list has a folder and then a command to run in it. The programs must be built already.
"""

import argparse
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

LAUNCHES = "4"


def seconds(command: list[str], folder: Path, limit: int) -> float:
    start = time.perf_counter()
    subprocess.run(["timeout", "--kill-after", "5", str(limit), *command], cwd=folder, capture_output=True, check=False)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("--tool", type=Path, default=Path(__file__).parent.parent / "target/release/warpsight")
    parser.add_argument("--limit", type=int, default=30, help="seconds after which a run is given up")
    args = parser.parse_args()

    ratios = []
    print("program                  warpsight       ncu     ncu /")
    for line in args.list.read_text().splitlines():
        name, *program = shlex.split(line)
        folder = args.list.parent / name
        with tempfile.TemporaryDirectory() as scratch:
            reports = [Path(scratch, "report.json"), Path(scratch, "report.ncu-rep")]
            ours = [str(args.tool.resolve()), "run", "--launch-count", LAUNCHES, "--kill", "--json", str(reports[0]), "--"]
            ncu = ["ncu", "--set", "full", "--clock-control", "none", "-c", LAUNCHES, "--kill", "yes", "-o", str(reports[1])]
            times = [seconds([*tool, *program], folder, args.limit) for tool in (ours, ncu)]
            has_finished = all(report.exists() for report in reports) and max(times) < args.limit
        ratio = times[1] / times[0]
        print(f"{name:25}{times[0]:7.2f} s{times[1]:8.2f} s{ratio:10.2f}{'' if has_finished else '  unfinished'}", flush=True)
        if has_finished:
            ratios.append(ratio)
    print(f"of {len(ratios)} that finished: geometric mean {geometric_mean(ratios):.2f}, median {median(ratios):.2f}", end=", ")
    print(f"from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
