"""What an estimator of the user's own sees of a tracker."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from dynchamfer.core.inputs import Floats, Ids, Slots, as_count, as_ids
from dynchamfer.dynamic import tree_sampler
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.survey import Total, tighter_bounds
from dynchamfer.tracking.store import PointStore


class TreeView:
    """One direction of a tracker, for `estimate(method=callable)`. It lasts until the next update.

    The callable takes a view and a number of samples, and gives its estimate of the sum of that
    direction's nearest distances. The tracker applies the reduction.

    Attributes:
        size: How many points the direction starts from.
        rng: The tracker's generator. Use it for any other randomness, so that seeds repeat.

    >>> from dynchamfer import DynamicChamfer
    >>> def importance(view, samples):
    ...     ids = view.draw(samples)
    ...     return (view.measure(ids) / view.weights(ids)).mean() if len(ids) else 0.0
    >>> tracker = DynamicChamfer(2, seed=0)
    >>> _ = tracker.insert_a([[0, 0], [3, 4]]), tracker.insert_b([0, 0])
    >>> tracker.estimate(10, method=importance).value
    5.0
    """

    def __init__(self, direction: Direction, updated: PointStore, rng: Generator) -> None:
        self._current, self._store = direction, direction.store
        self._updated, self._version = updated, updated.version()
        self.size, self.rng = direction.size, rng
        self._measured: list[tuple[Slots, Floats]] = [(np.empty(0, np.int32), np.empty(0))]

    @property
    def ids(self) -> Ids:
        """All the points' ids, oldest first. This takes a pass over them."""
        return self._store.ids[self._store.slots_by_id(self._direction.source)]

    def draw(self, count: int) -> Ids:
        """`count` independent ids, each with probability L(a) / W; none if W is 0."""
        direction = self._direction
        count = as_count(count, "count", 0) if direction.noncoincident else 0
        slots = direction.select(tree_sampler.draw(direction, count, self.rng))
        return self.rng.permutation(self._store.ids[slots])

    def weights(self, ids: ArrayLike) -> Floats:
        """L(a) / W for each id, with L squared for sqeuclidean. It is 0 for a coincident point."""
        direction = self._direction
        shares = np.append(tree_sampler.shares(direction, 0.0), 0.0)
        return shares[self._level_indexes(self._slots(ids))]

    def measure(self, ids: ArrayLike) -> Floats:
        """The nearest distance of each id, from the oracle. Each counts as a call."""
        slots = self._slots(ids)
        distances = self._direction.oracle.measure(slots)
        self._measured.append((slots, distances))
        return distances.copy()

    @property
    def _direction(self) -> Direction:
        if self._updated.version() != self._version:
            raise RuntimeError("the tracker has changed since this view was made")
        return self._current

    def _slots(self, ids: ArrayLike) -> Slots:
        return self._store.find(as_ids(ids), self._direction.source)

    def _level_indexes(self, slots: Slots) -> Ids:
        """A coincident point's is one past the last level's."""
        direction = self._direction
        return np.searchsorted(-direction.levels, -direction.tree.matched_levels(slots))


Estimator = Callable[[TreeView, int], float]


def estimate(view: TreeView, method: Estimator, samples: int) -> Total:
    """How the points were chosen is unknown, so the interval is only what holds for certain."""
    value = method(view, samples)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"the method must return a finite number, not {value!r}")
    slots, distances = map(np.concatenate, zip(*view._measured, strict=True))
    distinct, firsts = np.unique(slots, return_index=True)
    low = high = float(distances[firsts].sum())
    if (direction := view._direction).noncoincident:
        # A budget of 1 asks about no anchor, so every call is the method's own.
        bounds = tighter_bounds(direction, 1, with_far=False)
        high += bounds.sums(0, distinct[:0], tree_sampler.shares(direction, 0.0)).bounds
    return Total(float(value), low, high, len(slots))
