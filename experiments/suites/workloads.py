"""Update patterns beyond the sliding window, on generated clusters.

None depends on the tracker's random shift, which is what the guarantee assumes.
"""

from collections.abc import Callable

import numpy as np

from datasets.pair import Pair
from dynchamfer.core.definitions import A, B
from dynchamfer.replay.methods import ESTIMATING, Method
from dynchamfer.replay.streams import Stream, Update, deletion, insertion, with_outlier
from experiments.suites.suite import Case, Suite

SIZE, READINGS = 4_000, 50
DIMS = (3, 64)


class _Sets:
    """Two sets that start with SIZE points each, and take further ones from `pair` in order."""

    def __init__(self, pair: Pair, dim: int) -> None:
        self.rng = np.random.default_rng(dim)
        self.stream = Stream((pair.a[:, :dim].copy(), pair.b[:, :dim].copy()))
        self.present: tuple[list[int], list[int]] = [], []
        self._used = [0, 0]
        self.stream.build = self.insert(A, SIZE) + self.insert(B, SIZE)

    def insert(self, side: int, count: int) -> list[Update]:
        rows = range(self._used[side], self._used[side] + count)
        self._used[side] += count
        self.present[side].extend(rows)
        return [insertion(side, row) for row in rows]

    def delete(self, side: int, count: int, oldest: bool = False) -> list[Update]:
        rows = self.present[side]
        picks = [0 if oldest else self.rng.integers(len(rows) - gone) for gone in range(count)]
        return [deletion(side, rows.pop(pick)) for pick in picks]

    def play(self, updates: list[Update]) -> None:
        """One step an update, and a reading after the last."""
        for position, update in enumerate(updates, 1):
            self.stream.add_step([update], read=position == len(updates))


def _churn(sets: _Sets) -> None:
    for _ in range(READINGS):
        updates = []
        for side, inserts in sets.rng.integers(2, size=(400, 2)).tolist():
            updates += sets.insert(side, 1) if inserts else sets.delete(side, 1)
        sets.play(updates)


def _drift(sets: _Sets) -> None:
    """Both sets travel, B a little faster, until they are far from where they began."""
    for side, speed in ((A, 1.0), (B, 1.1)):
        points = sets.stream.points[side]
        points[:, 0] += speed * 10 * np.arange(len(points), dtype=np.float32) / SIZE
    for _ in range(READINGS):
        sets.play([u for s in (A, B) for u in sets.insert(s, 400) + sets.delete(s, 400, True)])


def _bursts(sets: _Sets) -> None:
    """Tight knots of new points land somewhere, in one set or the other, and are thinned out."""
    for _ in range(READINGS):
        side, size = int(sets.rng.integers(2)), int(sets.rng.choice([5, 50, 1_000]))
        updates, points = sets.insert(side, size), sets.stream.points[side]
        knot = points[updates[0].start : updates[-1].stop]
        knot[:] = 2 * sets.rng.standard_normal(points.shape[1]) + 0.01 * knot
        sets.play(updates + sets.delete(side, size // 2))


def _mass_deletion(sets: _Sets) -> None:
    """A set loses a whole region, nine tenths of its points, and then refills."""
    for turn in range(READINGS // 2):
        side = turn % 2
        heights = sets.stream.points[side] @ sets.rng.standard_normal(
            sets.stream.points[A].shape[1]
        )
        sets.present[side].sort(key=heights.__getitem__)
        sets.play(sets.delete(side, SIZE * 9 // 10, oldest=True))
        sets.play(sets.insert(side, SIZE * 9 // 10))


def _visiting_outlier(sets: _Sets) -> None:
    points = sets.stream.points[A]
    for _ in range(READINGS // 2):
        (arrival,) = sets.insert(A, 1)
        points[arrival.start] = with_outlier(sets.rng.permutation(points[:SIZE]))[-1]
        sets.play([*sets.insert(B, 20), *sets.delete(B, 20), arrival])
        sets.play([deletion(A, arrival.start)])


def recourse(size: int, dim: int, alpha: float = 2.0) -> Stream:
    """A sits at the origin, one b at 4 alpha, and another b comes and goes at distance 1."""
    b = np.zeros((2, dim), np.float32)
    b[:, 0] = 4 * alpha, 1
    stream = Stream(
        (np.zeros((size, dim), np.float32), b), [insertion(A, 0, size), insertion(B, 0)]
    )
    for step in range(READINGS):
        stream.add_step([deletion(B, 1) if step % 2 else insertion(B, 1)], read=True)
    return stream


WORKLOADS: dict[str, Callable[[_Sets], None] | None] = {
    "churn": _churn,
    "drift": _drift,
    "bursts": _bursts,
    "mass deletion": _mass_deletion,
    "visiting outlier": _visiting_outlier,
    "recourse": None,
}


def stream(pair: Pair, workload: str, dim: int) -> Stream:
    script = WORKLOADS[workload]
    if script is None:
        return recourse(SIZE, dim)
    sets = _Sets(pair, dim)
    script(sets)
    return sets.stream


def plan(name: str, pair: Pair, seeds: int) -> list[tuple[Case, list[Method]]]:
    methods = [
        Method("exact"),
        *(Method(kind, seed=seed) for kind in ESTIMATING for seed in range(seeds)),
    ]
    return [
        (Case(f"{workload}, {dim}-d", stream, (workload, dim)), methods)
        for workload in WORKLOADS
        for dim in DIMS
    ]


SUITE = Suite(plan, ("clusters",), seeds=20)
