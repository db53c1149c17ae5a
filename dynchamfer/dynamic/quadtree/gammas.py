"""The paper's gamma: how many points are matched at each level, and under which nodes.

A point is *matched* at the smallest cell that also holds a point of the other set. In the trie,
that is the node where a branch with only the point's own set leaves one with the other set. No
match is stored, since one update can move them all. Instead a few large nodes cache, for each
branch, the number matched at each level below it. Updates only mark those caches as stale.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import inline, kernel, subroutine
from dynchamfer.compiled.simd import prefetch
from dynchamfer.core.definitions import A, B
from dynchamfer.core.inputs import Ids, Slots
from dynchamfer.dynamic.quadtree.trie import (
    BOTH_STALE,
    CUT,
    LEVELS,
    NO_ROW,
    SLOT_LEVELS,
    STUB,
    Nodes,
    child,
    count,
    cut_level,
)

# Levels here count from grid.LOWEST_LEVEL. No cell is that small, which leaves 0 free.
COINCIDENT = 0
NO_COLUMN = -1

# Smaller branches are walked, which bounds the caches at one for every LARGE points.
LARGE = 16

ROWS_USED, COLUMNS_USED, NODES_MET = 0, 1, 2  # Entries of `used`.
DONE, OUT_OF_ROWS, OUT_OF_COLUMNS = 0, 1, 2


class Gammas(NamedTuple):
    """Counts of matched points. Only levels that occur have a column. Row 0 is the whole tree's."""

    table: NDArray[np.int32]  # [cache_rows[node] + branch, column]
    cache_rows: Slots
    columns: Slots  # [side, level]
    used: Ids
    sides: int  # 1 counts the points of A, and 2 those of B as well.
    queue: Slots  # Scratch space for nodes,
    queue_rows: Slots  # and for the row of `table` that each one's matches add to.


@inline
def match_level(nodes: Nodes, node: int) -> int:
    """The level of a node's cell, which is one above the plane that halves it."""
    level = cut_level(nodes, node)
    return COINCIDENT if level < SLOT_LEVELS else level + 1


@inline
def is_mixed(nodes: Nodes, node: int, branch: int) -> bool:
    """Whether a branch has points of both sets."""
    return min(count(nodes, node, branch, A), count(nodes, node, branch, B)) > 0


@inline
def _size(nodes: Nodes, node: int, branch: int) -> int:
    return count(nodes, node, branch, A) + count(nodes, node, branch, B)


@inline
def _has_cache(nodes: Nodes, node: int) -> bool:
    large = min(_size(nodes, node, 0), _size(nodes, node, 1)) >= LARGE
    return large & is_mixed(nodes, node, 0) & is_mixed(nodes, node, 1)


@inline
def _enqueue(nodes: Nodes, gammas: Gammas, queued: int, node: int, row: int) -> int:
    gammas.queue[uint64(queued)], gammas.queue_rows[uint64(queued)] = node, row
    prefetch(nodes, (uint64(max(node, 0)), 0))
    return queued + 1


@inline
def _count_plain(nodes: Nodes, gammas: Gammas, node: int, branch: int, row: int) -> bool:
    """Add a branch with one set's points to a row. False if its level found no column."""
    side = int64(count(nodes, node, branch, A) == 0)
    if side < gammas.sides:
        where = uint64(side), uint64(match_level(nodes, node))
        if gammas.columns[where] == NO_COLUMN:
            if gammas.used[COLUMNS_USED] == gammas.table.shape[1]:
                return False
            gammas.columns[where] = gammas.used[COLUMNS_USED]
            gammas.used[COLUMNS_USED] += 1
        column = uint32(gammas.columns[where])
        gammas.table[uint64(row), column] += count(nodes, node, branch, side)
    return True


@kernel
def refresh(nodes: Nodes, gammas: Gammas) -> int:
    """Recount the stale caches. Both sets must have a point.

    The walk is breadth first, so that its cache misses overlap.
    """
    table, queue, queue_rows = gammas.table, gammas.queue, gammas.queue_rows
    for column in range(table.shape[1]):
        table[0, column] = 0
    queued = _enqueue(nodes, gammas, 0, child(nodes, STUB, 0), 0)
    taken = caches = 0
    while taken < queued:
        node, row = int64(queue[uint64(taken)]), int64(queue_rows[uint64(taken)])
        taken += 1
        if not _has_cache(nodes, node):
            first = int64(not is_mixed(nodes, node, 0))  # A mixed branch, if there is one.
            for branch in (first, 1 - first):
                if is_mixed(nodes, node, branch):
                    queued = _enqueue(nodes, gammas, queued, child(nodes, node, branch), row)
                elif not _count_plain(nodes, gammas, node, branch, row):
                    return OUT_OF_COLUMNS
            continue
        if gammas.cache_rows[node] == NO_ROW:
            if gammas.used[ROWS_USED] + 2 > len(table):
                return OUT_OF_ROWS
            gammas.cache_rows[node] = gammas.used[ROWS_USED]
            gammas.used[ROWS_USED] += 2
            nodes[node, CUT] |= BOTH_STALE
        for branch in range(2):
            if (nodes[node, CUT] >> branch) & 1:
                own = int64(gammas.cache_rows[node] + branch)
                for column in range(table.shape[1]):
                    table[own, column] = 0
                queued = _enqueue(nodes, gammas, queued, child(nodes, node, branch), own)
        nodes[node, CUT] &= ~BOTH_STALE
        # The part of the queue already taken now lists the caches met, parents first.
        queue[caches], queue_rows[caches] = gammas.cache_rows[node], row
        caches += 1
    gammas.used[NODES_MET] = taken
    for cache in range(caches - 1, -1, -1):
        lower, upper = table[queue[cache]], table[queue[cache] + 1]
        above = table[queue_rows[cache]]
        for column in range(len(above)):
            above[column] += lower[column] + upper[column]
    return DONE


@kernel
def list_levels(
    table: NDArray[np.int32], columns: Slots, side: int, levels: Ids, counts: Ids
) -> int:
    """Write the occupied levels and their counts, and return how many there are."""
    total = 0
    for level in range(LEVELS - 1, COINCIDENT, -1):
        if columns[side, level] != NO_COLUMN and table[0, columns[side, level]]:
            levels[total], counts[total] = level, table[0, columns[side, level]]
            total += 1
    return total


@subroutine
def _matched_under(nodes: Nodes, stack: Slots, top: int, side: int, level: int) -> int:
    """The points of `side` matched at `level` under a mixed node, by walking it."""
    matched, stack[0], depth = 0, top, 1
    while depth:
        depth -= 1
        node = int64(stack[uint64(depth)])
        here = match_level(nodes, node) == level
        for branch in range(2):
            mixed = is_mixed(nodes, node, branch)
            stack[uint64(depth)] = child(nodes, node, branch)
            depth += mixed
            matched += count(nodes, node, branch, side) * (here & (not mixed))
    return matched


@inline
def matched_in_lower(
    nodes: Nodes, gammas: Gammas, node: int, side: int, level: int, matched: int
) -> int:
    """Of the `matched` points at `level` under a mixed node, how many are in its lower branch."""
    if is_mixed(nodes, node, 0) & is_mixed(nodes, node, 1):
        if _has_cache(nodes, node):
            return int64(gammas.table[gammas.cache_rows[node], gammas.columns[side, level]])
        branch = int64(_size(nodes, node, 1) < _size(nodes, node, 0))
        part = _matched_under(nodes, gammas.queue, child(nodes, node, branch), side, level)
    else:
        branch = int64(is_mixed(nodes, node, 0))
        part = count(nodes, node, branch, side) * (match_level(nodes, node) == level)
    return matched - part if branch else part
