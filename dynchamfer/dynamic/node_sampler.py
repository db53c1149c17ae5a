"""The Node-Sampler: down the counts to the r-th point matched at a level.

Draws take their steps in turns, so that their cache misses overlap.
"""

import numpy as np

from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.compiled.simd import prefetch
from dynchamfer.core.inputs import Ids, Slots
from dynchamfer.dynamic.quadtree.gammas import COINCIDENT, Gammas, is_mixed, matched_in_lower
from dynchamfer.dynamic.quadtree.tree import Quadtree
from dynchamfer.dynamic.quadtree.trie import STUB, Nodes, child, count

_TOGETHER = 128
# Columns of the scratch array, which has a row for each draw under way.
_DRAW, _LINK, _RANK, _LEVEL, _MATCHED = range(5)
_SCRATCH_COLUMNS = 5


@inline
def _step(nodes: Nodes, draw: Ids, lower: int) -> int:
    """Follow the branch that holds the draw's rank, given the count in the lower one."""
    branch = int64(draw[_RANK] >= lower)
    draw[_RANK] -= branch * lower
    draw[_MATCHED] = lower + branch * (draw[_MATCHED] - 2 * lower)
    draw[_LINK] = child(nodes, draw[_LINK], branch)
    prefetch(nodes, (uint64(max(draw[_LINK], 0)), 0))
    return branch


@inline
def _to_matched_cells(nodes: Nodes, gammas: Gammas, side: int, draws: Ids) -> None:
    left = len(draws)
    while left:
        turns, left = left, 0
        for turn in range(turns):
            draw = draws[uint64(draws[turn, _DRAW])]
            node = draw[_LINK]
            lower = matched_in_lower(nodes, gammas, node, side, draw[_LEVEL], draw[_MATCHED])
            draws[uint64(left), _DRAW] = draws[turn, _DRAW]
            left += is_mixed(nodes, node, _step(nodes, draw, lower))


@inline
def _to_leaves(nodes: Nodes, side: int, draws: Ids) -> None:
    """Beneath its matched cell a point has only its own set for company."""
    left = 0
    for turn in range(len(draws)):
        draws[left, _DRAW] = turn
        left += draws[turn, _LINK] >= 0
    while left:
        turns, left = left, 0
        for turn in range(turns):
            draw = draws[uint64(draws[turn, _DRAW])]
            _step(nodes, draw, count(nodes, draw[_LINK], 0, side))
            draws[uint64(left), _DRAW] = draws[turn, _DRAW]
            left += draw[_LINK] >= 0


@kernel
def _descend(
    nodes: Nodes,
    gammas: Gammas,
    side: int,
    levels: Ids,
    positions: Ids,
    slots: Slots,
    scratch: Ids,
) -> None:
    index = before = 0
    for start in range(0, len(slots), _TOGETHER):
        draws = scratch[: min(_TOGETHER, len(slots) - start)]
        for turn in range(len(draws)):
            while True:
                level = levels[index] if index < len(levels) else COINCIDENT
                matched = gammas.table[0, gammas.columns[side, level]]
                if positions[start + turn] < before + matched:
                    break
                index, before = index + 1, before + matched
            draw = draws[turn]
            draw[_DRAW], draw[_LINK] = turn, child(nodes, STUB, 0)
            draw[_RANK], draw[_LEVEL] = positions[start + turn] - before, level
            draw[_MATCHED] = matched
        _to_matched_cells(nodes, gammas, side, draws)
        _to_leaves(nodes, side, draws)
        for turn in range(len(draws)):
            slots[start + turn] = ~draws[turn, _LINK]


def select(tree: Quadtree, side: int, levels: Ids, positions: Ids) -> Slots:
    """The points at sorted positions, by `levels` and then in tree order. Coincident ones last."""
    slots = np.empty(len(positions), np.int32)
    scratch = np.empty((_TOGETHER, _SCRATCH_COLUMNS), np.int64)
    _descend(tree.nodes, tree.current_gammas(), side, levels, positions, slots, scratch)
    return slots
