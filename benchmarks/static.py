"""`chamfer_distance` beside the peers. The answers must agree."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

import dynchamfer as dc
from benchmarks import peers
from benchmarks.harness import available
from benchmarks.timing import Row, best_seconds, print_table, quickest
from datasets import generated
from datasets.sources import Folders
from dynchamfer.core.inputs import Floats, Points

Inputs = Iterable[tuple[str, Points, Points]]

_SIDE = 10_000


def usual(folders: Folders, rng: np.random.Generator) -> Inputs:
    for _, pair in available(("shapenet", "kitti", "bunny"), folders):
        yield pair.label, pair.a, pair.b
    for size in (2_048, 1_000_000):
        yield "Uniform cube", rng.random((size, 3), np.float32), rng.random((size, 3), np.float32)
    yield "Two tori", generated.torus(1_000_000, rng), generated.torus(1_000_000, rng, 0.36)


def _hard(rng: np.random.Generator) -> Inputs:
    def cube(size: int = 100_000) -> Points:
        return rng.random((size, 3), np.float32)

    def knot() -> Points:
        return rng.permutation(np.vstack([cube() * 1e-3, (cube(100) - 0.5) * 1e4]))

    def line() -> Points:
        return cube()[:, :1] * np.array([1, 2, 3], np.float32)

    def copies() -> Points:
        return rng.permutation(cube(100).repeat(200, 0))

    yield "Far apart", cube(), cube() + 100
    yield "Far-apart spheres", generated.sphere(20_000, rng), generated.sphere(20_000, rng) + 10
    yield "Dense cluster, far outliers", knot(), knot()
    yield "A line", line(), line()
    yield "100 points, 200 copies each", copies(), copies()
    yield "Sizes 1000 to 1", cube(1_000_000), cube(1_000)
    yield "Sizes 1 to 1000", cube(1_000), cube(1_000_000)
    yield "float64", rng.random((100_000, 3)), rng.random((100_000, 3))


def _wide(folders: Folders, rng: np.random.Generator) -> Inputs:
    for _, pair in available(("text", "sift", "fashion-mnist"), folders):
        yield pair.label, pair.a[:_SIDE], pair.b
        if len(pair.a) > _SIDE:
            yield pair.label, pair.a[:60_000], pair.b[:500]
    for dim in (128, 384, 784):
        a, b = rng.standard_normal((2, _SIDE, dim), np.float32)
        yield "Gaussian", a, b


def _awkward(rng: np.random.Generator) -> Inputs:
    shape = (2, _SIDE, 128)

    def clusters(count: int, spread: float) -> Floats:
        centres = rng.normal(size=(count, shape[2]))
        return centres[rng.integers(count, size=shape[:2])] + spread * rng.normal(size=shape)

    def with_column(values: Floats) -> Floats:
        return np.dstack([values, rng.normal(size=shape)[..., 1:]])

    for label, points in {
        "Two tight clusters": clusters(2, 1e-4),
        "100 tight clusters": clusters(100, 1e-2),
        "One column of 0 or 10,000": with_column(1e4 * rng.integers(2, size=shape[:2])),
        "One column up to 10,000": with_column(1e4 * rng.random(shape[:2])),
        "Log-normal lengths": rng.normal(size=shape) * rng.lognormal(0, 3, (*shape[:2], 1)),
        "Cauchy": rng.standard_cauchy(shape),
        "Binary, 2% ones": rng.random(shape) < 0.02,
    }.items():
        a, b = points.astype(np.float32)
        yield label, a, b


def race(inputs: Inputs, rivals: dict[str, list[peers.Peer]], tolerance: float) -> Iterator[Row]:
    for label, a, b in inputs:
        calls: dict[str, Any] = {"dynchamfer": partial(dc.chamfer_distance, a, b)}
        value = calls["dynchamfer"]()
        for name, settings in rivals.items():
            calls[name] = quickest(partial(peer, a, b) for peer in settings)
            theirs = float(calls[name]().sum(dtype=np.float64))
            if not math.isclose(theirs, value, rel_tol=tolerance):
                raise AssertionError(f"{label}: {name} gives {theirs}, and dynchamfer {value}")
        seconds = best_seconds(calls)
        best = {name: seconds[name] for name in rivals}
        yield {
            "Input": label,
            "Points": f"{len(a):,} to {len(b):,}"
            + (f", {a.shape[1]}-d" if a.shape[1] != 3 else ""),
            "dynchamfer, ms": 1e3 * seconds["dynchamfer"],
            **{name: 1e3 * time for name, time in best.items()},
            "Fastest peer / ours": min(best.values()) / seconds["dynchamfer"],
        }


def run(folders: Folders) -> None:
    rng = np.random.default_rng(0)
    print_table("Static, 3-d", race([*usual(folders, rng), *_hard(rng)], peers.TREES, 1e-6))
    # The peers' products cancel, by a percent or so where points coincide.
    print_table("Static, high dimensions", race(_wide(folders, rng), peers.PRODUCTS, 1e-2))
    # There they cancel altogether, so only their time counts.
    print_table("Static, awkward data", race(_awkward(rng), peers.PRODUCTS, 1.0))
