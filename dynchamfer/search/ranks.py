"""The k best points so far for each query of a block, in order of (cost, label)."""

from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import inline
from dynchamfer.inputs import Floats, Slots
from dynchamfer.search.boxes import LEAF

# The search prunes with a strict <, and must still meet a point that ties with the last rank.
_RELATIVE_MARGIN, _ABSOLUTE_MARGIN = 1 + 1e-12, 1e-300


class Ranks(NamedTuple):
    costs: Floats  # [rank, query]; infinity where no point has been entered.
    labels: Slots


def new_ranks(k: int) -> Ranks:
    return Ranks(simd.aligned_empty((k, LEAF), np.float64), simd.aligned_empty((k, LEAF), np.int32))


@inline
def _overwrite(table: Any, rank: int, queries: Any, values: Any) -> None:
    simd.store(table, (rank,), simd.select(queries, values, simd.load(table, (rank,), LEAF)))


@inline
def forget(ranks: Ranks, queries: Any) -> None:
    for rank in range(len(ranks.costs)):
        _overwrite(ranks.costs, rank, queries, np.inf)


@inline
def enter(ranks: Ranks, costs: Any, label: int, limits: Any) -> Any:
    """Rank one point for the queries whose limit it is under, and give their new limits."""
    last = len(ranks.costs) - 1
    labels, moving = simd.full(ranks.labels, label, LEAF), simd.bits(costs < limits)
    for rank in range(last, -1, -1):
        held, holders = (
            simd.load(ranks.costs, (rank,), LEAF),
            simd.load(ranks.labels, (rank,), LEAF),
        )
        ahead = simd.bits(costs < held) | (simd.bits(costs == held) & simd.bits(labels < holders))
        moving &= ahead
        if not moving:
            break
        mask = simd.mask_of(moving, LEAF)
        if rank < last:
            _overwrite(ranks.costs, rank + 1, mask, held)
            _overwrite(ranks.labels, rank + 1, mask, holders)
        _overwrite(ranks.costs, rank, mask, costs)
        _overwrite(ranks.labels, rank, mask, labels)
    worst = simd.load(ranks.costs, (last,), LEAF)
    return simd.minimum(worst * _RELATIVE_MARGIN + _ABSOLUTE_MARGIN, limits)
