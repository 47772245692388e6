"""With a GPU and the caching allocator, every one of these passes and nothing notices a mistake."""

import contextlib
from pathlib import Path

import torch
from torch.utils import cpp_extension

cpp_extension.load("planted", [str(Path(__file__).with_name("extension.cu"))], is_python_module=False)
twice = torch.ops.planted.twice
ones = torch.ones(128, device="cuda")
result = torch.zeros(128, device="cuda")


def test_right():
    twice(ones.data_ptr(), result)
    assert result.cpu().sum() == 256


def test_overrun():
    twice(ones.data_ptr(), result, extra=3)


def test_empty():
    twice((_kept := torch.empty(128, device="cuda")).data_ptr(), result)


def test_freed():
    address = torch.ones(128, device="cuda").data_ptr()
    with contextlib.suppress(RuntimeError):
        twice(address, result)
