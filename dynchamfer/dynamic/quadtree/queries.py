"""Questions about single points, such as where they are matched."""

from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.inputs import Ids, Slots
from dynchamfer.dynamic.quadtree.gammas import is_mixed, match_level
from dynchamfer.dynamic.quadtree.trie import (
    PLACE,
    POINTER,
    STUB,
    Nodes,
    Trie,
    count,
    cut_level,
    point_at,
)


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


@kernel
def spread(nodes: Nodes, side: int, slots: Slots) -> None:
    """Points of one set, evenly spaced in tree order."""
    size = count(nodes, STUB, 0, side)
    for index in range(len(slots)):
        slots[index] = point_at(nodes, STUB, side, (2 * index + 1) * size // (2 * len(slots)))
