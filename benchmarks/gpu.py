"""The losses on a GPU, forward and backward: Triton beside chunked and dense torch operations."""

import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.harness import Row, best_seconds, missing, print_table
from benchmarks.torch_peers import both_passes, cdist_loss
from datasets import generated
from datasets.sources import Folders
from geodesic import anchored_geocd_loss, chamfer_loss, geocd_loss
from geodesic.search import chunked, ops

_LOSSES: dict[str, Callable[..., torch.Tensor]] = {
    "Chamfer": chamfer_loss,
    "GeoCD": geocd_loss,
    "Anchored": anchored_geocd_loss,
}
_SIZES = ((8, 2_048), (32, 2_048), (8, 8_192), (1, 16_384))


def _waited_for(call: Callable[[], Any], use_triton: bool = True) -> Callable[[], None]:
    search = ops.device_search if use_triton else lambda device, k: chunked.k_nearest

    def timed() -> None:
        with patch.object(ops, "device_search", search):
            call()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    return timed


def rows(device: str, sizes: tuple[tuple[int, int], ...] = _SIZES) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for batch, size in sizes:
        x, y = (
            torch.from_numpy(generated.torus(batch * size, rng)).view(batch, size, 3).to(device)
            for _ in "xy"
        )
        calls = {"`torch.cdist`, ms": _waited_for(both_passes(cdist_loss, x, y))}
        for name, loss in _LOSSES.items():
            torch.testing.assert_close(loss(x, y).cpu(), loss(x.cpu(), y.cpu()))
            calls[f"{name}, Triton"] = _waited_for(both_passes(loss, x, y))
            calls[f"{name}, chunked"] = _waited_for(both_passes(loss, x, y), use_triton=False)
        seconds = best_seconds(calls)
        yield {
            "Batch": f"{batch} x {size:,}",
            **{name: 1e3 * time for name, time in seconds.items()},
        }


def run(folders: Folders) -> None:
    if torch.cuda.is_available():
        print_table(f"Losses on {torch.cuda.get_device_name()}", rows("cuda"))
    else:
        missing.add("gpu")
        print("gpu is left out: torch finds no CUDA device", file=sys.stderr)
