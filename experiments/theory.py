"""Measures the quantities that the theory bounds. docs/algorithm.md derives the bounds.

tests/theory asserts on these at small sizes, and `experiments.bounds` sweeps them.
"""

import math
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

import dynchamfer as dc
from dynchamfer.core.inputs import Floats, Ids, Points
from dynchamfer.dynamic import theorem
from dynchamfer.dynamic.quadtree import gammas


class Scene(NamedTuple):
    """Two sets in l1, where the bounds hold."""

    a: Points
    b: Points

    def tracker(self, seed: int, **options: Any) -> dc.DynamicChamfer:
        """It reaches the two sets through moves and deletions. A's ids count from 0."""
        options.setdefault("metric", "cityblock")
        tracker = dc.DynamicChamfer(self.a.shape[1], seed=seed, **options)
        moved, decoys = self.a[::2], self.a[: len(self.b)]
        ids = tracker.insert_a(self.a)[::2]
        tracker.move(ids, moved + 1)
        # Left in place, these would hide the nearest points, or add one at 1e100.
        passing = tracker.insert_b(decoys), tracker.insert_a(np.full(tracker.dim, 1e100))
        tracker.flush()
        tracker.move(ids, moved)
        tracker.insert_b(self.b)
        tracker.delete_b(passing[0])
        tracker.delete_a(passing[1])
        return tracker

    def distances(self) -> Floats:
        return dc.compare(self.a, self.b, metric="cityblock").a_to_b

    def levels(self, failure: float) -> int:
        """From the least distance up to a cell that holds all, but with probability `failure`."""
        extent = np.ptp(np.vstack(self), axis=0).sum()
        return math.ceil(math.log2(extent / failure / self.distances().min()))


def cube(size: int, outlier: bool = False) -> Scene:
    """The outlier is as far as all other points together, which defeats uniform sampling."""
    rng = np.random.default_rng(size)
    scene = Scene(rng.random((size, 3)), rng.random((100, 3)))
    if outlier:
        scene.a[0, 0] = scene.distances().sum()
    return scene


def pair(distance: float, dim: int, corner: float) -> Scene:
    a = np.full((1, dim), corner)
    return Scene(a, a + distance / dim)


def cell_sides(scene: Scene, shifts: int) -> Floats:
    """L, by shift and by point of A."""
    ids = np.arange(len(scene.a))
    return np.array([dc.TreeProbe(scene.tracker(seed)).cell_sides(ids) for seed in range(shifts)])


def capped_mean_bound(distance: float, finest: float, cap: float) -> float:
    """Of min(L, cap), where `finest` and `cap` are sides of the grids."""
    return 2 * distance * math.log2(cap / finest) + finest


def relative_variance(distances: Floats, weights: Floats) -> Floats:
    """Of one draw in proportion to `weights`, over the squared sum. Exact, for each row."""
    second_moment = weights.sum(axis=-1) * (distances**2 / weights).sum(axis=-1)
    return second_moment / distances.sum() ** 2 - 1


def variance_bound(scene: Scene, failure: float) -> float:
    """It fails with probability 3 * `failure`: by the stretch, the root's level, or W."""
    stretch = theorem.stretch_bound(len(scene.a), len(scene.b), failure)
    return theorem.variance_bound(stretch, scene.levels(failure), failure)


class FixedShift:
    """One tree, and the exact variance of the paper's estimator on it."""

    def __init__(self, scene: Scene, seed: int = 0) -> None:
        self.tracker, self.distances = scene.tracker(seed), scene.distances()
        self.sides = dc.TreeProbe(self.tracker).cell_sides(self.tracker.ids_a)
        self.variance = float(relative_variance(self.distances, self.sides))

    def errors(self, samples: int, runs: int, method: str = "importance") -> Floats:
        values = [self.tracker.estimate(samples, method=method).value for _ in range(runs)]
        return np.array(values) / self.distances.sum() - 1

    def median_failures(self, samples: int, repeats: int, runs: int) -> int:
        """Medians off by over 2 deviations, which by Chebyshev one mean is at most 1 time in 4."""
        medians = np.median(self.errors(samples, repeats * runs).reshape(runs, repeats), axis=1)
        return int(np.count_nonzero(np.abs(medians) > 2 * math.sqrt(self.variance / samples)))


class WorstLegal:
    """An oracle that gives the farthest point that a (1 + ALPHA)-approximate one may."""

    ALPHA = 0.5
    exact = False

    def __init__(self, dim: int, metric: Any) -> None:
        self._metric = metric
        self._points: dict[int, Points] = {}

    def add(self, ids: Ids, points: Points) -> None:
        self._points.update(zip(ids, points, strict=True))

    def remove(self, ids: Ids) -> None:
        for gone in ids:
            del self._points[gone]

    def nearest(self, queries: Points) -> Ids:
        distances = cdist(queries, list(self._points.values()), self._metric)
        legal = distances <= (1 + self.ALPHA) * distances.min(axis=1, keepdims=True)
        return np.array(list(self._points))[(distances * legal).argmax(axis=1)]


def cells_touched(size: int, seed: int) -> Ids:
    """By each of `size` points on a 3-d lattice of that side, so that the spread is polynomial."""
    points = np.random.default_rng(seed).integers(size, size=(size, 3)).astype(float)
    tracker = Scene(*np.array_split(np.unique(points, axis=0), 2)).tracker(seed)
    return dc.TreeProbe(tracker).cells_above(np.append(tracker.ids_a, tracker.ids_b))


def update_work(size: int, seed: int, updates: int = 60) -> Ids:
    """The nodes that each update visits, on the same lattice: inserts, deletes and moves in turn.

    Rows: in the update itself, and in the recount that it leaves to the next reading.
    """
    rng = np.random.default_rng(seed)
    points = rng.permutation(np.unique(rng.integers(size, size=(size + updates, 3)), axis=0))
    spare = points[:updates].astype(float)
    tracker = Scene(*np.array_split(points[updates:].astype(float), 2)).tracker(seed)
    probe, ids = dc.TreeProbe(tracker), tracker.ids_b
    totals = [astuple(probe.work())]
    for step, point in enumerate(spare):
        if step % 3 == 0:
            tracker.insert_b(point)
        elif step % 3 == 1:
            tracker.delete_b(ids[step])
        else:
            tracker.move(step, point)
        totals.append(astuple(probe.work()))
    return np.diff(totals, axis=0).T


def update_work_bound(size: int, failure: float) -> tuple[int, int]:
    """For the rows of `update_work`. A move walks two paths, with up to 3 nodes for a cell.

    A recount walks each cache's changed branch down to the next caches. That is the path, and the
    branches beside it that are too small for a cache; below the path's last cache, one more such.
    """
    path = 3 * cells_touched_bound(size, failure) + 1
    return 2 * path, 3 * path * gammas.LARGE


def cells_touched_bound(size: int, failure: float) -> int:
    """One for each side from 2 to that of a cell which holds all but with probability `failure`."""
    return math.ceil(math.log2(3 * size / failure))


class Recourse(NamedTuple):
    fewest_moved: int  # By any alpha-approximate assignment.
    cells_touched: int


def recourse(size: int, alpha: float = 2.0) -> Recourse:
    """A sits at the origin and one b at 4 alpha. Another b arrives at distance 1."""
    tracker = Scene(np.zeros((size, 1)), np.array([[4 * alpha]])).tracker(size)
    before = tracker.estimate().value / size
    arrival = tracker.insert_b([1.0])
    after = tracker.estimate().value / size
    may_stay = math.floor(size * (alpha - 1) * after / (before - after))
    return Recourse(size - may_stay, int(dc.TreeProbe(tracker).cells_above(arrival)[0]))
