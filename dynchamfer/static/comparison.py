"""The measures that follow from each point's nearest neighbour in the other cloud."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.core.definitions import SET_NAMES, A, B, Definition, define
from dynchamfer.core.directions import unit_vectors
from dynchamfer.core.inputs import Floats, Points, as_cloud
from dynchamfer.core.metrics import METRICS
from dynchamfer.search.clouds import Matches
from dynchamfer.static.surface import Surface

Surfaces = tuple[Surface | None, ...]  # For A and for B.


def for_sources(definition: Definition, is_default: bool, surfaces: Surfaces) -> Definition:
    """A sum over samples would grow with their number, so by default a surface takes the mean."""
    if is_default and any(surfaces[side] for side in definition.sources):
        return replace(definition, reduction="mean")
    return definition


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
            In a `Surface` it is a row of the faces.

    >>> from dynchamfer import compare
    >>> found = compare([[0, 0], [3, 4]], [[0, 0]])
    >>> found.a_to_b, found.nearest_in_b, found.accuracy(), found.recall(1.0)
    (array([0., 5.]), array([0, 0]), 2.5, 1.0)
    """

    def __init__(
        self, metric: str, forward: Matches, backward: Matches, surfaces: Surfaces = (None, None)
    ) -> None:
        self.metric, self._surfaces = metric, surfaces
        self._nearest = forward.rows, backward.rows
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
        max_distance: float | None = None,
    ) -> float:
        """As `chamfer_distance`. The metric is the comparison's, or the other l2 one.

        With `max_distance`, only the distances below it count, as `a_to_b` and `b_to_a` give them.
        """
        if metric is None and convention is None:
            metric = self.metric
        definition = define(metric, symmetric, reduction, convention)
        if not METRICS[definition.metric].has_neighbours_of(METRICS[self.metric]):
            raise ValueError(
                f"{definition.metric} has other neighbours than {self.metric}: "
                f"use compare(a, b, metric={definition.metric!r})"
            )
        definition = for_sources(definition, not (reduction or convention), self._surfaces)
        costs = [self._costs[side][self._below(side, max_distance)] for side in definition.sources]
        return chamfer_of(costs, definition)

    def accuracy(self, *, median: bool = False, max_distance: float | None = None) -> float:
        """The mean or median distance from A to B, over those below `max_distance` if given."""
        distances = self._distances[A][self._below(A, max_distance)]
        return float(np.median(distances) if median else distances.mean())

    def completeness(self, *, median: bool = False, max_distance: float | None = None) -> float:
        """As `accuracy`, from B to A."""
        distances = self._distances[B][self._below(B, max_distance)]
        return float(np.median(distances) if median else distances.mean())

    def normal_consistency(
        self, a_normals: ArrayLike | None = None, b_normals: ArrayLike | None = None
    ) -> float:
        """The mean of |cos| between each point's normal and its neighbour's, over both directions.

        A surface has its own normals. A pair with a zero normal is left out.
        """
        normals = self._normals(A, a_normals), self._normals(B, b_normals)
        means = []
        for side in (A, B):
            own, other = normals[side][0], normals[1 - side][1][self._nearest[side]]
            if own.shape != other.shape or not (valid := own.any(1) & other.any(1)).any():
                raise ValueError("the normals must have one dimension, and not all be zero")
            cosines = np.vecdot(unit_vectors(own[valid]), unit_vectors(other[valid]))
            means.append(min(float(abs(cosines).mean()), 1.0))
        return sum(means) / 2

    def hausdorff(self, *, percentile: float = 100.0, symmetric: bool = True) -> float:
        """The largest nearest distance; or a percentile, the larger of the two directions'."""
        if not 0 <= percentile <= 100:
            raise ValueError(f"percentile must be from 0 to 100, not {percentile!r}")
        directions = self._distances if symmetric else [self._distances[A]]
        if percentile == 100:
            return max(float(distances.max()) for distances in directions)
        return max(float(np.percentile(distances, percentile)) for distances in directions)

    def precision(self, threshold: float, *, strict: bool = False) -> float:
        """The share of A at most `threshold` from B; or with `strict`, less than that."""
        return _share_within(self._distances[A], threshold, strict)

    def recall(self, threshold: float, *, strict: bool = False) -> float:
        """As `precision`, from B to A."""
        return _share_within(self._distances[B], threshold, strict)

    def f_score(self, threshold: float, *, strict: bool = False) -> float:
        """The harmonic mean of precision and recall."""
        precision, recall = (_share_within(each, threshold, strict) for each in self._distances)
        return 2 * precision * recall / (precision + recall) if precision else 0.0

    def _below(self, side: int, max_distance: float | None) -> Any:
        if max_distance is None:
            return slice(None)
        if not (below := self._distances[side] < max_distance).any():
            raise ValueError(f"no distance from {SET_NAMES[side]} is below {max_distance}")
        return below

    def _normals(self, side: int, given: ArrayLike | None) -> tuple[Points, Points]:
        """Those of the side's points, and those of what the other side's points find."""
        name, count = f"{'ab'[side]}_normals", len(self._costs[side])
        if (surface := self._surfaces[side]) and given is None:
            return surface.normals, surface.face_normals
        if surface or given is None:
            raise ValueError(f"give {name} for a cloud, and not for a surface")
        if len(normals := as_cloud(given, name)) != count:
            raise ValueError(f"{name} has {len(normals):,} rows, for {count:,} points")
        return normals, normals

    def __repr__(self) -> str:
        size_a, size_b = map(len, self._costs)
        return f"<Comparison of {size_a} and {size_b} points, {self.metric}>"


def _share_within(distances: Floats, threshold: float, strict: bool) -> float:
    if not threshold >= 0:
        raise ValueError(f"threshold must not be negative or NaN, not {threshold!r}")
    within = distances < threshold if strict else distances <= threshold
    return int(np.count_nonzero(within)) / len(within)
