"""Kernels that mend a matching near the points that changed.

Each target keeps a linked list of the sources matched to it, which are the ones that its removal
orphans. The sources' tree keeps each subtree's largest cost, its *reach*: a new target can only
capture sources in a box that it is within reach of.
"""

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import allocating_kernel, inline, kernel, subroutine
from dynchamfer.exact.matching import NONE, Matching, set_match
from dynchamfer.inputs import Floats, Ids, Points, Slots
from dynchamfer.search.box_search import Walk, add_axis, new_walk, outside, search_block
from dynchamfer.search.boxes import DEEPEST, FANOUT, LEAF, LEAVES, NODES, PLACE, SIZE, STUB, Boxes

HEAD, NEXT, PREVIOUS = range(3)  # Columns of `lists`, which is by slot.


@inline
def _link(lists: Slots, slot: int, target: int) -> None:
    head = lists[target, HEAD]
    lists[slot, NEXT], lists[slot, PREVIOUS], lists[target, HEAD] = head, NONE, slot
    if head != NONE:
        lists[head, PREVIOUS] = slot


@inline
def _unlink(lists: Slots, slot: int, target: int) -> None:
    after, before = lists[slot, NEXT], lists[slot, PREVIOUS]
    if before == NONE:
        lists[target, HEAD] = after
    else:
        lists[before, NEXT] = after
    if after != NONE:
        lists[after, PREVIOUS] = before


@kernel
def link_all(lists: Slots, neighbours: Slots) -> None:
    for slot in range(len(neighbours)):
        if neighbours[slot] != NONE:
            _link(lists, slot, np.int64(neighbours[slot]))


@inline
def _leaf_reach(tree: Boxes, leaf: int, costs: Floats) -> float:
    largest = 0.0
    for lane in range(tree.leaf_info[leaf, SIZE]):
        largest = max(largest, costs[np.uint32(tree.labels[leaf, lane])])
    return largest


@subroutine
def _spread_reach(tree: Boxes, reach: Floats, leaf: int, costs: Floats) -> None:
    place, value = tree.leaf_info[leaf, PLACE], _leaf_reach(tree, leaf, costs)
    while reach[place // FANOUT, place % FANOUT] != value:
        node = place // FANOUT
        reach[node, place % FANOUT] = value
        if node == STUB:
            return
        place, value = tree.node_info[node, PLACE], simd.highest(simd.load(reach, (node,), FANOUT))


@subroutine
def _reach_new_rows(tree: Boxes, reach: Floats, known: Ids, costs: Floats) -> None:
    """Give a reach to the nodes and leaves that the tree has made since `known`."""
    for node in range(known[NODES], tree.used[NODES]):
        simd.store(reach, (node,), simd.full(reach, 0.0, FANOUT))
    for leaf in range(known[LEAVES], tree.used[LEAVES]):
        place = tree.leaf_info[leaf, PLACE]
        if tree.links[place // FANOUT, place % FANOUT] == ~leaf:
            reach[place // FANOUT, place % FANOUT] = _leaf_reach(tree, leaf, costs)
    for node in range(tree.used[NODES] - 1, max(known[NODES] - 1, STUB), -1):
        place = tree.node_info[node, PLACE]
        if tree.links[place // FANOUT, place % FANOUT] == node:  # Not replaced by a later one.
            reach[place // FANOUT, place % FANOUT] = simd.highest(simd.load(reach, (node,), FANOUT))
    known[NODES], known[LEAVES] = tree.used[NODES], tree.used[LEAVES]


@kernel
def release_sources(
    matching: Matching,
    lists: Slots,
    side: int,
    removed: Slots,
    tree: Boxes,
    places: Slots,
    reach: Floats,
) -> None:
    for slot in removed:
        _unlink(lists, np.int64(slot), np.int64(matching.neighbours[slot]))
        set_match(matching, side, np.int64(slot), NONE, 0.0)
        _spread_reach(tree, reach, np.int64(places[slot] // LEAF), matching.costs)


@kernel
def release_targets(
    matching: Matching, lists: Slots, side: int, removed: Slots, orphans: Slots
) -> int:
    """Unmatch and list the sources of removed targets, and return how many."""
    found = 0
    for target in removed:
        slot, lists[target, HEAD] = np.int64(lists[target, HEAD]), NONE
        while slot != NONE:
            set_match(matching, side, slot, NONE, 0.0)
            orphans[found] = slot
            slot, found = np.int64(lists[slot, NEXT]), found + 1
    return found


@subroutine
def _capture(
    matching: Matching,
    lists: Slots,
    side: int,
    tree: Boxes,
    reach: Floats,
    target: int,
    point: Points,
    l1: bool,
    stack: Slots,
    costs: Floats,
) -> int:
    """Match to a new target the sources that it is nearer to. Returns the leaves visited."""
    dim, visited = len(point), 0
    stack[0], depth = tree.links[STUB, 0], 1
    while depth:
        depth -= 1
        link = np.int64(stack[depth])
        if link >= 0:
            gaps = simd.full(reach, 0, FANOUT)
            for axis in range(dim):
                low = simd.load(tree.bounds, (link, axis), FANOUT)
                high = simd.load(tree.bounds, (link, dim + axis), FANOUT)
                gaps = add_axis(gaps, outside(simd.full(reach, point[axis], FANOUT), low, high), l1)
            lanes = simd.bits(gaps < simd.load(reach, (link,), FANOUT))
            while lanes:
                stack[depth] = tree.links[link, simd.lowest_bit(lanes)]
                depth, lanes = depth + 1, lanes & (lanes - 1)
            continue
        total = simd.full(reach, 0, LEAF)
        for axis in range(dim):
            total = add_axis(total, simd.load(tree.leaves, (~link, axis), LEAF) - point[axis], l1)
        simd.store(costs, (0,), total)
        for lane in range(tree.leaf_info[~link, SIZE]):
            slot = np.int64(tree.labels[~link, lane])
            if costs[lane] < matching.costs[slot]:
                _unlink(lists, slot, np.int64(matching.neighbours[slot]))
                _link(lists, slot, target)
                set_match(matching, side, slot, target, costs[lane])
        _spread_reach(tree, reach, ~link, matching.costs)
        visited += 1
    return visited


@subroutine
def _adopt(
    matching: Matching,
    lists: Slots,
    side: int,
    targets: Boxes,
    slots: Slots,
    points: Points,
    l1: bool,
    block: Floats,
    walk: Walk,
) -> None:
    """Find neighbours for at most LEAF unmatched sources."""
    for lane in range(LEAF):
        for axis in range(len(block)):
            block[axis, lane] = points[slots[lane], axis] if lane < len(slots) else np.inf
    search_block(targets, block, len(slots), walk, l1, 1.0)
    for lane in range(len(slots)):
        target = np.int64(targets.labels[walk.places[lane] // LEAF, walk.places[lane] % LEAF])
        _link(lists, np.int64(slots[lane]), target)
        set_match(matching, side, np.int64(slots[lane]), target, walk.costs[lane])


@allocating_kernel
def mend(
    matching: Matching,
    lists: Slots,
    side: int,
    sources: Boxes,
    targets: Boxes,
    places: Slots,
    reach: Floats,
    known: Ids,
    points: Points,
    new_targets: Slots,
    unmatched: Slots,
    l1: bool,
) -> bool:
    """Bring one direction up to date. False if starting afresh turns out to be less work."""
    _reach_new_rows(sources, reach, known, matching.costs)
    stack = np.empty(FANOUT * (sources.used[DEEPEST] + 1), np.int32)
    block = np.empty((points.shape[1], LEAF), np.float64)
    visits_left = 8 * sources.used[LEAVES] + 32 * len(new_targets)
    for target in new_targets:
        visits_left -= _capture(
            matching, lists, side, sources, reach, np.int64(target), points[target], l1, stack, block[0]
        )
        if visits_left < 0:
            return False
    walk = new_walk(targets)
    for start in range(0, len(unmatched), LEAF):
        slots = unmatched[start : start + LEAF]
        _adopt(matching, lists, side, targets, slots, points, l1, block, walk)
        for slot in slots:
            _spread_reach(sources, reach, np.int64(places[slot] // LEAF), matching.costs)
    return True
