"""The losses' Triton kernels built for a GPU that need not be there, and their machine code."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.interpreter import TensorHandle

from geodesic.runtime import backends
from geodesic.runtime.launch import OPTIONS, Kernel

_POINTERS = {
    torch.float32: "*fp32",
    torch.float64: "*fp64",
    torch.int32: "*i32",
    torch.int64: "*i64",
}


class Launch(NamedTuple):
    kernel: Kernel
    programs: int
    tensors: tuple[Any, ...]
    numbers: tuple[float, ...]
    constants: tuple[Any, ...] = ()
    warps: int = 4


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """Take CPU tensors down the GPU's path."""
    with patch.object(backends, "_of_device", lambda device: backends.TRITON):
        yield


@contextmanager
def quick_interpreter() -> Iterator[None]:
    """Let NumPy do `tl.sort`, which Triton's interpreter does a number at a time."""

    def sort(values: tl.tensor) -> tl.tensor:
        return tl.tensor(TensorHandle(np.sort(values.handle.data), values.dtype), values.type)

    with patch.object(tl, "sort", sort), np.errstate(all="ignore"):  # Padding is infinite.
        yield


def launches_of(step: Callable[[], Any]) -> list[Launch]:
    """What a step on CPU tensors would launch on a GPU. No kernel runs."""
    found: list[Launch] = []

    def record(*arguments: Any, **options: Any) -> None:
        found.append(Launch(*arguments, **options))

    with as_on_a_gpu(), patch.object(Kernel, "__call__", record):
        step()
    return found


def build(launch: Launch, capability: int = 90) -> Any:
    function, signature, constants, hints = launch.kernel.function, {}, {}, {}
    values: tuple[Any, ...] = *launch.tensors, *launch.numbers, *launch.constants
    for position, (parameter, value) in enumerate(zip(function.params, values, strict=True)):
        if parameter.is_constexpr or value is None:
            signature[parameter.name], constants[parameter.name] = "constexpr", value
        else:
            signature[parameter.name] = parameter.annotation_type or _POINTERS[value.dtype]
        if parameter.name in launch.kernel.aligned:
            hints[position,] = [["tt.divisibility", 16]]
    source = triton.compiler.ASTSource(function, signature, constants, hints)
    options = {**OPTIONS, "num_warps": launch.warps}
    return triton.compile(source, GPUTarget("cuda", capability, 32), options)


def machine_code(built: Any) -> list[str]:
    """The instructions in order. Instruction i is at address 16 i."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(built.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-sass", file.name]
        text = subprocess.check_output(command, text=True)
    return re.findall(r"/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;", text)
