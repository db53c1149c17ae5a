"""The paper's two baselines, for the directed Euclidean sum. Each is as fast as we can make it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynchamfer.core.definitions import A, Definition
from dynchamfer.core.inputs import Points
from dynchamfer.dynamic.tracker import Estimate
from dynchamfer.oracles import OracleFactory, oracle_factory
from dynchamfer.oracles.neighbours import make_neighbours
from dynchamfer.tracking.store import Changes, grown
from dynchamfer.tracking.tracker import Tracker

_NONE = -1
_BLOCK_VALUES = 1 << 22
_MOST_COLUMN_MAJOR_DIMS = 16


class UniformSampling(Tracker):
    """Uniform sampling with an oracle, and no quadtree or bounds to pay for: so no interval."""

    _members: NDArray[np.int32] | None

    def __init__(self, dim: int, oracle: str | OracleFactory, seed: int) -> None:
        super().__init__(dim, Definition())
        self._make_oracle, self._rng = oracle_factory(oracle), np.random.default_rng(seed)

    def estimate(self, samples: int) -> Estimate:
        self._prepare_result()
        if self._members is None:
            self._members = self._store.slots(A)
        slots = self._members[self._rng.integers(0, self.size_a, samples)]
        value = float(self._oracle.measure(slots).sum()) * self.size_a / samples
        return Estimate(value, 0.0, np.inf, samples, self._oracle.alpha == 0)

    def _clear_indexes(self) -> None:
        (self._oracle,) = make_neighbours(self._store, self._make_oracle, self.definition)
        self._members = None

    def _apply(self, changes: Changes) -> None:
        self._oracle.apply(changes)
        if len(changes.added[A]) or len(changes.removed[A]):
            self._members = None


class _Rows:
    """float32 points in reusable rows, with half of each squared norm; infinity in a free row."""

    def __init__(self, dim: int, column_major: bool) -> None:
        self._column_major = column_major
        self.room = np.empty((0, dim), np.float32)
        self.half_room = np.empty(0, np.float32)
        self.points, self.halves = self.room, self.half_room
        self.free: list[int] = []

    def add(self, points: Points) -> Any:
        """Give the row of a point, or the rows of a batch."""
        if points.ndim == 1 and self.free:
            row = self.free.pop()
            self.points[row], self.halves[row] = points, 0.5 * points.dot(points)
            return row
        rows = np.atleast_2d(points)
        start, stop = len(self.points), len(self.points) + len(rows)
        if stop > len(self.room):
            self.room, self.half_room = (
                grown(x, stop + start) for x in (self.room, self.half_room)
            )
            if self._column_major:
                self.room = np.asfortranarray(self.room)
        self.points, self.halves = self.room[:stop], self.half_room[:stop]
        self.points[start:], self.halves[start:] = rows, 0.5 * np.einsum("ij,ij->i", rows, rows)
        return start if points.ndim == 1 else np.arange(start, stop)

    def remove(self, rows: Any) -> None:
        self.halves[rows] = np.inf
        self.free += [rows] if isinstance(rows, int) else rows.tolist()


class IncrementalScan:
    """Exact maintenance by brute force: float32 BLAS and cached norms.

    A new b scans A, and a deleted b makes the points matched to it scan B. A point's score is the
    largest a.b - |b|^2 / 2. The value has float32's cancellation error, so it is a baseline for
    time only.
    """

    def __init__(self, dim: int) -> None:
        # BLAS multiplies a tall, thin matrix by a vector much faster column by column.
        self._a, self._b = _Rows(dim, dim <= _MOST_COLUMN_MAJOR_DIMS), _Rows(dim, False)
        self._scores, self._matches = np.empty(0, np.float32), np.empty(0, np.int32)

    def insert_a(self, points: Points) -> Any:
        rows = self._a.add(points.astype(np.float32, copy=False))
        self._scores = grown(self._scores, len(self._a.room), np.inf)
        self._matches = grown(self._matches, len(self._a.room), _NONE)
        self._rescan(np.atleast_1d(rows))
        return rows

    def insert_b(self, points: Points) -> Any:
        rows = self._b.add(points.astype(np.float32, copy=False))
        if not isinstance(rows, int):
            self._rescan(np.flatnonzero(self._a.halves < np.inf))
            return rows
        scores = self._a.points @ self._b.points[rows]
        scores -= self._b.halves[rows]
        (captured,) = (scores > self._scores[: len(scores)]).nonzero()
        self._scores[captured], self._matches[captured] = scores[captured], rows
        return rows

    def delete_a(self, rows: Any) -> None:
        self._a.remove(rows)
        self._scores[rows], self._matches[rows] = np.inf, _NONE

    def delete_b(self, rows: Any) -> None:
        self._b.remove(rows)
        orphaned = self._matches == rows if isinstance(rows, int) else np.isin(self._matches, rows)
        self._rescan(orphaned.nonzero()[0])

    def flush(self) -> None:
        """Updates have done their work already."""

    def value(self) -> float:
        present = self._a.halves < np.inf
        halves = self._a.halves[present] - self._scores[: len(present)][present]
        return float(np.sqrt(2 * np.maximum(halves, 0)).sum(dtype=np.float64))

    def _rescan(self, rows: NDArray[np.intp]) -> None:
        if len(self._b.points) == 0:
            self._scores[rows] = -np.inf
            return
        block = max(_BLOCK_VALUES // len(self._b.points), 1)
        for start in range(0, len(rows), block):
            part = rows[start : start + block]
            scores = self._a.points[part] @ self._b.points.T
            scores -= self._b.halves
            self._matches[part] = best = scores.argmax(axis=1)
            self._scores[part] = scores[np.arange(len(part)), best]
