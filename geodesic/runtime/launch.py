"""Launching Triton kernels with little work on the host, which bounds a small batch's speed."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# A fused multiply-add would round otherwise than the other back ends, and so break other ties.
OPTIONS = {"enable_fp_fusion": False}


class Kernel:
    """A Triton kernel whose parameters are tensors, then numbers, then constants.

    It is compiled for no number's value and no address, so a launch need not inspect them. Only
    the tensors named in `aligned`, which must be whole allocations, are read by wide loads.
    """

    def __init__(self, function: Callable[..., None], aligned: tuple[str, ...]) -> None:
        self.aligned = aligned
        loose = [
            name
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.annotation is not tl.constexpr and name not in aligned
        ]
        self.function = triton.jit(function, do_not_specialize=loose)
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(
        self,
        programs: int,
        tensors: tuple[Any, ...],
        numbers: tuple[float, ...],
        constants: tuple[Any, ...] = (),
        warps: int = 4,
    ) -> None:
        device = tensors[0].get_device()
        if device >= 0 and device != torch.cuda.current_device():
            with torch.cuda.device(device):  # Triton launches on the current one.
                return self(programs, tensors, numbers, constants, warps)
        key = device, warps, constants, *[each is not None and each.dtype for each in tensors]
        if (compiled := self._compiled.get(key)) is None:
            launch = self.function[(programs,)]
            self._compiled[key] = launch(*tensors, *numbers, *constants, num_warps=warps, **OPTIONS)
        else:
            compiled[programs, 1, 1](*tensors, *numbers, *constants)
        return None


def kernel(*aligned: str) -> Callable[[Callable[..., None]], Kernel]:
    return lambda function: Kernel(function, aligned)


@kernel()
def _mark(place: tl.tensor) -> None:
    tl.store(place, 1.0)


def try_a_launch(place: Tensor) -> None:
    """Raises if Triton cannot build or load a kernel for the tensor's device."""
    _mark(1, (place,), ())
