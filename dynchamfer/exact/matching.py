"""Each point's neighbour and cost, and their exact sum.

The sum is a fixed-point integer in 32-bit limbs that spans all of float64. Taking a distance out
undoes putting it in exactly, so the total cannot drift.
"""

from typing import NamedTuple

import numpy as np

from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.compiled.simd import float_bits
from dynchamfer.core.inputs import Floats, Ids, Slots
from dynchamfer.core.metrics import Metric, distance_of
from dynchamfer.tracking.store import grown

NONE = -1
_LIMBS, _LIMB_BITS = 66, 32
_LIMB_MASK = (1 << _LIMB_BITS) - 1
_LIMB_VALUES = np.ldexp(1.0, np.minimum(np.arange(_LIMBS) * _LIMB_BITS - 1074, 1000))


class Matching(NamedTuple):
    """By slot. An unmatched point has cost 0. Only bulk searches keep `neighbours` true."""

    neighbours: Slots
    costs: Floats
    limbs: Ids  # [side, limb]
    rooted: bool  # As in `Metric`.


def empty_matching(metric: Metric) -> Matching:
    limbs = np.zeros((2, _LIMBS), np.int64)
    return Matching(np.empty(0, np.int32), np.empty(0), limbs, metric.rooted)


def with_capacity(matching: Matching, capacity: int) -> Matching:
    return matching._replace(
        neighbours=grown(matching.neighbours, capacity, NONE),
        costs=grown(matching.costs, capacity, 0.0),
    )


@inline
def _accumulate(matching: Matching, side: int, cost: float, sign: int) -> None:
    raw = float_bits(distance_of(cost, matching.rooted))
    position = max((raw >> 52) - 1, 0)
    mantissa = raw - (position << 52)
    limbs, limb, offset = matching.limbs[side], position // _LIMB_BITS, position % _LIMB_BITS
    upper = mantissa >> (_LIMB_BITS - offset)
    limbs[limb] += sign * ((mantissa << offset) & _LIMB_MASK)
    limbs[limb + 1] += sign * (upper & _LIMB_MASK)
    limbs[limb + 2] += sign * (upper >> _LIMB_BITS)


@inline
def replace_cost(matching: Matching, side: int, old: float, new: float) -> None:
    """Change one term of a side's total."""
    if old:
        _accumulate(matching, side, old, -1)
    if new:
        _accumulate(matching, side, new, 1)


@inline
def _set_match(matching: Matching, side: int, slot: int, neighbour: int, cost: float) -> None:
    replace_cost(matching, side, matching.costs[slot], cost)
    matching.neighbours[slot], matching.costs[slot] = neighbour, cost


@kernel
def unmatch(matching: Matching, side: int, slots: Slots) -> None:
    for slot in slots:
        _set_match(matching, side, int64(slot), NONE, 0.0)


@kernel
def assign(
    matching: Matching, side: int, slots: Slots, neighbours: Slots, costs: Floats, only_nearer: bool
) -> None:
    for index, slot in enumerate(slots):
        if not only_nearer or costs[index] < matching.costs[slot]:
            _set_match(matching, side, int64(slot), int64(neighbours[index]), costs[index])


@kernel
def total(limbs: Ids, side: int) -> float:
    value = 0.0
    for limb in range(_LIMBS):
        if limbs[side, limb]:
            value += limbs[side, limb] * _LIMB_VALUES[limb]
    return value
