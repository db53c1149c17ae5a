"""How the stratified estimator shares its draws. Arrays are by level, highest first.

A *take-all* level is measured in full, as in survey sampling.
"""

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.dynamic.tree_sampler import fill_shares, level_weight, locate


@kernel
def take_all_levels(
    levels: Ids, counts: Ids, power: int, samples: int, shares: Floats
) -> tuple[int, int]:
    """Count the levels, and their points, that deserve a draw each. The rest get `shares`."""
    first = taken = 0
    while True:
        fill_shares(levels[first:], counts[first:], power, 0.5, shares[first:])
        # Two draws must be left, or the rest would have no interval.
        if shares[first] * (samples - taken) < 1 or taken + counts[first] > samples - 2:
            return first, taken
        first, taken = first + 1, taken + counts[first]


@kernel
def locate_strata(
    counts: Ids, shares: Floats, first: int, fractions: Floats, positions: Ids, indexes: Ids
) -> None:
    """Fill the end of `positions` with a draw from each equal part of the levels from `first`."""
    taken = len(positions) - len(fractions)
    for draw in range(len(fractions)):
        fractions[draw] = (draw + fractions[draw]) / len(fractions)
    locate(counts[first:], shares[first:], fractions, taken, positions[taken:], indexes)


@kernel
def weigh(distances: Floats, levels: Ids, shares: Floats, indexes: Ids, power: int) -> float:
    """Divide drawn distances by their expected hits. Returns half the largest that is plausible."""
    largest = scaled_to_top = 0.0
    for draw in range(len(distances)):
        largest = max(largest, distances[draw])
        scaled_to_top = max(
            scaled_to_top, distances[draw] / level_weight(levels, indexes[draw], power)
        )
        distances[draw] /= len(distances) * shares[indexes[draw]]
    return min(largest, scaled_to_top) / 2
