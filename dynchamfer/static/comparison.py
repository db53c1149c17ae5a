"""The measures that follow from each point's nearest neighbour in the other cloud."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dynchamfer.core.definitions import A, B, Definition, define
from dynchamfer.core.inputs import Floats
from dynchamfer.core.metrics import METRICS
from dynchamfer.search.clouds import Matches


def chamfer_of(costs: Sequence[Floats], definition: Definition) -> float:
    value, metric = 0.0, METRICS[definition.metric]
    for side in definition.sources:
        value += definition.weight(len(costs[side])) * metric.total(costs[side])
    return value


class Comparison:
    """What `compare` found. Where it matters, A is the prediction and B the ground truth.

    The arrays are the caller's own: changing them changes no measure.

    Attributes:
        a_to_b, b_to_a: Each point's distance to the other cloud, in `metric`.
        nearest_in_b, nearest_in_a: The row of that neighbour: `b[nearest_in_b[i]]` is `a[i]`'s.
    """

    def __init__(self, metric: str, forward: Matches, backward: Matches) -> None:
        self.metric = metric
        self._costs = forward.costs, backward.costs
        self._distances = [METRICS[metric].distances(costs) for costs in self._costs]
        self.nearest_in_b = forward.rows.astype(np.int64)
        self.nearest_in_a = backward.rows.astype(np.int64)

    @cached_property
    def a_to_b(self) -> Floats:
        return self._distances[A].copy()

    @cached_property
    def b_to_a(self) -> Floats:
        return self._distances[B].copy()

    def chamfer(
        self,
        *,
        metric: str | None = None,
        symmetric: bool | None = None,
        reduction: str | None = None,
        convention: str | None = None,
    ) -> float:
        """As `chamfer_distance`. The metric is the comparison's, or the other l2 one."""
        if metric is None and convention is None:
            metric = self.metric
        definition = define(metric, symmetric, reduction, convention)
        if not METRICS[definition.metric].has_neighbours_of(METRICS[self.metric]):
            raise ValueError(
                f"{definition.metric} has other neighbours than {self.metric}: "
                f"use compare(a, b, metric={definition.metric!r})"
            )
        return chamfer_of(self._costs, definition)

    def hausdorff(self, *, percentile: float = 100.0, symmetric: bool = True) -> float:
        """The largest nearest distance; or a percentile, the larger of the two directions'."""
        if not 0 <= percentile <= 100:
            raise ValueError(f"percentile must be from 0 to 100, not {percentile!r}")
        directions = self._distances if symmetric else [self._distances[A]]
        if percentile == 100:
            return max(float(distances.max()) for distances in directions)
        return max(float(np.percentile(distances, percentile)) for distances in directions)

    def precision(self, threshold: float) -> float:
        """The share of A at most `threshold` from B."""
        return _share_within(self._distances[A], threshold)

    def recall(self, threshold: float) -> float:
        """The share of B at most `threshold` from A."""
        return _share_within(self._distances[B], threshold)

    def f_score(self, threshold: float) -> float:
        """The harmonic mean of precision and recall."""
        precision, recall = self.precision(threshold), self.recall(threshold)
        return 2 * precision * recall / (precision + recall) if precision else 0.0

    def __repr__(self) -> str:
        size_a, size_b = map(len, self._costs)
        return f"<Comparison of {size_a} and {size_b} points, {self.metric}>"


def _share_within(distances: Floats, threshold: float) -> float:
    if not threshold >= 0:
        raise ValueError(f"threshold must not be negative or NaN, not {threshold!r}")
    return int(np.count_nonzero(distances <= threshold)) / len(distances)
