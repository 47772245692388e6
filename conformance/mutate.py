#!/usr/bin/env python3
"""Deletes each barrier of the core programs in turn, and sees which mutants a tool flags.

    mutate.py record > mutants.h100.txt   needs a GPU, nvcc and compute-sanitizer
    mutate.py check TOOL                  fails if warpsight misses one that racecheck flagged
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
BARRIER = re.compile(r"__sync(threads|warp)\([^()]*\)")


def mutants(folder: Path) -> Iterator[tuple[str, Path]]:
    for source in sorted((HERE / "core").glob("*.cu")):
        text = source.read_text()
        for found in BARRIER.finditer(text):
            line = text.count("\n", 0, found.start()) + 1
            mutant = folder / f"{source.stem}_{line}.cu"
            mutant.write_text(text[: found.start()] + "(void)0" + text[found.end() :])
            yield f"{source.name}:{line}", mutant


def racecheck(mutant: Path) -> str:
    binary = mutant.with_suffix("")
    subprocess.run(["nvcc", "-arch=sm_90", "-lineinfo", "-std=c++17", mutant, "-o", binary], check=True)
    command = ["timeout", "90", "stdbuf", "-oL", "compute-sanitizer", "--tool", "racecheck", str(binary)]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    return "flagged" if "Race reported" in printed else "clean" if "SUMMARY: 0" in printed else "unfinished"


def warpsight(tool: str, mutant: Path) -> str:
    report = mutant.with_suffix(".json")
    subprocess.run([tool, "run", str(mutant), "--only", "checks", "--json", str(report)], capture_output=True)
    errors = [it["kind"] for it in json.loads(report.read_text())["findings"] if it["severity"] == "error"]
    return "flagged" if "shared-race" in errors else "clean"


def main() -> int:
    folder = Path(tempfile.gettempdir(), "warpsight-mutants")
    folder.mkdir(exist_ok=True)
    paths = dict(mutants(folder))
    match sys.argv[1:]:
        case ["record"]:
            with ThreadPoolExecutor(16) as pool:
                for name, verdict in zip(paths, pool.map(racecheck, paths.values()), strict=True):
                    print(name, verdict, flush=True)
            return 0
        case ["check", tool]:
            theirs = dict(line.split() for line in (HERE / "mutants.h100.txt").read_text().splitlines())
            ours = {name: warpsight(tool, path) for name, path in paths.items()}
            for name in (name for name in paths if ours[name] != theirs[name]):
                print(f"{name}: racecheck {theirs[name]}, warpsight {ours[name]}")
            counts = [list(verdicts.values()).count("flagged") for verdicts in (theirs, ours)]
            print(f"of {len(paths)} mutants, racecheck flags {counts[0]} and warpsight {counts[1]}")
            return any(theirs[name] == "flagged" != ours[name] for name in paths)
    sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(main())
