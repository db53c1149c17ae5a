"""The quadtree's nodes, and inserts and deletes on them.

A quadtree cell has up to 2**d children. Here it is halved along one axis at a time, and halvings
that separate nothing are left out. That gives a binary trie with one leaf a point and one node a
point, whose shape depends only on the points and the shift. A child is found without hashing or
scanning.

Points are told apart by their projections if the tree has any, then by their coordinates, and then
by their slots. Only equal points hang under a node of that last stage.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import inline, kernel, subroutine
from dynchamfer.compiled.simd import highest_bit, prefetch
from dynchamfer.core.definitions import A, B
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.dynamic.quadtree.grid import LOWEST_LEVEL, cell_bits, exponent

Nodes = NDArray[np.int32]

# A pointer is a node's row, or ~slot for a leaf. A place is 2 * node + branch.
# Columns of `nodes`, which share a cache line: as separate arrays they double an update's time.
# Branch 0 holds the lower half of the cell and branch 1 the upper.
POINTER = 0  # + branch
COUNT = 2  # + 2 * branch + side: the points of A or B under that branch
PLACE = 6  # Where the node hangs; for an unused node, the next unused one.
CUT = 7
NODE_COLUMNS = 8

# CUT, from its highest bits down: whether it is on a projection, the level above LOWEST_LEVEL, the
# axis, and for each branch whether it has changed since `gammas` last counted it. So a node's
# cut is larger than any beneath it. Levels too low for a grid stand for the bits of a slot.
LEVELS, SLOT_LEVELS = 2048, 32
AXES = 1 << 17
_STALE_BITS, _LEVEL_SHIFT = 2, 19
BOTH_STALE = 0b11

NO_ROW = -1
# Node 0 is a stub whose branch 0 holds the root, and so the sizes of A and B.
STUB = 0
NEXT_UNUSED, FIRST_FRESH = 0, 1  # Entries of `free`.

_WINDOW_BELOW = 30


class Trie(NamedTuple):
    nodes: Nodes
    cache_rows: Slots  # By node: its row in `Gammas.table`, or NO_ROW.
    leaf_places: Slots
    free: Ids
    shift: Ids  # The projections' axes come first.
    projected: Floats
    points: Points
    labels: Slots  # By slot: a number of the owner's choice, the same for equal points.
    label_counts: Slots  # [side, label]: the points that coincide with none of the other set.


@inline
def count(nodes: Nodes, node: int, branch: int, side: int) -> int:
    return int64(nodes[uint64(node), uint64(COUNT + 2 * branch + side)])


@inline
def child(nodes: Nodes, node: int, branch: int) -> int:
    return int64(nodes[uint64(node), uint64(POINTER + branch)])


@inline
def cut_level(nodes: Nodes, node: int) -> int:
    return (nodes[uint64(node), CUT] >> _LEVEL_SHIFT) & (LEVELS - 1)


@inline
def _branch(trie: Trie, slot: int, cut: int) -> int:
    """The half that a point falls in. Outside the node's cell, either answer will do."""
    level, axis = (cut >> _LEVEL_SHIFT) & (LEVELS - 1), ~(cut >> _STALE_BITS) & (AXES - 1)
    if level < SLOT_LEVELS:
        return (slot >> level) & 1
    row, width = uint64(slot), trie.projected.shape[1]
    if axis < width:
        value = trie.projected[row, uint64(axis)]
    else:
        value = trie.points[row, uint64(axis - width)]
    return int64(cell_bits(value, trie.shift, axis, level + LOWEST_LEVEL - 63) < 0)


@inline
def _highest_cut(x: Any, y: Any, shift: Ids, first_axis: int) -> tuple[int, int]:
    """The highest grid plane between x and y, as (level above LOWEST_LEVEL, axis); or axis -1."""
    gap = 0.0
    for axis in range(len(x)):
        gap = max(gap, abs(np.float64(x[axis]) - np.float64(y[axis])))
    if gap == 0:
        return 0, -1
    # Scaling keeps the exponent of a subnormal gap.
    base = exponent(gap * 2.0**64) - 64 - _WINDOW_BELOW
    best_bit, best_axis = -1, -1
    for axis in range(len(x)):
        shifted = first_axis + axis
        bit = highest_bit(
            cell_bits(x[axis], shift, shifted, base) ^ cell_bits(y[axis], shift, shifted, base)
        )
        if bit > best_bit:
            best_bit, best_axis = bit, shifted
    return base + best_bit - LOWEST_LEVEL, best_axis


@subroutine
def _separation(trie: Trie, slot: int, other: int) -> int:
    """The cut that tells two points apart. Within a level, lower axes cut first."""
    level, axis = _highest_cut(trie.projected[slot], trie.projected[other], trie.shift, 0)
    level += LEVELS
    if axis < 0:
        width = trie.projected.shape[1]
        level, axis = _highest_cut(trie.points[slot], trie.points[other], trie.shift, width)
    if axis < 0:
        level = highest_bit(slot ^ other)
    return level << _LEVEL_SHIFT | (~axis & (AXES - 1)) << _STALE_BITS | BOTH_STALE


@inline
def _hang(trie: Trie, pointer: int, place: int) -> None:
    trie.nodes[place >> 1, POINTER + (place & 1)] = pointer
    if pointer < 0:
        trie.leaf_places[~pointer] = place
    else:
        trie.nodes[pointer, PLACE] = place


@inline
def _step_up(nodes: Nodes, place: int, side: int, change: int) -> int:
    """Change the count at a place, and give the place above it, or -1."""
    node = uint64(place >> 1)
    nodes[node, uint64(COUNT + 2 * (place & 1) + side)] += change
    nodes[node, CUT] |= 1 << (place & 1)
    return -1 if node == STUB else int64(nodes[node, PLACE])


@inline
def _step_down(trie: Trie, slot: int, node: int) -> int:
    cut = int64(trie.nodes[uint64(node), CUT])
    return child(trie.nodes, node, _branch(trie, slot, cut))


@inline
def _find_place(trie: Trie, slot: int, leaf: int) -> tuple[int, int]:
    """Where a new point's node goes, and its cut. Any leaf will do as a start; near is fast."""
    cut = int64(trie.nodes[STUB, CUT])
    while True:
        earlier, cut = cut, _separation(trie, slot, leaf)
        place = int64(trie.leaf_places[leaf])
        while trie.nodes[place >> 1, CUT] | BOTH_STALE < cut:
            place = int64(trie.nodes[place >> 1, PLACE])
        pointer = place >> 1
        # Cuts fall on each round, unless a carry that `cell_bits` leaves out mattered.
        if trie.nodes[pointer, CUT] | BOTH_STALE > cut or cut >= earlier:
            return place, cut
        while pointer >= 0:  # The cut exists, so the point has nearer company on its other side.
            pointer = _step_down(trie, slot, pointer)
        leaf = ~pointer


@inline
def point_at(nodes: Nodes, node: int, side: int, rank: int) -> int:
    """The slot of a set's `rank`-th point under a node, in tree order."""
    while node >= 0:
        lower = count(nodes, node, 0, side)
        branch = int64(rank >= lower)
        rank, node = rank - branch * lower, child(nodes, node, branch)
    return ~node


@inline
def _copies(trie: Trie, slot: int, side: int) -> tuple[int, int, int]:
    """The node over all points equal to this one, and how many of its set and of the other."""
    nodes, top, node = trie.nodes, STUB, int64(trie.leaf_places[slot] >> 1)
    while cut_level(nodes, node) < SLOT_LEVELS:
        top, node = node, int64(nodes[node, PLACE] >> 1)
    if top == STUB:
        return top, 1, 0
    own = count(nodes, top, 0, side) + count(nodes, top, 1, side)
    return top, own, count(nodes, top, 0, 1 - side) + count(nodes, top, 1, 1 - side)


@inline
def _count_label(trie: Trie, slot: int, side: int, change: int) -> None:
    """For a point that has just come, or is about to go."""
    top, own, others = _copies(trie, slot, side)
    if not others:
        if side < len(trie.label_counts):
            trie.label_counts[side, trie.labels[slot]] += change
    elif own == 1 and 1 - side < len(trie.label_counts):
        label = trie.labels[point_at(trie.nodes, top, 1 - side, 0)]
        trie.label_counts[1 - side, label] -= change * others


@kernel
def count_labels(trie: Trie, slots: Slots, side: int, change: int) -> None:
    for slot in slots:
        if not _copies(trie, int64(slot), side)[2]:
            trie.label_counts[side, trie.labels[slot]] += change


@inline
def _insert(trie: Trie, slot: int, side: int, leaf: int) -> int:
    nodes = trie.nodes
    place, cut = _find_place(trie, slot, leaf)
    node = trie.free[NEXT_UNUSED]
    if node == STUB:
        node = trie.free[FIRST_FRESH]
        trie.free[FIRST_FRESH] += 1
    else:
        trie.free[NEXT_UNUSED] = nodes[node, PLACE]
    nodes[node, CUT], trie.cache_rows[node] = cut, NO_ROW
    branch = _branch(trie, slot, cut)
    for each in range(2):
        nodes[node, COUNT + 2 * branch + each] = 0
        nodes[node, COUNT + 2 * (1 - branch) + each] = count(nodes, place >> 1, place & 1, each)
    _hang(trie, child(nodes, place >> 1, place & 1), 2 * node + 1 - branch)
    _hang(trie, ~slot, 2 * node + branch)
    _hang(trie, node, place)
    place, steps = 2 * node + branch, 0
    while place >= 0:
        place, steps = _step_up(nodes, place, side, 1), steps + 1
    _count_label(trie, slot, side, 1)
    return steps


@inline
def _find_leaves(trie: Trie, slots: Slots, pointers: Slots, walking: Slots) -> None:
    """Walk points down from the root in turns, so that their cache misses overlap."""
    for lane in range(len(slots)):
        pointers[lane], walking[lane] = trie.nodes[STUB, POINTER], lane
    left = len(slots) if trie.nodes[STUB, POINTER] >= 0 else 0
    while left:
        turns, left = left, 0
        for turn in range(turns):
            lane = uint32(walking[turn])
            pointers[lane] = pointer = _step_down(trie, int64(slots[lane]), int64(pointers[lane]))
            prefetch(trie.nodes, (uint64(max(pointer, 0)), 0))
            walking[uint64(left)] = lane
            left += pointer >= 0
    for lane in range(len(slots)):
        prefetch(trie.leaf_places, (~pointers[lane],))
        for axis in range(0, trie.projected.shape[1], 7):
            prefetch(trie.projected, (~pointers[lane], axis))
        if trie.projected.shape[1] == 0:
            prefetch(trie.points, (~pointers[lane], 0))


@kernel
def insert(
    trie: Trie, slots: Slots, side: int, in_order: bool, pointers: Slots, walking: Slots
) -> int:
    """Add points, and return how many counts changed.

    If they are about in tree order, each starts from the one before.
    `pointers` and `walking` are scratch space, with an entry for each point that walks at once.
    """
    together, steps = len(pointers), 0
    if count(trie.nodes, STUB, 0, A) + count(trie.nodes, STUB, 0, B) == 0:
        _hang(trie, ~int64(slots[0]), 2 * STUB)
        _step_up(trie.nodes, 2 * STUB, side, 1)
        _count_label(trie, int64(slots[0]), side, 1)
        slots, steps = slots[1:], 1
    for position in range(len(slots)):
        if in_order and position:
            leaf = slots[position - 1]
            prefetch(trie.points, (slots[min(position + 8, len(slots) - 1)], 0))
        else:
            if position % together == 0:
                _find_leaves(trie, slots[position : position + together], pointers, walking)
            leaf = ~pointers[position % together]
        steps += _insert(trie, int64(slots[position]), side, int64(leaf))
    return steps


@kernel
def remove(trie: Trie, slots: Slots, side: int, places: Slots) -> int:
    """As `insert`. The points' coordinates are not read, so they may have been overwritten."""
    nodes, steps = trie.nodes, 0
    for start in range(0, len(slots), len(places)):
        batch = slots[start : start + len(places)]
        left = len(batch)
        for lane in range(left):
            _count_label(trie, int64(batch[lane]), side, -1)
            place = int64(trie.leaf_places[batch[lane]])
            while cut_level(nodes, place >> 1) < SLOT_LEVELS:  # The next copy must see it gone.
                place, steps = _step_up(nodes, place, side, -1), steps + 1
            places[lane] = place
        while left:  # In turns, so that cache misses overlap.
            turns, left, steps = left, 0, steps + left
            for turn in range(turns):
                places[uint64(left)] = place = _step_up(nodes, int64(places[turn]), side, -1)
                left += place >= 0
        for slot in batch:
            place = int64(trie.leaf_places[slot])
            node = place >> 1
            if node != STUB:
                _hang(trie, child(nodes, node, 1 - (place & 1)), int64(nodes[node, PLACE]))
                nodes[node, PLACE] = trie.free[NEXT_UNUSED]
                trie.free[NEXT_UNUSED] = node
    return steps


@kernel
def order_keys(values: Any, slots: Slots, shift: Ids, level: int, keys: Ids) -> None:
    """Keys that sort points roughly into tree order from `level` down, with the slot below."""
    axes = min(values.shape[1], 32)
    depth = 32 // axes
    for position in range(len(slots)):
        key = 0
        for axis in range(axes):
            cell = cell_bits(values[slots[position], axis], shift, axis, level - depth)
            for bit in range(depth):
                key |= ((cell >> bit) & 1) << (bit * axes + axes - 1 - axis)
        keys[position] = key << 31 | slots[position]
