"""Findings and kernel times of a CUDA program, with no GPU. It runs the `warpsight` executable and reads its report."""

from ._command import Error, LoneKernel, run, tune
from ._report import Finding, Kernel, Location, Report, Variant, load

__all__ = ["Error", "Finding", "Kernel", "Location", "LoneKernel", "Report", "Variant", "load", "run", "tune"]
