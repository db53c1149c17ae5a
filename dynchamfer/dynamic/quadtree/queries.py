"""Questions about single points: where they are matched, and which lie far out."""

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.inputs import Ids, Slots
from dynchamfer.core.metrics import pair_cost
from dynchamfer.dynamic.quadtree.gammas import is_mixed, match_level
from dynchamfer.dynamic.quadtree.trie import (
    PLACE,
    POINTER,
    SLOT_LEVELS,
    STUB,
    Nodes,
    Trie,
    count,
    cut_level,
)

TOP_NODES = 64
_WITNESSES = 5
_FAR_FACTOR = 4.0


@inline
def _matched_level(trie: Trie, slot: int) -> int:
    node = int64(trie.leaf_places[slot] >> 1)
    while not is_mixed(trie.nodes, trie.nodes[node, PLACE] >> 1, trie.nodes[node, PLACE] & 1):
        node = int64(trie.nodes[node, PLACE] >> 1)
    return match_level(trie.nodes, node)


@kernel
def matched_levels(trie: Trie, slots: Slots, levels: Ids) -> None:
    for position in range(len(slots)):
        levels[position] = _matched_level(trie, int64(slots[position]))


@kernel
def root_level(nodes: Nodes) -> int:
    return match_level(nodes, int64(nodes[STUB, POINTER]))


@kernel
def path_lengths(trie: Trie, slots: Slots, cells: Ids) -> None:
    """The quadtree cells above each point, which are those that its insert or delete touches."""
    for position in range(len(slots)):
        node, level, cells[position] = int64(trie.leaf_places[slots[position]] >> 1), -1, 0
        while node != STUB:
            cells[position] += cut_level(trie.nodes, node) != level
            node, level = int64(trie.nodes[node, PLACE] >> 1), cut_level(trie.nodes, node)


@inline
def _point_at(nodes: Nodes, side: int, fraction: float) -> int:
    rank, pointer = int(fraction * count(nodes, STUB, 0, side)), int64(nodes[STUB, POINTER])
    while pointer >= 0:
        lower = count(nodes, pointer, 0, side)
        branch = int64(rank >= lower)
        rank, pointer = rank - branch * lower, int64(nodes[pointer, POINTER + branch])
    return ~pointer


@kernel
def far_points(
    trie: Trie, side: int, below_level: int, queue: NDArray[np.int32], found: Slots
) -> int:
    """Find outliers that are matched under `below_level`, and return how many.

    An unlucky shift cuts a cloud with a plane as high as the one that sets an outlier apart, and
    the outlier's level no longer stands out. But it still hangs alone near the root.
    """
    nodes, points = trie.nodes, trie.points
    total, anchor, far = 0, -1, 0.0
    queue[0], queued = nodes[STUB, POINTER], 1
    for position in range(TOP_NODES):
        if position == queued:
            break
        node = int64(queue[position])
        if cut_level(nodes, node) < SLOT_LEVELS:  # Copies hang by slot, which a reload changes.
            continue
        for branch in range(2):
            pointer = int64(nodes[node, POINTER + branch])
            if not count(nodes, node, branch, side):
                continue
            if pointer >= 0:
                queue[queued] = pointer
                queued += 1
            elif total < len(found) and 0 < _matched_level(trie, ~pointer) < below_level:
                if anchor < 0:
                    anchor = _point_at(nodes, side, 0.5)
                    for step in range(1, _WITNESSES):
                        witness = _point_at(nodes, side, step / _WITNESSES)
                        far = max(far, pair_cost(points, anchor, points, witness, False))
                if pair_cost(points, anchor, points, ~pointer, False) > _FAR_FACTOR**2 * far:
                    found[total] = ~pointer
                    total += 1
    return total
