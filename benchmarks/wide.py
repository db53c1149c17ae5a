"""`chamfer_distance` over sizes, dimensions, metrics, types and shapes, the worst ratio first."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

import dynchamfer as dc
from benchmarks import peers
from benchmarks.timing import Row, best_seconds, print_table, quickest
from datasets import generated
from datasets.sources import Folders
from dynchamfer.core.inputs import Points


def _surface(size: int, dim: int, rng: np.random.Generator) -> Points:
    """A curved sheet of two dimensions, however many it lies in."""
    return np.sin(rng.random((size, 2)) @ rng.normal(0, 3, (2, dim)) + rng.uniform(0, 6, dim))


_SHAPES: dict[str, Callable[[int, int, np.random.Generator], Points]] = {
    "cube": lambda size, dim, rng: rng.random((size, dim), np.float32),
    "surface": _surface,
    "clusters": generated.clusters,
    "heavy tails": lambda size, dim, rng: rng.standard_t(2, (size, dim)),
    "duplicates": lambda size, dim, rng: rng.random((size, dim))[rng.zipf(1.2, size) % size],
}


class Case(NamedTuple):
    size_a: int
    size_b: int
    dim: int
    shape: str = "cube"
    metric: str = "euclidean"
    dtype: str = "float32"
    in_order: bool = False
    batch: int = 1


CASES = [
    *(Case(size, size, dim) for size in (10, 100, 1_000) for dim in (1, 3, 16, 768)),
    Case(10, 10, 3, dtype="float64", batch=500),
    Case(300, 300, 2, "clusters", "sqeuclidean", batch=100),
    Case(2_048, 2_048, 3, "surface", batch=16),
    Case(64, 64, 64, "clusters", batch=100),
    Case(10, 1_000_000, 3),
    Case(1_000_000, 10, 3),
    Case(10, 100_000, 64),
    Case(100_000, 10, 64),
    Case(1, 5_000, 768),
    Case(300_000, 300_000, 1, "heavy tails", dtype="float64"),
    Case(300_000, 300_000, 1, in_order=True),
    Case(300_000, 300_000, 2, dtype="uint8"),
    Case(300_000, 300_000, 2, "clusters", "cityblock", "float64"),
    Case(300_000, 300_000, 2, "heavy tails", in_order=True),
    Case(300_000, 300_000, 3, "heavy tails", "sqeuclidean"),
    Case(300_000, 300_000, 3, "surface", "cityblock", in_order=True),
    Case(30_000, 30_000, 3, "duplicates", dtype="float64"),
    Case(5_000_000, 5_000_000, 3, "surface", in_order=True),
    *(Case(30_000, 30_000, 6, shape) for shape in _SHAPES),
    Case(30_000, 30_000, 6, "clusters", "cityblock", "uint8"),
    *(Case(10_000, 10_000, dim, shape) for dim in (8, 12, 16, 24, 32) for shape in _SHAPES),
    Case(200_000, 200_000, 12, "surface", dtype="float64"),
    Case(200_000, 200_000, 32, "surface"),
    *(Case(10_000, 10_000, 16, shape, "cityblock") for shape in ("cube", "surface", "clusters")),
    *(Case(10_000, 10_000, 64, shape) for shape in _SHAPES),
    Case(5_000, 5_000, 64, "heavy tails", "cityblock", "float64"),
    Case(3_000, 3_000, 768, "clusters", "sqeuclidean", "float64"),
    Case(3_000, 3_000, 768, "cube", dtype="uint8"),
    Case(3_000, 3_000, 768, "surface", in_order=True),
    Case(2_000, 2_000, 768, "cube", "cityblock", "uint8"),
    Case(20, 5_000, 768, "clusters", "cityblock"),
    Case(1_500, 1_500, 4_096, "clusters"),
    Case(1_500, 1_500, 4_096, "duplicates", dtype="float64"),
    Case(700, 700, 4_096, "heavy tails", "cityblock"),
]


def _clouds(case: Case, rng: np.random.Generator) -> list[Any]:
    size = case.size_a + case.size_b
    points = _SHAPES[case.shape](case.batch * size, case.dim, rng)
    if case.dtype == "uint8":
        points = 255.9 * (points - points.min()) / np.ptp(points)
    clouds = np.split(points.astype(case.dtype).reshape(case.batch, size, -1), [case.size_a], 1)
    if case.in_order:
        clouds = [np.take_along_axis(x, x[..., :1].argsort(axis=1), axis=1) for x in clouds]
    return [np.ascontiguousarray(cloud) for cloud in clouds]


def _totals(peer: peers.Peer, a: Any, b: Any, squared: bool) -> list[float]:
    if a.dtype == np.uint8:
        a, b = a.astype(np.float32), b.astype(np.float32)
    found = map(peer, a, b, strict=True)
    return [each.sum(dtype=np.float64) for each in (map(np.square, found) if squared else found)]


def race(case: Case, rng: np.random.Generator) -> Row:
    a, b = _clouds(case, rng)
    ours = partial(dc.chamfer_distance, *((a, b) if case.batch > 1 else (a[0], b[0])))
    rivals = peers.suited_to(case.size_a, case.size_b, case.dim, case.metric)
    calls: dict[str, Any] = {"ours": partial(ours, metric=case.metric)}
    value, squared = np.sum(calls["ours"]()), case.metric == "sqeuclidean"
    # No setting would bring so slow a peer near the fastest.
    hopeless = 0.1 + 30 * best_seconds(calls, 0.003, rest=0.0)["ours"] if case.dim > 8 else math.inf
    for name, settings in rivals.items():
        totals = (partial(_totals, peer, a, b, squared) for peer in settings)
        calls[name] = quickest(totals, hopeless)
    seconds = best_seconds(calls, 0.06)
    own, fastest = seconds.pop("ours"), min(seconds, key=seconds.__getitem__)
    # A peer whose products cancel still counts for its time.
    agrees = math.isclose(sum(calls[fastest]()), value, rel_tol=1e-4)
    notes = [case.shape, case.metric, case.dtype, *["sorted"] * case.in_order]
    return {
        "Points": f"{case.batch} x " * (case.batch > 1) + f"{case.size_a:,} to {case.size_b:,}",
        "Dimensions": case.dim,
        "Input": ", ".join(notes),
        "Ours, ms": 1e3 * own,
        "Fastest peer": fastest + " (differs)" * (not agrees),
        "Its time / ours": seconds[fastest] / own,
    }


def run(folders: Folders) -> None:
    rng = np.random.default_rng(1)
    rows = [race(case, rng) for case in tqdm(CASES, unit="case", disable=None)]
    print_table("Static, wide", sorted(rows, key=lambda row: row["Its time / ours"]))
