"""`DynamicChamfer`: an estimate of the Chamfer distance that follows inserts and deletes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynchamfer.core.definitions import define
from dynchamfer.core.inputs import (
    as_count,
    as_rows,
    check_choice,
    check_coordinates,
    check_fraction,
)
from dynchamfer.dynamic import estimators, sequential, theorem, view
from dynchamfer.dynamic.bounds.anchors import Anchors, Fit
from dynchamfer.dynamic.bounds.labels import ANCHORS, LABELS
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.quadtree.embedding import Projections, projection_count
from dynchamfer.dynamic.quadtree.tree import Quadtree, Work
from dynchamfer.dynamic.survey import FLOORS, Total
from dynchamfer.oracles import OracleFactory, describe_factory, oracle_factory
from dynchamfer.oracles.neighbours import make_neighbours
from dynchamfer.tracking.store import Changes
from dynchamfer.tracking.tracker import Tracker

DEFAULT_SAMPLES = 200
_MOST_SAMPLES = 2**62


@dataclass(frozen=True)
class Estimate:
    """An estimate, and an interval that holds the true value with the confidence asked for.

    That is proven for any two sets, and covers an inexact oracle's bias too.

    Attributes:
        value: The estimate, which `float()` also gives.
        low, high: The interval's ends.
        oracle_calls: How many nearest neighbours were searched for.
        exact_oracle: Whether each was surely the nearest. If not, the value may be too high.

    >>> float(Estimate(value=5.0, low=4.5, high=5.5, oracle_calls=200, exact_oracle=True))
    5.0
    """

    value: float
    low: float
    high: float
    oracle_calls: int
    exact_oracle: bool

    def __float__(self) -> float:
        return self.value


class DynamicChamfer(Tracker):
    """Estimates CH(A, B), the sum over a in A of the distance to the nearest b in B.

    A randomly shifted quadtree gives each point a rough distance L(a). An estimate draws a few
    hundred points with its help, and asks a nearest-neighbour oracle about those alone. After
    Goranci, Jiang, Kiss, Szilagyi and Yang, "Fully Dynamic Algorithms for Chamfer Distance".

    Args:
        dim: Coordinates a point.
        metric: "euclidean" (the default), "sqeuclidean", "cityblock" or "cosine".
        symmetric: Add the direction from B to A. False by default.
        reduction: "sum" (the default) or "mean", for each direction.
        convention: Another library's definition, in place of those three.
        oracle: "exact", "faiss-flat", "faiss-ivf", "faiss-hnsw", or `(dim, metric) -> Oracle`.
        projections: How many Gaussian projections the tree is built on; 0 for the coordinates
            themselves. For l2 above 16 dimensions "auto" takes 16. "full" is the paper's
            embedding of l2 into l1. This changes an estimate's variance, never its mean.
        seed: The same seed and calls give the same answers.

    >>> tracker = DynamicChamfer(2, seed=0)
    >>> _ = tracker.insert_a([[0, 0], [3, 4]])
    >>> _ = tracker.insert_b([0, 0])
    >>> tracker.estimate().value
    5.0
    """

    saved_as = "DynamicChamfer"
    _rng: np.random.Generator
    _anchors: list[Anchors]

    def __init__(
        self,
        dim: int,
        *,
        metric: str | None = None,
        symmetric: bool | None = None,
        reduction: str | None = None,
        convention: str | None = None,
        oracle: str | OracleFactory = "exact",
        projections: Projections = "auto",
        seed: int | None = None,
    ) -> None:
        super().__init__(dim, define(metric, symmetric, reduction, convention))
        if seed is None:
            seed = int(np.random.default_rng().integers(2**63))
        self._configure(oracle, projections, seed)
        self.flush()

    def estimate(
        self,
        samples: int | None = None,
        *,
        rel_error: float | None = None,
        confidence: float = 0.95,
        method: str | view.Estimator = "stratified",
    ) -> Estimate:
        """Estimate the distance from `samples` points, 200 by default, or to within `rel_error`.

        The value is about the sum of NN(a) / h(a) over the draws, where NN(a) is the nearest
        distance and h(a) the number of times that a is expected to be drawn.

        Args:
            samples: How many oracle calls to make. Two directions share them.
            rel_error: In place of `samples`: draw until the value is this close to every point of
                the interval, as a fraction. The search is then exact, whatever the oracle.
            confidence: How often, at least, the interval holds the true value.
            method: "stratified", "importance" (the paper's), "uniform", or a function of a
                `TreeView`. The first is exact when there are as many samples as points. The next
                two draw `samples` points, and may make 16 more calls for their interval.

        >>> tracker = DynamicChamfer(1, seed=0)
        >>> _ = tracker.insert_a(np.arange(1000.0)[:, None]), tracker.insert_b([0])
        >>> result = tracker.estimate(100)
        >>> result.low <= sum(range(1000)) <= result.high, result.oracle_calls
        (True, 100)
        """
        check_fraction(confidence, "confidence")
        if not callable(method):
            check_choice(method, "method", FLOORS)
        if rel_error is not None:
            if samples is not None:
                raise ValueError("give samples or rel_error, not both")
            check_fraction(rel_error, "rel_error")
            if callable(method):
                raise ValueError("your own method takes samples, not rel_error")
            with self._lock:
                return self._within(rel_error, confidence, method, [0.0] * len(self._fits()))
        samples = DEFAULT_SAMPLES if samples is None else samples
        samples = as_count(samples, "samples", len(self.definition.sources), _MOST_SAMPLES)
        with self._lock:
            directions = self._directions()
            failure = (1 - confidence) / len(directions)
            totals = [
                view.estimate(view.TreeView(direction, self._given, self._rng), method, share)
                if callable(method)
                else estimators.estimate(direction, method, share, failure, self._rng)
                for direction, share in zip(directions, _shares(directions, samples), strict=True)
            ]
            alphas = [direction.oracle.alpha for direction in directions]
            return Estimate(*self._combine(directions, totals, alphas), not any(alphas))

    def estimate_with_guarantee(
        self, epsilon: float, *, alpha: float = 0.0, confidence: float = 0.95
    ) -> Estimate:
        """A value from 1 - epsilon to 1 + alpha + epsilon times the distance, with that confidence.

        It is `estimate(rel_error=epsilon)`, but keeps to an oracle whose factor 1 + alpha is known.

        Args:
            epsilon: The relative error allowed, between 0 and 1.
            alpha: For an inexact oracle of your own: the most that its distances exceed the
                nearest, as a fraction. `Certified` gives its own. With none, the search is exact.
            confidence: How often the bounds must hold.

        >>> tracker = DynamicChamfer(2, seed=0)
        >>> _ = tracker.insert_a([3, 4]), tracker.insert_b([0, 0])
        >>> tracker.estimate_with_guarantee(0.5).value
        5.0
        """
        check_fraction(epsilon, "epsilon")
        check_fraction(confidence, "confidence")
        theorem.check_alpha(alpha)
        with self._lock:
            self._prepare_result()
            alphas = [
                each.alpha if each.alpha < math.inf else alpha * each.is_own
                for each in self._oracles
            ]
            return self._within(epsilon, confidence, "stratified", alphas)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            fits = self._fits()
            return super().__getstate__() | {
                "oracle": self._make_oracle,
                "projections": self.projections,
                "seed": self.seed,
                "random_state": self._rng.bit_generator.state,
                "fits": [
                    [fit.set_size, max(fit.due - self._given.writes(side), 0)]
                    for side, fit in enumerate(fits)
                ],
                **{f"anchors_{name}": fit.anchors for name, fit in zip("ab", fits, strict=False)},
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._configure(state["oracle"], state["projections"], state["seed"])
        self._rng.bit_generator.state = state["random_state"]
        # Format version 1 has no anchors, so they are fitted anew.
        for side, (size, wait) in enumerate(state.get("fits", ())):
            anchors = as_rows(state[f"anchors_{'ab'[side]}"], self.dim, "anchors")[0]
            check_coordinates(anchors, "anchors")
            if len(anchors) not in (0, ANCHORS):
                raise ValueError(f"a set has {len(anchors)} anchors, not {ANCHORS}")
            if len(anchors):
                due = self._given.writes(side) + as_count(wait, "wait", 0)
                self._first_fits[side] = Fit(anchors.astype(float), as_count(size, "size", 1), due)

    def _saved_state(self) -> dict[str, Any]:
        return self.__getstate__() | {"oracle": describe_factory(self._make_oracle)}

    def _configure(self, oracle: str | OracleFactory, projections: Projections, seed: int) -> None:
        self.projections = projection_count(projections, self.dim, self._metric)
        self._make_oracle = oracle_factory(oracle)
        self.seed = as_count(seed, "seed", 0, 2**128)
        self._rng = np.random.default_rng([self.seed, 1])
        self._first_fits = [Fit(np.empty((0, self.dim)), 0, 0) for _ in self.definition.sources]
        self._anchors, self._work = [], Work()

    def _fits(self) -> list[Fit]:
        return [anchors.fit for anchors in self._anchors] or self._first_fits

    def _clear_indexes(self) -> None:
        store, fits = self._store, self._fits()
        label_counts = np.zeros((len(fits), LABELS), np.int32)
        self._tree = Quadtree(store, self.projections, label_counts, self._work, self.seed)
        self._anchors = [
            Anchors(store, self._tree, side, self._metric.l1, fit) for side, fit in enumerate(fits)
        ]
        self._oracles = make_neighbours(store, self._make_oracle, self.definition)

    def _apply(self, changes: Changes) -> None:
        tree, anchors = self._tree, self._anchors
        tree.begin_changes()
        for side, slots in enumerate(changes.removed):
            if len(slots):
                tree.remove(slots, side)
                if side < len(anchors):
                    anchors[side].remove(slots)
        for side, slots in enumerate(changes.added):
            if len(slots):
                if side < len(anchors):
                    anchors[side].add(slots)
                tree.insert(slots, side)
        for side, each in enumerate(anchors):
            each.refit_if_due(self._given.writes(side))
        for oracle in self._oracles:
            oracle.apply(changes)

    def _directions(self) -> list[Direction]:
        self._prepare_result()
        # Reading the levels recounts the tree's caches, which Ctrl-C must not leave half done.
        self._indexes_are_whole = False
        directions = [
            Direction(self._tree, source, self._anchors[source], oracle)
            for source, oracle in enumerate(self._oracles)
        ]
        self._indexes_are_whole = True
        return directions

    def _within(
        self, error: float, confidence: float, method: str, alphas: Sequence[float]
    ) -> Estimate:
        directions = self._directions()
        runs = [
            sequential.Run(direction, method, alpha)
            for direction, alpha in zip(directions, alphas, strict=True)
        ]

        def combine() -> Total:
            return self._combine(directions, [run.total for run in runs], alphas)

        errors = error, error + max(alphas)
        total = sequential.until_within(runs, combine, errors, 1 - confidence, self._rng)
        return Estimate(*total, not any(alphas))

    def _combine(
        self, directions: Sequence[Direction], totals: Sequence[Total], alphas: Sequence[float]
    ) -> Total:
        """The interval is widened to hold the value, which moving would bias."""
        value = low = high = 0.0
        calls = 0
        for direction, total, alpha in zip(directions, totals, alphas, strict=True):
            weight = self.definition.weight(direction.size)
            value, high = value + weight * total.value, high + weight * total.high
            low, calls = low + weight * total.low / (1 + alpha), calls + total.oracle_calls
        return Total(value, min(low, value), max(high, value), calls)


def _shares(directions: Sequence[Direction], samples: int) -> list[int]:
    """Half of the samples each, unless one direction has fewer points than that to measure."""
    if len(directions) == 1:
        return [samples]
    forward, backward = (max(direction.noncoincident, 1) for direction in directions)
    first = sorted((forward, samples // 2, samples - backward))[1]
    return [first, samples - first]
