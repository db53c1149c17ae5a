"""A point's *label*: its nearest anchor, and its *radius*, the distance to that, rounded up.

Points are counted by label, in integers. So a sum over them is right again after a point at 1e100
has come and gone.
"""

import math
from typing import Any

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.core.metrics import add_axis

ANCHORS = 16
# A radius keeps its exponent, which is its octave, and four more bits: 16 steps an octave.
_DROPPED_BITS, STEPS = 48, 16
OCTAVES = 1400  # Up to 2**376, beyond any distance between legal points.
AN_OCTAVE = STEPS * ANCHORS
LABELS = OCTAVES * AN_OCTAVE
RADII = (np.arange(OCTAVES * STEPS) << _DROPPED_BITS).view(np.float64)  # By label // ANCHORS.


def by_axis(anchors: Floats) -> Floats:
    axes = simd.aligned_empty((anchors.shape[1], ANCHORS), np.float64)
    axes[:] = anchors.T
    return axes


@inline
def _label(costs: Any, l1: bool) -> int:
    least = simd.lowest(costs)
    step = ((simd.float_bits(least if l1 else math.sqrt(least)) - 1) >> _DROPPED_BITS) + 1
    return step * ANCHORS + simd.lowest_bit(simd.bits(costs == least))


@kernel
def _fill(axes: Floats, points: Points, slots: Slots, l1: bool, labels: Slots) -> None:
    """The order of operations is fixed, so that equal points get equal labels."""
    for start in range(0, len(slots), 2):
        first, second = slots[start], slots[min(start + 1, len(slots) - 1)]
        x, y = points[first], points[second]
        x_costs = y_costs = simd.full(axes, 0.0, ANCHORS)
        for axis in range(len(axes)):
            anchors = simd.load(axes, (axis,), ANCHORS)
            x_costs = add_axis(x_costs, anchors - np.float64(x[axis]), l1)
            y_costs = add_axis(y_costs, anchors - np.float64(y[axis]), l1)
        labels[first], labels[second] = _label(x_costs, l1), _label(y_costs, l1)


def fill(axes: Floats, points: Points, slots: Slots, l1: bool, labels: Slots) -> None:
    """Write `labels[slots]`. `axes` is from `by_axis`."""

    def work(start: int, stop: int) -> None:
        _fill(axes, points, slots[start:stop], l1, labels)

    run_ranges(work, len(slots), len(slots) * (1e-8 + axes.size * 6e-11))
