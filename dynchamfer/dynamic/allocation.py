"""How an estimator shares its draws. Arrays are by level, highest first.

A *take-all* level is measured in full, as in survey sampling.
"""

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.dynamic.tree_sampler import fill_shares, locate


@kernel
def take_all_levels(
    levels: Ids, counts: Ids, power: int, floor: float, samples: int, shares: Floats
) -> tuple[int, int]:
    """Count the levels, and their points, that deserve a draw each. The rest get `shares`."""
    first = taken = 0
    while True:
        fill_shares(levels[first:], counts[first:], power, floor, shares[first:])
        last = first + 1 == len(levels) or taken + counts[first] >= samples
        if last or shares[first] * (samples - taken) < 1:
            return first, taken
        first, taken = first + 1, taken + counts[first]


@kernel
def locate_strata(
    counts: Ids, shares: Floats, fractions: Floats, before: int, positions: Ids, indexes: Ids
) -> None:
    """As `locate`, with each of the random `fractions` in its own equal part of the line."""
    for draw in range(len(fractions)):
        fractions[draw] = (draw + fractions[draw]) / len(fractions)
    locate(counts, shares, fractions, before, positions, indexes)
