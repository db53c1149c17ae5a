"""`DynamicChamfer`: an estimate of the Chamfer distance that follows inserts and deletes."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynchamfer.core.definitions import define
from dynchamfer.core.inputs import (
    Floats,
    as_count,
    as_rows,
    check_choice,
    check_coordinates,
    check_fraction,
)
from dynchamfer.dynamic import estimators, theorem
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.intervals import Total
from dynchamfer.dynamic.quadtree import subspace
from dynchamfer.dynamic.quadtree.embedding import Projections, projection_count
from dynchamfer.dynamic.quadtree.tree import Quadtree
from dynchamfer.oracles import OracleFactory, describe_factory, oracle_factory
from dynchamfer.oracles.adapters import make_oracles
from dynchamfer.tracking.store import Changes
from dynchamfer.tracking.tracker import Tracker

DEFAULT_SAMPLES = 200
_MOST_SAMPLES = 2**62
# A smaller pilot too often misses rare large distances, and then asks for too few samples.
_PILOT_SAMPLES = 256
_PILOT_MARGIN = 1.25
# A new subspace means a new tree, so it waits for so many inserts for each point there is.
_INSERTS_A_FIT = 4


@dataclass(frozen=True)
class Estimate:
    """An estimate, and an interval that holds the true value with about the confidence asked for.

    The interval covers sampling only. Unless `exact_oracle`, all three numbers may be too high.

    Attributes:
        value: The estimate, which `float()` also gives.
        low, high: The interval's ends.
        oracle_calls: How many points had their nearest distance measured.
        exact_oracle: Whether each of those was surely the nearest.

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
        metric: "euclidean" (the default), "sqeuclidean" or "cityblock".
        symmetric: Add the direction from B to A. False by default.
        reduction: "sum" (the default) or "mean", for each direction.
        convention: Another library's definition, in place of those three.
        oracle: "exact", "faiss-flat", "faiss-ivf", "faiss-hnsw", or `(dim, metric) -> Oracle`.
        projections: How many Gaussian projections the tree is built on; 0 for the coordinates
            themselves. For l2 above 16 dimensions "auto" takes 16, and adds the distance from a
            fitted subspace. "full" is the paper's embedding of l2 into l1. This changes an
            estimate's variance, never its mean.
        seed: The same seed and calls give the same answers.

    >>> tracker = DynamicChamfer(2, seed=0)
    >>> _ = tracker.insert_a([[0, 0], [3, 4]])
    >>> _ = tracker.insert_b([0, 0])
    >>> tracker.estimate().value
    5.0
    """

    saved_as = "DynamicChamfer"
    _rng: np.random.Generator
    _basis: Floats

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
        method: str = "stratified",
    ) -> Estimate:
        """Estimate the distance from `samples` points, 200 by default, or to within `rel_error`.

        The value is the sum of NN(a) / h(a) over the draws, where NN(a) is the nearest distance
        and h(a) the number of times that a is expected to be drawn.

        Args:
            samples: How many points to measure. Two directions share them.
            rel_error: In place of `samples`, the interval's largest margin over the true value.
            confidence: How often the interval should hold the true value.
            method: "stratified", "importance" (the paper's) or "uniform". The first is exact
                when there are as many samples as points.

        >>> tracker = DynamicChamfer(1, seed=0)
        >>> _ = tracker.insert_a(np.arange(1000.0)[:, None]), tracker.insert_b([0])
        >>> result = tracker.estimate(100)
        >>> result.low <= sum(range(1000)) <= result.high, result.oracle_calls
        (True, 100)
        """
        check_choice(method, "method", estimators.ESTIMATORS)
        check_fraction(confidence, "confidence")
        if rel_error is None:
            samples = DEFAULT_SAMPLES if samples is None else samples
            samples = as_count(samples, "samples", len(self.definition.sources), _MOST_SAMPLES)
        elif samples is None:
            check_fraction(rel_error, "rel_error")
            if method == "uniform":
                raise ValueError("uniform draws miss rare large distances, so take no rel_error")
        else:
            raise ValueError("give samples or rel_error, not both")
        with self._lock:
            directions = self._directions()
            if rel_error is not None:
                return self._estimate_within(directions, rel_error, confidence, method)
            return self._sample(directions, samples or DEFAULT_SAMPLES, confidence, method)

    def estimate_with_guarantee(
        self, epsilon: float, *, alpha: float = 0.0, confidence: float = 0.95
    ) -> Estimate:
        """The theorem's form: the median of repeated importance estimates, over 1 + epsilon / 2.

        With a (1 + alpha) oracle the value lies between 1 - epsilon and 1 + alpha + epsilon times
        the distance, with the given confidence. It is biased low by design. The proven sample
        count is so large that in practice every point is measured.

        Args:
            epsilon: The relative error allowed, between 0 and 1.
            alpha: The most that the oracle's distances exceed the nearest, as a fraction.
            confidence: How often the bounds must hold.

        >>> tracker = DynamicChamfer(2, seed=0)
        >>> _ = tracker.insert_a([3, 4]), tracker.insert_b([0, 0])
        >>> tracker.estimate_with_guarantee(0.5).value
        4.0
        """
        check_fraction(epsilon, "epsilon")
        check_fraction(confidence, "confidence")
        if not 0 <= alpha < math.inf:
            raise ValueError(f"alpha must be finite and not negative, not {alpha!r}")
        if self._metric.power != 1:
            raise ValueError(
                f"the theorem does not cover {self.definition.metric}: use estimate(rel_error=...)"
            )
        with self._lock:
            directions = self._directions()
            # Each direction can fail in three ways: by its stretch, its weight W, or its draws.
            failure = (1 - confidence) / (3 * len(directions))
            stretch = theorem.stretch_bound(self.size_a, self.size_b, failure)
            variance = theorem.variance_bound(stretch, self._tree.level_span(), failure)
            samples = theorem.sample_count(variance * self._distortion(), epsilon, alpha)
            totals = []
            for direction in directions:
                runs = estimators.importance_repeats(
                    direction, samples, theorem.repeat_count(failure), confidence, self._rng
                )
                value = statistics.median(run.value for run in runs) / (1 + epsilon / 2)
                totals.append(Total(value, oracle_calls=sum(run.oracle_calls for run in runs)))
            result = self._combine(directions, totals)
        low, high = result.value / (1 + alpha + epsilon), result.value / (1 - epsilon)
        return replace(result, low=low, high=high)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return super().__getstate__() | {
                "oracle": self._make_oracle,
                "projections": "auto" if self._fits_subspace else self.projections,
                "seed": self.seed,
                "random_state": self._rng.bit_generator.state,
                "basis": self._basis,
                "next_fit": self._next_fit,
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._configure(state["oracle"], state["projections"], state["seed"])
        self._rng.bit_generator.state = state["random_state"]
        self._basis = as_rows(state["basis"], self.dim, "basis")[0].astype(np.float64)
        check_coordinates(self._basis, "basis")
        if len(self._basis) not in (0, self._fits_subspace * (1 + self.projections)):
            raise ValueError("the basis does not fit the projections")
        self._next_fit = as_count(state["next_fit"], "next_fit", 0, 2**63)

    def _saved_state(self) -> dict[str, Any]:
        return self.__getstate__() | {"oracle": describe_factory(self._make_oracle)}

    def _configure(self, oracle: str | OracleFactory, projections: Projections, seed: int) -> None:
        self.projections = projection_count(projections, self.dim, self._metric)
        self._fits_subspace = projections == "auto" and self.projections > 0
        self._basis = np.empty((0, self.dim))
        self._next_fit = 0  # An id.
        self._make_oracle = oracle_factory(oracle)
        self.seed = as_count(seed, "seed", 0, 2**128)
        self._rng = np.random.default_rng([self.seed, 1])

    def _distortion(self) -> float:
        """How far the tree's l1 distances can be from proportional to the metric's."""
        if self.projections:
            return 3.0 + 2 * subspace.WEIGHT * self._fits_subspace
        return 1.0 if self._metric.l1 else math.sqrt(self.dim)

    def _clear_indexes(self) -> None:
        self._clear_tree()
        self._oracles = make_oracles(self._store, self._make_oracle, self.definition)

    def _clear_tree(self) -> None:
        symmetric, rng = self.definition.symmetric, np.random.default_rng([self.seed, 0])
        self._tree = Quadtree(self._store, self.projections, self._basis, symmetric, rng)

    def _refit(self) -> bool:
        """Fit the subspace to the points that are sampled, if that is due."""
        store, sources = self._store, self.definition.sources
        if store.next_id < self._next_fit or sum(map(store.size, sources)) < subspace.FEWEST_POINTS:
            return False
        slots = np.concatenate([store.slots_by_id(side) for side in sources])
        self._basis = subspace.fit(store.points, slots)
        self._next_fit = store.next_id + _INSERTS_A_FIT * sum(store.sizes())
        return True

    def _apply(self, changes: Changes) -> None:
        if self._fits_subspace and self._refit():
            self._clear_tree()
            self._tree.apply(self._store.take_everything())
        else:
            self._tree.apply(changes)
        for oracle in self._oracles:
            oracle.apply(changes)

    def _directions(self) -> list[Direction]:
        sizes = self._prepare_result()
        # Reading the levels recounts the tree's caches, which Ctrl-C must not leave half done.
        self._indexes_are_whole = False
        directions = [
            Direction(self._tree, source, sizes[source], oracle, self._metric.power)
            for source, oracle in enumerate(self._oracles)
        ]
        self._indexes_are_whole = True
        return directions

    def _sample(
        self, directions: Sequence[Direction], samples: int, confidence: float, method: str
    ) -> Estimate:
        shares = [samples]
        if len(directions) == 2:
            # Half each, unless one direction has fewer points than that to measure.
            forward, backward = (max(direction.noncoincident, 1) for direction in directions)
            first = sorted((forward, samples // 2, samples - backward))[1]
            shares = [first, samples - first]
        totals = [
            estimators.ESTIMATORS[method](direction, share, confidence, self._rng)
            for direction, share in zip(directions, shares, strict=True)
        ]
        return self._combine(directions, totals)

    def _estimate_within(
        self, directions: Sequence[Direction], rel_error: float, confidence: float, method: str
    ) -> Estimate:
        """Size a fresh sample by a pilot. Keeping a pilot that looks good would bias the value."""
        everything = sum(direction.noncoincident for direction in directions)
        samples, calls, pilot = _PILOT_SAMPLES * len(directions), 0, True
        while samples < everything:
            result = self._sample(directions, samples, confidence, method)
            calls += result.oracle_calls
            margin = max(result.value - result.low, result.high - result.value)
            # The error is relative to the truth, which may be as small as `low`.
            excess = margin / (rel_error * result.low) if result.low > 0 else 2.0
            if excess <= 1 and not pilot:
                return replace(result, oracle_calls=calls)
            wanted = samples * _PILOT_MARGIN * min(excess, 1e9) ** 2
            samples, pilot = max(math.ceil(wanted), samples), False
        result = self._combine(directions, [estimators.exhaustive(each) for each in directions])
        return replace(result, oracle_calls=calls + result.oracle_calls)

    def _combine(self, directions: Sequence[Direction], totals: Sequence[Total]) -> Estimate:
        value = below = above = 0.0
        calls, exact = 0, True
        for direction, oracle, total in zip(directions, self._oracles, totals, strict=True):
            weight = self.definition.weight(direction.size)
            value += weight * total.value
            below = math.hypot(below, weight * total.below)
            above = math.hypot(above, weight * total.above)
            calls, exact = calls + total.oracle_calls, exact and oracle.exact
        return Estimate(value, max(value - below, 0.0), value + above, calls, exact)
