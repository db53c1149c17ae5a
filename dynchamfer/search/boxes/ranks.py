"""What a search for k neighbours keeps: each query's lowest costs, and the points that it met.

Costs alone can be ranked without a branch or a mask. Which points they belong to is settled later.
"""

from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import inline
from dynchamfer.core.inputs import Points, Slots
from dynchamfer.search.boxes.tree import LEAF, Boxes


class Ranks(NamedTuple):
    costs: Points  # [rank, query]
    met: Slots  # How many there are, and then LEAF * leaf + lane of each.
    held: Slots  # [rank, query]: the latest points met that are under the query's limit.
    # A limit lies above the last rank's cost by more than rounding, so that no tie is pruned.
    factor: float
    margin: float


def new_ranks(tree: Boxes, k: int) -> Ranks:
    dtype, dim = tree.leaves.dtype, tree.leaves.shape[1]
    costs, met = simd.aligned_empty((k, LEAF), dtype), np.empty(tree.labels.size + 2, np.int32)
    limits = np.finfo(dtype)
    held = simd.aligned_empty((k, LEAF), np.int32)
    return Ranks(costs, met, held, 1 + 4 * (dim + 2) * float(limits.eps), dim * float(limits.tiny))


@inline
def forget(ranks: Ranks) -> None:
    ranks.met[0] = 0
    for rank in range(len(ranks.costs)):
        simd.store(ranks.costs, (rank,), simd.full(ranks.costs, np.inf, LEAF))


@inline
def enter(ranks: Ranks, costs: Any) -> None:
    for rank in range(len(ranks.costs)):
        held = simd.load(ranks.costs, (rank,), LEAF)
        simd.store(ranks.costs, (rank,), simd.minimum(costs, held))
        costs = simd.maximum(costs, held)


@inline
def limits(ranks: Ranks) -> Any:
    return simd.load(ranks.costs, (len(ranks.costs) - 1,), LEAF) * ranks.factor + ranks.margin
