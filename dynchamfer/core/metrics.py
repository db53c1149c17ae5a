"""The metrics, and the cost of a pair. Every reported distance comes from here, in float64.

Searches compare *costs*: the sum of the differences' sizes for l1, and otherwise of their squares.
A metric says how points are prepared, which cost it takes, and how a cost becomes its distance.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import inline, kernel, summing_inline, summing_kernel
from dynchamfer.core.directions import check_directions, unit_vectors
from dynchamfer.core.inputs import Floats, Points, Slots

_MOST_ORDERED_DIMS, _LANES = 8, 16


@dataclass(frozen=True)
class Metric:
    """What the rest of the project may ask about a metric, in place of its name."""

    words: str
    l1: bool  # Which cost it takes.
    rooted: bool  # Whether the distance grows as the cost's square root, or as the cost itself.
    unit: bool = False  # Whether costs are between the points' unit vectors.
    factor: float = 1.0  # The distance at a cost of 1.

    def has_neighbours_of(self, other: "Metric") -> bool:
        return (self.l1, self.unit) == (other.l1, other.unit)

    def check(self, points: Points, name: str) -> None:
        """Refuse points that have no distance."""
        if self.unit:
            check_directions(points, name)

    def prepare(self, points: Points, name: str) -> Points:
        """What searches and the methods below take in place of legal `points`."""
        self.check(points, name)
        return unit_vectors(points) if self.unit else points

    @property
    def power(self) -> int:
        """How a distance grows with length between prepared points. At 1 it is that length."""
        return 1 if self.l1 or self.rooted else 2

    def lengths(self, distances: Floats) -> Floats:
        """Lengths obey the triangle inequality, and a distance is `factor * length ** power`."""
        return distances if self.power == 1 else np.sqrt(distances / self.factor)

    def cost_ratio(self, ratio: float) -> float:
        """The ratio of two costs whose distances have this one."""
        return ratio**2 if self.rooted else ratio

    def distances(self, costs: Floats) -> Floats:
        lengths = np.sqrt(costs) if self.rooted else costs
        return lengths if self.factor == 1 else self.factor * lengths

    def total(self, costs: Floats) -> float:
        """The sum of `distances(costs)`."""
        return self.factor * total_distance(costs, self.rooted)

    def between(self, left: Points, left_rows: Slots, right: Points, right_rows: Slots) -> Floats:
        """The distance from each `left[left_rows[i]]` to `right[right_rows[i]]`."""
        costs = np.empty(len(left_rows))
        _fill_costs(left, left_rows, right, right_rows, self.l1, costs)
        return self.distances(costs)


METRICS = {
    "euclidean": Metric("Euclidean", l1=False, rooted=True),
    "sqeuclidean": Metric("squared Euclidean", l1=False, rooted=False),
    "cityblock": Metric("Manhattan", l1=True, rooted=False),
    # Between unit vectors, 1 - cos is half the squared distance.
    "cosine": Metric("cosine", l1=False, rooted=False, unit=True, factor=0.5),
}


def _cost(x: Points, y: Points, dim: int, l1: bool) -> float:
    cost = 0.0
    for axis in range(dim):
        difference = np.float64(x[axis]) - np.float64(y[axis])
        cost += abs(difference) if l1 else difference * difference
    return cost


# Summed in order and without fusing, as NumPy does, so that the two see the same ties.
ordered_cost = inline(_cost)
_vectorised_cost = summing_inline(_cost)


@summing_kernel
def pair_cost(left: Points, left_row: int, right: Points, right_row: int, l1: bool) -> float:
    x, y = left[left_row], right[right_row]
    if len(x) <= _MOST_ORDERED_DIMS:
        return ordered_cost(x, y, len(x), l1)
    return _vectorised_cost(x, y, len(x), True) if l1 else _vectorised_cost(x, y, len(x), False)


@inline
def add_axis(costs: Any, differences: Any, l1: bool) -> Any:
    """One more axis of the costs in a vector's lanes, in the vector's own precision."""
    if l1:
        return costs + simd.absolute(differences)
    return simd.multiply_add(differences, differences, costs)


@inline
def distance_of(cost: float, rooted: bool) -> float:
    """Without the metric's `factor`."""
    return math.sqrt(cost) if rooted else cost


@kernel
def _fill_costs(
    left: Points, left_rows: Slots, right: Points, right_rows: Slots, l1: bool, costs: Floats
) -> None:
    for pair in range(len(costs)):
        costs[pair] = pair_cost(left, int64(left_rows[pair]), right, int64(right_rows[pair]), l1)


@kernel
def total_distance(costs: Floats, rooted: bool) -> float:
    """In a fixed order, so that equal costs have equal totals wherever this is called."""
    sums, whole = simd.full(costs, 0, _LANES), len(costs) - len(costs) % _LANES
    for start in range(0, whole, _LANES):
        values = simd.load(costs, (start,), _LANES)
        sums = sums + (simd.sqrt(values) if rooted else values)
    total = simd.total(sums)
    for position in range(whole, len(costs)):
        total += distance_of(costs[position], rooted)
    return total
