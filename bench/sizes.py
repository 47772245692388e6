#!/usr/bin/env python3
"""What an instruction costs in each core program, and what a sample of a large matrix product costs and gives."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROUNDS = 3
FULL, SAMPLED, TILE = 1024, 8192, 16
COUNTERS = ["inst_executed", "memory_l1_wavefronts_shared", "memory_l2_theoretical_sectors_global"]


def run(tool: str, source: Path, *flags: str) -> tuple[float, str, Any]:
    """The seconds, what was printed, and the report."""
    with tempfile.NamedTemporaryFile() as report:
        start = time.perf_counter()
        command = [tool, "run", str(source), "--no-reuse", "--threads", "1", "--json", report.name, *flags]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return time.perf_counter() - start, printed, json.loads(Path(report.name).read_text())


def by_instruction(tool: str) -> None:
    """Whole runs are timed, host code included, except that the matrix product's figure is of its kernel alone."""
    sources = sorted((HERE.parent / "conformance/core").glob("*.cu"))
    products, costs = [], dict.fromkeys(sources, float("inf"))
    for _ in range(ROUNDS):
        _, printed, report = run(tool, HERE / "cuda.cu", "--only", "counters", "--", "product", "512", "1")
        products.append(float(printed.split()[0]) / report["totals"]["inst_executed"])
        for source in sources:
            seconds, _, report = run(tool, source, "--only", "counters")
            costs[source] = min(costs[source], seconds / report["totals"]["inst_executed"])
    print(f"{'tiled matrix product':22}{min(products) * 1e9:6.1f} ns a warp instruction")
    for source, cost in costs.items():
        print(f"{source.stem:22}{cost * 1e9:6.1f} ns{cost / min(products):6.1f}x")


def sampled(tool: str) -> None:
    def product(size: int, *flags: str) -> tuple[float, Any]:
        _, printed, report = run(tool, HERE / "cuda.cu", *flags, "--", "product", str(size), "1")
        return float(printed.split()[0]), report["totals"]

    for flags in (["--only", "counters"], []):
        (full, whole), (part, extrapolated) = product(FULL, *flags), product(SAMPLED, "--sample", *flags)
        print(f"{' '.join(flags) or 'default':16} {SAMPLED} sampled {part:.2f} s, {FULL} in full {full:.2f} s: {part / full:.2f}x")
    _, half = product(FULL // 2, "--only", "counters")
    for name in COUNTERS:
        # Each block does a fixed amount of work, and so much for each tile.
        small, large = (totals[name] / (size / TILE) ** 2 for totals, size in ((half, FULL // 2), (whole, FULL)))
        exact = (large + (large - small) * (SAMPLED - FULL) / (FULL // 2)) * (SAMPLED / TILE) ** 2
        print(f"{name:40}{extrapolated[name]:18,}, off by {extrapolated[name] / exact - 1:.3%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default=str(HERE.parent / "target/release/warpsight"))
    tool = parser.parse_args().tool
    by_instruction(tool)
    sampled(tool)


if __name__ == "__main__":
    main()
