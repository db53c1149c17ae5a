"""A window on a tracker's quadtree, for experiments with its samplers."""

import math
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.core.definitions import A, B
from dynchamfer.core.inputs import Floats, Ids, as_count, as_ids, check_choice, check_fraction
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.quadtree import grid
from dynchamfer.dynamic.quadtree.tree import Work, cell_sides
from dynchamfer.dynamic.theorem import Medians, check_alpha, medians
from dynchamfer.dynamic.tracker import DynamicChamfer
from dynchamfer.dynamic.view import TreeView


class TreeProbe:
    """Reads the tree as it is at each call. Its draws leave the tracker's random state alone.

    Args:
        tracker: The tracker whose tree is read.
        source: "a", or "b" for the other direction of a symmetric tracker.
        seed: For `draw` and `theorem`.

    >>> tracker = DynamicChamfer(1, seed=0)
    >>> near, far = tracker.insert_a([[0.0], [100.0]])
    >>> _ = tracker.insert_b([0.0])
    >>> probe = TreeProbe(tracker)
    >>> float(probe.cell_sides([near])[0]), bool((probe.draw(5) == far).all())
    (0.0, True)
    >>> (side, count), coincident = probe.level_counts().items()
    >>> probe.total_weight() == side * count, coincident
    (True, (0.0, 1))
    >>> probe.cells_above([near, far])
    array([2, 1])
    """

    def __init__(
        self, tracker: DynamicChamfer, *, source: str = "a", seed: int | None = None
    ) -> None:
        check_choice(source, "source", ("a", "b")[: len(tracker.definition.sources)])
        self._tracker, self._side = tracker, A if source == "a" else B
        self._rng = np.random.default_rng(seed)

    def draw(self, count: int) -> Ids:
        """`count` independent ids from the Tree-Sampler and Node-Sampler: P(a) = L(a) / W.

        For sqeuclidean the weight is the square of L.
        """
        count = as_count(count, "count", 0)
        with self._tracker._lock:
            direction = self._direction()
            if direction.noncoincident == 0:
                raise ValueError("every point coincides with one of the other set, so W is 0")
            return TreeView(direction, self._tracker._given, self._rng).draw(count)

    def cell_sides(self, ids: ArrayLike) -> Floats:
        """L(a): the side of the smallest cell that a shares with the other set; 0 if coincident."""
        tracker = self._tracker
        with tracker._lock:
            tracker._prepare_result()
            slots = tracker._store.find(as_ids(ids), self._side)
            return cell_sides(tracker._tree.matched_levels(slots))

    def shift(self, side: float) -> Floats:
        """The random shift along each of the tree's axes, for the grids up to `side`, a power of 2.

        With `projections=0` it makes `dynchamfer.reference` build the same cells.
        """
        fraction, exponent = math.frexp(side)
        if fraction != 0.5 or exponent > grid.HIGHEST_LEVEL:
            raise ValueError(f"side must be a power of 2, not {side!r}")
        with self._tracker._lock:
            self._tracker.flush()
            return grid.shift_below(self._tracker._tree.shift, exponent - 1)

    def level_counts(self) -> dict[float, int]:
        """How many points have each L, largest first."""
        with self._tracker._lock:
            direction = self._direction()
        counts = dict(
            zip(cell_sides(direction.levels).tolist(), direction.counts.tolist(), strict=True)
        )
        if direction.size > direction.noncoincident:
            counts[0.0] = direction.size - direction.noncoincident
        return counts

    def total_weight(self) -> float:
        """W, the sum of L(a), or for sqeuclidean of its square."""
        power = self._tracker._metric.power
        return sum(count * side**power for side, count in self.level_counts().items())

    def cells_above(self, ids: ArrayLike) -> Ids:
        """How many quadtree nodes an insert or delete of each point touches. Either set will do."""
        tracker = self._tracker
        with tracker._lock:
            tracker.flush()
            return tracker._tree.path_lengths(tracker._store.find(as_ids(ids)))

    def work(self) -> Work:
        """How many of the tree's nodes all updates so far have visited. It applies waiting ones."""
        with self._tracker._lock:
            self._direction()
            return copy(self._tracker._work)

    def theorem(self, epsilon: float, alpha: float = 0.0, *, confidence: float = 0.95) -> Medians:
        """The paper's estimate of the whole distance, with the counts that its proof needs.

        With a (1 + alpha) oracle the value lies from 1 - epsilon to 1 + alpha + epsilon times the
        distance, with that confidence. It is low by design, and every point is measured.
        """
        check_fraction(epsilon, "epsilon")
        check_fraction(confidence, "confidence")
        check_alpha(alpha)
        tracker = self._tracker
        if tracker._metric.power != 1:
            raise ValueError(f"the theorem does not cover {tracker.definition.metric}")
        with tracker._lock:
            directions = tracker._directions()
            weights = [tracker.definition.weight(direction.size) for direction in directions]
            return medians(directions, weights, (epsilon, alpha), confidence, self._rng)

    def _direction(self) -> Direction:
        return self._tracker._directions()[self._side]
