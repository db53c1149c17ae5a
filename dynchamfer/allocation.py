"""How draws are shared among levels. Arrays are by level, highest first, as in `Direction`."""

import math

from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.inputs import Floats, Ids


@inline
def _weight(levels: Ids, index: int, power: int) -> float:
    """L ** power, relative to the highest level's. It is never 0, which would bias the estimate."""
    return math.ldexp(1.0, max(power * (levels[index] - levels[0]), -1000))


@kernel
def fill_shares(levels: Ids, counts: Ids, power: int, uniform: float, shares: Floats) -> None:
    """A point's probability when a fraction of the draws is uniform and the rest is by weight."""
    points, total = 0, 0.0
    for index in range(len(levels)):
        points += counts[index]
        total += counts[index] * _weight(levels, index, power)
    for index in range(len(levels)):
        shares[index] = uniform / points + (1 - uniform) * _weight(levels, index, power) / total


@kernel
def take_certain_levels(
    levels: Ids, counts: Ids, power: int, samples: int, shares: Floats
) -> tuple[int, int]:
    """Count the top levels, and their points, that deserve a draw each. The rest get `shares`."""
    first = certain = 0
    while True:
        fill_shares(levels[first:], counts[first:], power, 0.5, shares[first:])
        # Two draws must be left, or the rest would have no interval.
        if shares[first] * (samples - certain) < 1 or certain + counts[first] > samples - 2:
            return first, certain
        first, certain = first + 1, certain + counts[first]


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


@kernel
def locate_strata(
    counts: Ids, shares: Floats, first: int, fractions: Floats, positions: Ids, indexes: Ids
) -> None:
    """Fill the end of `positions` with a draw from each equal part of the levels from `first`."""
    certain = len(positions) - len(fractions)
    for draw in range(len(fractions)):
        fractions[draw] = (draw + fractions[draw]) / len(fractions)
    locate(counts[first:], shares[first:], fractions, certain, positions[certain:], indexes)


@kernel
def weigh(distances: Floats, levels: Ids, shares: Floats, indexes: Ids, power: int) -> float:
    """Divide drawn distances by their expected hits. Returns half the largest that is plausible."""
    largest = scaled_to_top = 0.0
    for draw in range(len(distances)):
        largest = max(largest, distances[draw])
        scaled_to_top = max(scaled_to_top, distances[draw] / _weight(levels, indexes[draw], power))
        distances[draw] /= len(distances) * shares[indexes[draw]]
    return min(largest, scaled_to_top) / 2
