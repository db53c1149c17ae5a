"""U(a) is the diameter of the cell that a shares with the other set. The tree must be on the
coordinates themselves."""

import math

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Ids, Slots
from dynchamfer.dynamic.bounds.sums import ROUNDING, Sums
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.quadtree.grid import LOWEST_LEVEL


@kernel
def _diameters(
    levels: Ids, counts: Ids, power: int, unit: float, samples: int, diameters: Floats
) -> float:
    """Returns their sum, less the top levels whose points deserve a draw each."""
    total = usual = 0.0
    above = 0
    for count in counts:
        above += count
    for index in range(len(levels) - 1, -1, -1):
        diameters[index] = math.ldexp(unit, power * (levels[index] + LOWEST_LEVEL))
        total += counts[index] * diameters[index]
        if above >= samples or diameters[index] * samples < total:
            usual = total
        above -= counts[index]
    return usual


@kernel
def _sums(diameters: Floats, counts: Ids, shares: Floats) -> tuple[float, float]:
    total = ceiling = 0.0
    for index in range(len(shares)):
        total += counts[index] * diameters[index]
        ceiling = max(ceiling, diameters[index] / shares[index])
    return total, ceiling


class CellBounds:
    """As `AnchorBounds`. They cost no call, and an outlier shows in its level."""

    calls, far = 0, np.empty(0, np.int32)
    # Draws by L give the narrowest interval, and a floor steadies the value, since L is noisy.
    floor = 0.25

    def __init__(self, direction: Direction, samples: int) -> None:
        levels, metric, self._counts = direction.levels, direction.metric, direction.counts
        diagonal = direction.dim if metric.l1 else direction.dim ** (metric.power / 2)
        unit, self._diameters = ROUNDING * metric.factor * diagonal, np.empty(len(levels))
        self.slack = _diameters(levels, self._counts, metric.power, unit, samples, self._diameters)

    def is_far(self, slots: Slots) -> NDArray[np.bool_]:
        return np.zeros(len(slots), bool)

    def sums(self, first: int, taken: Slots, shares: Floats) -> Sums:
        self._drawn = self._diameters[first:]
        total, ceiling = _sums(self._drawn, self._counts[first:], shares)
        return Sums(total, total, ceiling)

    def fill(self, slots: Slots, indexes: Ids, table: Floats) -> None:
        table[:] = self._drawn.take(indexes)
