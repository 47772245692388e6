"""Runs the executable."""

from __future__ import annotations

import dataclasses
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Iterable, Mapping, Sequence

from ._report import Report, load


class Error(Exception):
    """There is no report, as when the program does not compile. The text is what warpsight said."""


@dataclasses.dataclass(frozen=True)
class LoneKernel:
    """A kernel to launch from a file with no host program. Its `args` are such as "f32[1024]=random" and 1024."""

    name: str
    grid: int | tuple[int, ...]
    block: int | tuple[int, ...]
    shared_bytes: int = 0


def run(
    *files: str | os.PathLike[str],
    args: Sequence[object] = (),
    flags: Sequence[str] = (),
    gpu: str | None = None,
    kernel: LoneKernel | None = None,
    options: Sequence[str] = (),
) -> Report:
    """Builds and runs a program, as `warpsight run` does. The program's own faults are findings, and raise nothing.

    `args` go to the program; with no files, they are the command to run. `flags` go to nvcc. `options` are any others
    of the command line, such as ["--sample", "-k", "gemm"].
    """
    return _report_of(["run", *_job(files, args, flags, gpu, kernel, options)])


def tune(
    *files: str | os.PathLike[str],
    vary: Mapping[str, Iterable[object]],
    args: Sequence[object] = (),
    flags: Sequence[str] = (),
    gpu: str | None = None,
    kernel: LoneKernel | None = None,
    options: Sequence[str] = (),
) -> Report:
    """Ranks each combination of `vary`, such as {"TILE": [8, 16]}. Returns the best one's report, with `variants`."""
    axes = [_axis(name, values) for name, values in vary.items()]
    return _report_of(["tune", *axes, *_job(files, args, flags, gpu, kernel, options)])


def _axis(name: str, values: Iterable[object]) -> str:
    return f"--vary={name}={','.join(_setting(name, value) for value in _listed(values, name))}"


def _setting(name: str, value: object) -> str:
    """The preprocessor would read `True` as 0. A tuple is a size, or has a value for each name of "BM:BN"."""
    if isinstance(value, (tuple, list)):
        separator = ":" if ":" in name else "x"
        return separator.join(_setting("", part) for part in value)
    return str(int(value) if isinstance(value, bool) else value)


def _listed(values: Iterable[object], name: str) -> list[object]:
    if isinstance(values, (str, bytes)):
        raise TypeError(f"{name} must be a list, and not one string")
    return list(values)


def _words(values: Iterable[object], name: str) -> list[str]:
    return [str(value) for value in _listed(values, name)]


def _sizes(sizes: int | tuple[int, ...]) -> str:
    return str(sizes) if isinstance(sizes, int) else ",".join(map(str, sizes))


def _job(
    files: Sequence[str | os.PathLike[str]],
    args: Sequence[object],
    flags: Sequence[str],
    gpu: str | None,
    kernel: LoneKernel | None,
    options: Sequence[str],
) -> list[str]:
    names = [os.fspath(file) for file in files]
    words = [f"./{name}" if name.startswith("-") else name for name in names]
    words += [f"--nvcc={flag}" for flag in _words(flags, "flags")]
    if gpu is not None:
        words.append(f"--gpu={gpu}")
    if kernel is not None:
        words += [f"--kernel={kernel.name}", f"--grid={_sizes(kernel.grid)}", f"--block={_sizes(kernel.block)}"]
        words.append(f"--shared-bytes={kernel.shared_bytes}")
    return [*words, *_words(options, "options"), "--", *_words(args, "args")]


def _executable() -> str:
    """The wheel's own comes before any other, even if its environment is not activated."""
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user"), *os.get_exec_path()]
    found = os.environ.get("WARPSIGHT_EXECUTABLE") or shutil.which("warpsight", path=os.pathsep.join(folders))
    if found is None:
        raise Error("there is no `warpsight` executable: put it on the PATH, or name it in WARPSIGHT_EXECUTABLE")
    return found


def _report_of(words: list[str]) -> Report:
    with tempfile.TemporaryDirectory(prefix="warpsight") as folder:
        saved = Path(folder, "report.json")
        command = [_executable(), words[0], f"--json={saved}", *words[1:]]
        try:
            ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise Error(f"can't run {command[0]}: {error.strerror}") from error
        if not saved.exists():
            raise Error(ran.stderr.strip() or f"warpsight ended with status {ran.returncode}")
        return dataclasses.replace(load(saved), stdout=ran.stdout, stderr=ran.stderr)
