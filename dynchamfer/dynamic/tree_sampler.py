"""The Tree-Sampler: draws a level by its share of W, and a rank among the points matched there.

W is the sum over cells v of L(v) gamma(v). The cells of a level have one side L, so this is the
paper's draw of a cell by that weight. Arrays are by level, highest first, as in `Direction`.
"""

import math

import numpy as np
from numpy.random import Generator

from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.dynamic.direction import Direction


@inline
def _level_weight(levels: Ids, index: int, power: int) -> float:
    """L ** power, relative to the highest level's. It is never 0, which would bias the estimate."""
    return math.ldexp(1.0, max(power * (levels[index] - levels[0]), -1000))


@kernel
def fill_shares(levels: Ids, counts: Ids, power: int, floor: float, shares: Floats) -> None:
    """A point's probability, when no weight counts as less than `floor` times the mean."""
    points, total = 0, 0.0
    for index in range(len(levels)):
        shares[index] = _level_weight(levels, index, power)
        points, total = points + counts[index], total + counts[index] * shares[index]
    least, total = floor * total / points, 0.0
    for index in range(len(levels)):
        shares[index] = max(shares[index], least)
        total += counts[index] * shares[index]
    for index in range(len(levels)):
        shares[index] /= total


@kernel
def locate(
    counts: Ids, shares: Floats, fractions: Floats, before: int, positions: Ids, indexes: Ids
) -> None:
    """Lay the points along [0, 1), each as long as its share, and find sorted fractions there."""
    index, start = 0, 0.0
    for draw in range(len(fractions)):
        while index + 1 < len(counts) and fractions[draw] >= start + counts[index] * shares[index]:
            start += counts[index] * shares[index]
            before += counts[index]
            index += 1
        rank = min((fractions[draw] - start) / shares[index], counts[index] - 1)
        positions[draw], indexes[draw] = before + int(rank), index


def shares(direction: Direction, floor: float) -> Floats:
    """The probability of a point of each level: L / W, if `floor` is 0."""
    found = np.empty(len(direction.levels))
    fill_shares(direction.levels, direction.counts, direction.metric.power, floor, found)
    return found


def draw(direction: Direction, count: int, rng: Generator) -> Ids:
    """The sorted positions of independent draws with probability L(a) / W."""
    positions, levels = np.empty((2, count), np.int64)
    fractions = np.sort(rng.random(count))
    locate(direction.counts, shares(direction, 0.0), fractions, 0, positions, levels)
    return positions
