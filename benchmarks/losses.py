"""The torch losses on the CPU, forward and backward, beside a bare search and dense forms."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import torch
from pykdtree.kdtree import KDTree

from benchmarks.harness import available_shapes
from benchmarks.timing import Row, best_seconds, print_table
from benchmarks.torch_peers import both_passes, cdist_loss
from datasets import generated
from datasets.shapes import Shapes, in_patches
from datasets.sources import Folders
from experiments.reconstruction.networks.autoencoder import Autoencoder
from experiments.reconstruction.presets import BATCH, LOSSES
from experiments.reconstruction.processes import Process
from experiments.reconstruction.training import run_epoch
from geodesic import anchored_geocd_loss, chamfer_loss, geocd_loss, reference

_PEAK_MEMORY = """
import resource, torch, geodesic
x, y = torch.rand(2, 200_000, 3).requires_grad_()
geodesic.geocd_loss(x, y).backward()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def bare_search(xs: Shapes, ys: Shapes, leafsize: int) -> None:
    for x, y in zip(xs, ys, strict=True):
        KDTree(y, leafsize=leafsize).query(x)
        KDTree(x, leafsize=leafsize).query(y)


def race(label: str, xs: Shapes, ys: Shapes) -> Row:
    x, y = torch.from_numpy(xs), torch.from_numpy(ys)
    calls = {f"search {size}": partial(bare_search, xs, ys, size) for size in (16, 32)}
    losses: dict[str, Any] = {
        "geocd": geocd_loss,
        "chamfer": chamfer_loss,
        "cdist": cdist_loss,
        "anchored": anchored_geocd_loss,
    }
    passes = {name: both_passes(loss, x, y) for name, loss in losses.items()}
    for call in passes.values():  # It may have to compile.
        call()
    seconds = best_seconds({**calls, **passes}, 1.5)
    search = min(seconds[name] for name in calls)
    return {
        "8 pairs of 2,048 points": label,
        "pykdtree search, ms": 1e3 * search,
        "`geocd_loss`, ms": 1e3 * seconds["geocd"],
        "That / search": seconds["geocd"] / search,
        "`chamfer_loss`, ms": 1e3 * seconds["chamfer"],
        "That / search ": seconds["chamfer"] / search,
        "`torch.cdist` / that": seconds["cdist"] / seconds["chamfer"],
        "`anchored_geocd_loss`, ms": 1e3 * seconds["anchored"],
        "`torch.cdist` / that ": seconds["cdist"] / seconds["anchored"],
    }


def _dense_ratio(x: Shapes, y: Shapes) -> Iterator[Row]:
    started = perf_counter()
    expected = reference.geocd(x, y)
    dense, clouds = perf_counter() - started, (torch.from_numpy(x), torch.from_numpy(y))
    np.testing.assert_allclose(geocd_loss(*clouds).item(), expected, atol=1e-5)
    sparse = best_seconds({"ours": both_passes(geocd_loss, *clouds)})["ours"]
    yield {
        "`reference.geocd`, value only, s": dense,
        "Ours, ms": 1e3 * sparse,
        "Ratio": dense / sparse,
    }


def _growth() -> Iterator[Row]:
    rng, sizes = np.random.default_rng(0), (20_000, 200_000)
    pairs = {
        str(size): [torch.from_numpy(generated.torus(size, rng)) for _ in "xy"] for size in sizes
    }
    small, large = best_seconds(
        {name: both_passes(geocd_loss, *pair) for name, pair in pairs.items()}, 1.5
    ).values()
    # A process starts with its parent's peak, so a small shell stands between.
    command = ["sh", "-c", '"$0" -c "$1"; exit', sys.executable, _PEAK_MEMORY]
    kilobytes = int(subprocess.check_output(command)) / (1e3 if sys.platform == "darwin" else 1)
    yield {
        "20,000 points a cloud, ms": 1e3 * small,
        "200,000, ms": 1e3 * large,
        "Ratio": large / small,
        "Peak MB of the whole process at 200,000": kilobytes / 1e3,
    }


def _epochs(shapes: Shapes) -> Iterator[Row]:
    """Whole epochs, after one that lets the network leave its random start."""
    model, process, seconds = Autoencoder(shapes.shape[1]), Process(torch.device("cpu")), {}
    optimiser = torch.optim.Adam(model.parameters(), 5e-4, fused=True)
    LOSSES["GeoCD"](*torch.from_numpy(shapes[:2]))
    for loss in ("CD", "CD", "GeoCD"):
        started = perf_counter()
        run_epoch(model, optimiser, loss, shapes, process)
        seconds[loss] = perf_counter() - started
    yield {
        "CD, s": seconds["CD"],
        "GeoCD, s": seconds["GeoCD"],
        "Ratio": seconds["GeoCD"] / seconds["CD"],
    }


def pairs_of_batches(shapes: Shapes) -> Iterator[tuple[str, Shapes, Shapes]]:
    rng = np.random.default_rng(0)
    first, second = rng.permutation(shapes)[: 2 * BATCH].reshape(2, BATCH, -1, 3)
    noisy = rng.permutation(first, axis=1) + rng.normal(0, 0.01, first.shape).astype(np.float32)
    yield "Shapes and noisy copies", noisy, first
    yield "Different shapes", second, first


def run(folders: Folders) -> None:
    for splits in available_shapes("shapenetpart", folders):
        pairs = list(pairs_of_batches(splits.test))
        print_table(f"Losses on the CPU: {splits.label}", (race(*pair) for pair in pairs))
        print_table(
            "GeoCD beside the dense equations, one pair",
            _dense_ratio(pairs[0][1][0], pairs[0][2][0]),
        )
        print_table(
            f"An epoch of the autoencoder: {splits.label}", _epochs(in_patches(splits).train)
        )
    print_table("GeoCD on large clouds", _growth())
