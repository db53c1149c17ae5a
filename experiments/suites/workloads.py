"""Update patterns beyond the sliding window, on generated clusters by default.

None depends on the tracker's random shift, which is what the guarantee assumes.
"""

from collections.abc import Callable

import numpy as np

from datasets.pair import Pair
from datasets.sources import Unavailable
from dynchamfer.core.definitions import A, B
from dynchamfer.replay.methods import ESTIMATING
from dynchamfer.replay.streams import Stream, Update, deletion, insertion, with_outlier
from experiments.suites.suite import Case, Plan, Settings, Suite, loaders

SIZE, READINGS = 4_000, 50
DIMS = (3, 64)
_LEAST_SIZE = 40
_POINTS_USED = 15  # Times the size, at most, by any workload.


class _Sets:
    """Two sets that start with `size` points each, and take further ones from `pair` in order."""

    def __init__(self, pair: Pair, dim: int, size: int) -> None:
        self.rng, self.size = np.random.default_rng(dim), size
        a, b = (points[: _POINTS_USED * size, :dim].copy() for points in (pair.a, pair.b))
        self.stream = Stream((a, b))
        self.centre, self.scale = a.mean(axis=0), float(a.std(axis=0).mean())
        self.present: tuple[list[int], list[int]] = [], []
        self._used = [0, 0]
        self.stream.build = self.insert(A, size) + self.insert(B, size)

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
        for side, inserts in sets.rng.integers(2, size=(sets.size // 10, 2)).tolist():
            updates += sets.insert(side, 1) if inserts else sets.delete(side, 1)
        sets.play(updates)


def _drift(sets: _Sets) -> None:
    """Both sets travel, B a little faster, until they are far from where they began."""
    for side, speed in ((A, 1.0), (B, 1.1)):
        points = sets.stream.points[side]
        points[:, 0] += speed * 10 * sets.scale * np.arange(len(points)) / sets.size
    tenth = sets.size // 10
    for _ in range(READINGS):
        sets.play([u for s in (A, B) for u in sets.insert(s, tenth) + sets.delete(s, tenth, True)])


def _bursts(sets: _Sets) -> None:
    """Tight knots of new points land somewhere, in one set or the other, and are thinned out."""
    for _ in range(READINGS):
        side, size = (
            int(sets.rng.integers(2)),
            max(sets.size // int(sets.rng.choice([800, 80, 4])), 1),
        )
        updates, points = sets.insert(side, size), sets.stream.points[side]
        knot = points[updates[0].start : updates[-1].stop]
        place = sets.centre + 2 * sets.scale * sets.rng.standard_normal(points.shape[1])
        knot[:] = place + 0.01 * (knot - sets.centre)
        sets.play(updates + sets.delete(side, size // 2))


def _mass_deletion(sets: _Sets) -> None:
    """A set loses a whole region, nine tenths of its points, and then refills."""
    for turn in range(READINGS // 2):
        side = turn % 2
        heights = sets.stream.points[side] @ sets.rng.standard_normal(
            sets.stream.points[A].shape[1]
        )
        sets.present[side].sort(key=heights.__getitem__)
        sets.play(sets.delete(side, sets.size * 9 // 10, oldest=True))
        sets.play(sets.insert(side, sets.size * 9 // 10))


def _visiting_outlier(sets: _Sets) -> None:
    points, few = sets.stream.points[A], max(sets.size // 200, 1)
    for _ in range(READINGS // 2):
        (arrival,) = sets.insert(A, 1)
        points[arrival.start] = with_outlier(sets.rng.permutation(points[: sets.size]))[-1]
        sets.play([*sets.insert(B, few), *sets.delete(B, few), arrival])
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


def stream(pair: Pair, workload: str, dim: int, size: int = SIZE) -> Stream:
    script = WORKLOADS[workload]
    if script is None:
        return recourse(size, dim)
    sets = _Sets(pair, dim, size)
    script(sets)
    return sets.stream


def plan(pair: Pair, settings: Settings) -> Plan:
    size = min(SIZE, len(pair.a) // _POINTS_USED, len(pair.b) // _POINTS_USED)
    if size < _LEAST_SIZE:
        raise Unavailable(f"the workloads need {_LEAST_SIZE * _POINTS_USED} points in each set")
    generated, runs = settings.dataset == "clusters", settings.runs(methods=ESTIMATING)
    return [
        (Case(f"{name}, {dim}-d", stream, {"workload": name, "dim": dim, "size": size}), runs)
        for name, script in WORKLOADS.items()
        if script or generated  # The recourse workload takes nothing from the data.
        for dim in (DIMS if generated else pair.a.shape[1:])
    ]


SUITE = Suite(plan, loaders("clusters"), seeds=20, lacks=("window", "every"))
