#!/usr/bin/env python3
"""What the checks and the timing model cost beside the counters, over the core programs."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ANALYSES = ["counters", "counters,checks", "counters,stalls"]
MB = 1e6


def run(tool: str, program: Path, only: str, *arguments: str) -> tuple[float, float, float]:
    """The seconds, the peak memory of warpsight and the program together, and the most that the program had allocated."""
    with tempfile.NamedTemporaryFile() as report:
        command = [tool, "run", str(program), "--only", only, "--no-reuse", "--threads", "1", "--json", report.name, *arguments]
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, memory(process.pid))
            time.sleep(0.005)
        return time.perf_counter() - start, peak, json.loads(Path(report.name).read_text())["peak_allocated_bytes"]


def memory(pid: int) -> float:
    """Resident bytes, with the device memory that both processes map counted once."""
    try:
        pids = [str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        pages = [[int(field) for field in Path(f"/proc/{it}/statm").read_text().split()[1:3]] for it in pids]
    except OSError:
        return 0
    return os.sysconf("SC_PAGESIZE") * (sum(resident - shared for resident, shared in pages) + max(it[1] for it in pages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default=str(ROOT / "target/release/warpsight"))
    tool = parser.parse_args().tool
    totals, worst = [0.0] * len(ANALYSES), 0.0
    print("program              counters  + checks  + stalls   buffers  peak with checks   of 6 x buffers + 200 MB")

    def row(name: str, program: Path, *arguments: str) -> list[float]:
        nonlocal worst
        run(tool, program, "counters", "--launch-count", "0", *arguments)
        results = [run(tool, program, only, *arguments) for only in ANALYSES]
        seconds, (_, peak, buffers) = [result[0] for result in results], results[1]
        share = peak / (6 * buffers + 200 * MB)
        worst = max(worst, share)
        ratios = "".join(f"{it / seconds[0]:9.2f}x" for it in seconds[1:])
        print(f"{name:20}{seconds[0]:7.2f} s{ratios}{buffers / MB:7.0f} MB{peak / MB:15.0f} MB{share:26.0%}", flush=True)
        return seconds

    for program in sorted((ROOT / "conformance/core").glob("*.cu")):
        totals = [total + seconds for total, seconds in zip(totals, row(program.stem, program), strict=True)]
    print(f"{'all of core':20}{totals[0]:7.2f} s" + "".join(f"{it / totals[0]:9.2f}x" for it in totals[1:]))
    for megabytes in ("60", "600"):
        row(f"stencil, {megabytes} MB", ROOT / "bench/footprint.cu", "--", megabytes)
    print(f"the most memory used was {worst:.0%} of the allowance")


if __name__ == "__main__":
    main()
