"""Which code serves a device."""

import importlib.util
import warnings
from functools import cache
from types import ModuleType

import torch

NUMBA, TRITON, TENSORS = "numba", "triton", "tensors"

_OLDEST_CARD = (7, 0)


@cache
def _of_device(device: torch.device) -> str:
    if device.type == "cpu":
        return NUMBA
    if device.type != "cuda" or torch.version.hip or not importlib.util.find_spec("triton"):
        return TENSORS
    if torch.cuda.get_device_capability(device) < _OLDEST_CARD:
        return TENSORS
    place = torch.empty(1, device=device)
    try:
        from geodesic.runtime.launch import try_a_launch

        try_a_launch(place)
    except Exception as error:  # A missing compiler, header or driver each has its own kind.
        warnings.warn(
            f"Triton cannot run on {device}, so the losses take a slower path: {error}",
            RuntimeWarning,
            stacklevel=2,
        )
        return TENSORS
    return TRITON


@torch.compiler.assume_constant_result
def backend(device: torch.device) -> str:
    """NUMBA, TRITON, or TENSORS for plain torch operations."""
    return _of_device(device)


@cache
def _module(package: str, chosen: str) -> ModuleType:
    return importlib.import_module(f"geodesic.{package}.{'cpu' if chosen == NUMBA else 'cuda'}")


def kernels(package: str, device: torch.device) -> ModuleType:
    """A package's `cpu` or `cuda` module, which is imported only if the device needs it."""
    return _module(package, _of_device(device))
