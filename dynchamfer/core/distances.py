"""Distances from coordinate differences, in float64. Every reported figure comes from here.

Searches compare *costs*: the squared distance for the two l2 metrics, the distance for l1.
"""

import math

import numpy as np

from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import inline, kernel, summing_kernel
from dynchamfer.core.inputs import Floats, Points, Slots

_CENTRE_SAMPLE = 32
_MOST_ORDERED_DIMS = 8


@inline
def _ordered_cost(x: Points, y: Points, l1: bool) -> float:
    """Summed in order and without fusing, as NumPy does, so that the two see the same ties."""
    cost = 0.0
    for axis in range(len(x)):
        difference = np.float64(x[axis]) - np.float64(y[axis])
        cost += abs(difference) if l1 else difference * difference
    return cost


@summing_kernel
def pair_cost(left: Points, left_row: int, right: Points, right_row: int, l1: bool) -> float:
    x, y = left[left_row], right[right_row]
    if len(x) <= _MOST_ORDERED_DIMS:
        return _ordered_cost(x, y, l1)
    cost = 0.0
    if l1:
        for axis in range(len(x)):
            cost += abs(np.float64(x[axis]) - np.float64(y[axis]))
    else:
        for axis in range(len(x)):
            difference = np.float64(x[axis]) - np.float64(y[axis])
            cost += difference * difference
    return cost


@kernel
def _fill_costs(
    left: Points, left_rows: Slots, right: Points, right_rows: Slots, l1: bool, costs: Floats
) -> None:
    for pair in range(len(costs)):
        costs[pair] = pair_cost(left, int64(left_rows[pair]), right, int64(right_rows[pair]), l1)


def to_distances(costs: Floats, metric: str) -> Floats:
    return np.sqrt(costs) if metric == "euclidean" else costs


@summing_kernel
def total_distance(costs: Floats, root: bool) -> float:
    total = 0.0
    for position in range(len(costs)):
        total += math.sqrt(costs[position]) if root else costs[position]
    return total


def paired_distances(
    left: Points, left_rows: Slots, right: Points, right_rows: Slots, metric: str
) -> Floats:
    """The distance from each `left[left_rows[i]]` to `right[right_rows[i]]`."""
    costs = np.empty(len(left_rows))
    _fill_costs(left, left_rows, right, right_rows, metric == "cityblock", costs)
    return to_distances(costs, metric)


def robust_centre(points: Points, rows: Slots) -> tuple[Floats, float]:
    """A centre of `points[rows]` that outliers do not pull away, and the spread around it."""
    sample = points[rows[:: -(-len(rows) // _CENTRE_SAMPLE)]].astype(np.float64)
    spreads = np.square(sample - sample.mean(axis=0)).sum(axis=1)
    core = sample[spreads.argsort()[: -(-3 * len(sample) // 4)]]
    centre = core.mean(axis=0)
    return centre, float(np.abs(core - centre).max())
