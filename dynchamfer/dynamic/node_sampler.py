"""The Node-Sampler: down the counts to the r-th point matched at a level.

Draws take their steps in turns, so that their cache misses overlap.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.internals import typed
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.compiled.simd import prefetch
from dynchamfer.core.inputs import Ids, Slots
from dynchamfer.dynamic.quadtree.gammas import COINCIDENT, Gammas, is_mixed, matched_in_lower
from dynchamfer.dynamic.quadtree.tree import Quadtree
from dynchamfer.dynamic.quadtree.trie import STUB, Nodes, child, count

_TOGETHER = 128
# A draw under way: it wants the `rank`-th of the `matched` points at `level` under `child`.
_DRAW = np.dtype([(field, np.int64) for field in ("child", "rank", "level", "matched")])
_Draws = NDArray[Any]


@inline
def _step(nodes: Nodes, draw: Any, lower: int) -> int:
    """Follow the branch that holds the draw's rank, given the count in the lower one."""
    branch = int64(draw.rank >= lower)
    draw.rank -= branch * lower
    draw.matched = lower + branch * (draw.matched - 2 * lower)
    draw.child = child(nodes, draw.child, branch)
    prefetch(nodes, (uint64(max(draw.child, 0)), 0))
    return branch


@inline
def _to_matched_cells(nodes: Nodes, gammas: Gammas, side: int, draws: _Draws, walking: Ids) -> None:
    left = len(draws)
    while left:
        turns, left = left, 0
        for turn in range(turns):
            draw = draws[uint64(walking[turn])]
            node = draw.child
            lower = matched_in_lower(nodes, gammas, node, side, draw.level, draw.matched)
            walking[uint64(left)] = walking[turn]
            left += is_mixed(nodes, node, _step(nodes, draw, lower))


@inline
def _to_leaves(nodes: Nodes, side: int, draws: _Draws, walking: Ids) -> None:
    """Beneath its matched cell a point has only its own set for company."""
    left = 0
    for turn in range(len(draws)):
        walking[left] = turn
        left += draws[turn].child >= 0
    while left:
        turns, left = left, 0
        for turn in range(turns):
            draw = draws[uint64(walking[turn])]
            _step(nodes, draw, count(nodes, draw.child, 0, side))
            walking[uint64(left)] = walking[turn]
            left += draw.child >= 0


@kernel
def _descend(
    nodes: Nodes,
    gammas: Gammas,
    side: int,
    levels: Ids,
    positions: Ids,
    slots: Slots,
    scratch: _Draws,
    walking: Ids,
) -> None:
    index = before = 0
    for start in range(0, len(slots), _TOGETHER):
        draws = scratch[: min(_TOGETHER, len(slots) - start)]
        for turn in range(len(draws)):
            if positions[start + turn] < before:
                index = before = 0
            while True:
                level = levels[index] if index < len(levels) else COINCIDENT
                matched = gammas.table[0, gammas.columns[side, level]]
                if positions[start + turn] < before + matched:
                    break
                index, before = index + 1, before + matched
            draw, walking[turn] = draws[turn], turn
            draw.child, draw.rank = child(nodes, STUB, 0), positions[start + turn] - before
            draw.level, draw.matched = level, matched
        _to_matched_cells(nodes, gammas, side, draws, walking)
        _to_leaves(nodes, side, draws, walking)
        for turn in range(len(draws)):
            slots[start + turn] = ~draws[turn].child


def select(tree: Quadtree, side: int, levels: Ids, positions: Ids) -> Slots:
    """The points at positions: by `levels` and then in tree order, with coincident ones last."""
    slots = np.empty(len(positions), np.int32)
    scratch = np.empty(_TOGETHER, _DRAW), np.empty(_TOGETHER, np.int64)
    typed(_descend)(tree.nodes, tree.current_gammas(), side, levels, positions, slots, *scratch)
    return slots
