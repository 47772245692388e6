"""The parts of a report that most callers want, as typed values. `Report.json` has the rest."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import Any, Literal, Mapping

FORMAT = 1
DURATION = "gpu__time_duration.sum"


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    label: str


@dataclass(frozen=True)
class Finding:
    kind: str
    """Such as "bank-conflict". `warpsight explain` lists them."""
    severity: Literal["error", "warning", "note"]
    kernel: str | None
    """Its `Kernel.name`, or None for a finding about the host's code."""
    message: str
    locations: tuple[Location, ...]
    """The main one first."""
    help: str | None
    gain_nanoseconds: float | None
    """What fixing it would save, modelled."""


@dataclass(frozen=True)
class Kernel:
    """All the analysed launches of one kernel."""

    name: str
    launches: int
    nanoseconds: float | None
    """Over all those launches. It is modelled, unless nothing was simulated. None if there is no time."""
    bound: str | None
    """A sentence on what bounds it."""
    metrics: Mapping[str, float] = field(repr=False)
    """By Nsight Compute's names. A metric that is 0 is left out."""


@dataclass(frozen=True)
class Variant:
    """One combination that `tune` tried."""

    settings: Mapping[str, str]
    modelled_nanoseconds: float | None
    measured_nanoseconds: float | None
    """The median, with --measure."""
    results: Literal["reference", "identical", "rounding", "different", "not-compared"]
    failure: str | None
    """Why it does not build or run, or its first error."""

    @property
    def is_sound(self) -> bool:
        """It ran without a failure, and nothing shows that it computes something else."""
        return self.failure is None and self.results != "different"


@dataclass(frozen=True)
class Report:
    gpu: str
    returncode: int
    """The program's own, as `subprocess` gives it: negative for a signal."""
    is_complete: bool
    """The checks ran on kernels, and no sample, budget, signal or gap cut that short. If not, errors may be missed."""
    kernels: tuple[Kernel, ...]
    findings: tuple[Finding, ...]
    """Errors first."""
    gaps: tuple[str, ...]
    """What warpsight could not run or check. These are not the program's faults."""
    variants: tuple[Variant, ...]
    """From `tune`: the sound ones first, fastest first."""
    json: Mapping[str, Any] = field(repr=False)
    """The whole report, as `warpsight schema` describes it."""
    stdout: str = field(default="", repr=False)
    """The program's under `run`, and the ranking under `tune`."""
    stderr: str = field(default="", repr=False)
    """The program's, and the report as a terminal shows it."""

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    def kernel(self, name: str) -> Kernel:
        """The only one of this name. A template's arguments may be left out."""
        found = [kernel for kernel in self.kernels if name in (kernel.name, kernel.name.split("<")[0])]
        if len(found) != 1:
            names = ", ".join(kernel.name for kernel in self.kernels) or "none"
            raise KeyError(f"{len(found)} kernels are called {name}; the report has {names}")
        return found[0]


def load(path: str | os.PathLike[str]) -> Report:
    """Reads a report that `--json` saved."""
    with open(path, encoding="utf-8-sig") as file:
        saved = json.load(file)
    if not isinstance(saved, dict) or saved.get("format") != FORMAT or "launches" not in saved:
        raise ValueError(f"{os.fspath(path)} is not a warpsight report of format {FORMAT}")
    names = {kernel["kernel"]: kernel["name"] for kernel in saved["kernels"]}
    ending = saved["exit"]
    return Report(
        gpu=saved["gpu"],
        returncode=ending["status"] if "status" in ending else -ending["signal"],
        is_complete=_is_complete(saved),
        kernels=tuple(_kernel(kernel) for kernel in saved["kernels"]),
        findings=tuple(_finding(finding, names) for finding in saved["findings"]),
        gaps=tuple(gap["message"] for gap in saved["gaps"]),
        variants=tuple(_variant(variant) for variant in saved.get("tuning", {}).get("variants", [])),
        json=saved,
    )


def _is_complete(saved: Mapping[str, Any]) -> bool:
    has_short_cut = bool(saved.get("short_cuts", {}).keys() - {"reused_launches"})
    was_stopped = "signal" in saved["exit"] or any(launch.get("incomplete") for launch in saved["launches"])
    lacks_a_check = any(finding["kind"] == "partly-checked" for finding in saved["findings"])
    was_checked = bool(saved["kernels"]) and "checks" in saved.get("analyses", []) and not lacks_a_check
    return was_checked and not (has_short_cut or was_stopped or saved["gaps"])


def _kernel(saved: Mapping[str, Any]) -> Kernel:
    return Kernel(
        name=saved["name"],
        launches=saved["launches"],
        nanoseconds=saved["metrics"].get(DURATION),
        bound=saved.get("timing", {}).get("sentence"),
        metrics=saved["metrics"],
    )


def _finding(saved: Mapping[str, Any], names: Mapping[str, str]) -> Finding:
    return Finding(
        kind=saved["kind"],
        severity=saved["severity"],
        kernel=names.get(saved["kernel"], saved["kernel"]),
        message=saved["message"],
        locations=tuple(Location(at["file"], at["line"], at.get("label", "")) for at in saved["locations"]),
        help=saved.get("help"),
        gain_nanoseconds=saved.get("gain", {}).get("nanoseconds"),
    )


def _variant(saved: Mapping[str, Any]) -> Variant:
    return Variant(
        settings={setting["name"]: setting["value"] for setting in saved["settings"]},
        modelled_nanoseconds=saved["modelled_nanoseconds"],
        measured_nanoseconds=saved.get("measured_nanoseconds", {}).get("median"),
        results=saved["results"],
        failure=saved.get("failure", {}).get("message"),
    )
