"""Kernels that update the costs near the points that changed.

A source's cost is the *radius* of its ball of influence: only a target that comes or goes within
that can change it. The sources' tree keeps each subtree's largest radius, and so finds a target's
reverse nearest neighbours without a scan.
"""

from typing import NamedTuple

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline, kernel, subroutine
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import add_axis, ordered_cost
from dynchamfer.exact.matching import Matching, replace_cost
from dynchamfer.search.boxes import updates
from dynchamfer.search.boxes.tree import FANOUT, LEAF, LEAVES, NODES, PLACE, SIZE, STUB, Boxes
from dynchamfer.search.boxes.walk import Walk, outside, search_block

# A stored cost may have been summed in another order than here.
_SHRINK = 1 - 1e-12
_NO_RADIUS = -1.0
_FEW_BOXES, _TOO_MANY = 64, -1


class Radii(NamedTuple):
    """Laid out like the tree, so that a visit reads neighbouring memory."""

    nodes: Floats  # [node, lane]
    leaves: Floats  # [leaf, lane]
    known: Ids  # How many of the tree's NODES and LEAVES have a radius.


class Side(NamedTuple):
    tree: Boxes
    places: Slots  # By slot: LEAF * leaf + lane.
    radii: Radii  # Empty for a side that is no source.


class News(NamedTuple):
    """What has changed for one direction."""

    points: Points
    departed: Floats  # Where the removed targets were.
    targets: Slots
    sources: Slots


class Scratch(NamedTuple):
    queue: Slots
    found: Slots
    block: Floats  # [axis, lane]
    point: Floats
    walk: Walk


@inline
def _spread(tree: Boxes, radii: Radii, leaf: int) -> None:
    place, value = tree.leaf_info[leaf, PLACE], simd.highest(simd.load(radii.leaves, (leaf,), LEAF))
    while radii.nodes[place // FANOUT, place % FANOUT] != value:
        node = place // FANOUT
        radii.nodes[node, place % FANOUT] = value
        if node == STUB:
            return
        value = simd.highest(simd.load(radii.nodes, (node,), FANOUT))
        place = tree.node_info[node, PLACE]


@subroutine
def _read_leaf(tree: Boxes, radii: Radii, leaf: int, costs: Floats) -> None:
    simd.store(radii.leaves, (leaf,), simd.full(costs, _NO_RADIUS, LEAF))
    for lane in range(tree.leaf_info[leaf, SIZE]):
        radii.leaves[leaf, lane] = costs[tree.labels[leaf, lane]]
    _spread(tree, radii, leaf)


@subroutine
def _read_new_leaves(tree: Boxes, radii: Radii, costs: Floats) -> None:
    for node in range(radii.known[NODES], tree.used[NODES]):
        simd.store(radii.nodes, (node,), simd.full(costs, _NO_RADIUS, FANOUT))
    for leaf in range(radii.known[LEAVES], tree.used[LEAVES]):
        _read_leaf(tree, radii, leaf, costs)
    radii.known[NODES], radii.known[LEAVES] = tree.used[NODES], tree.used[LEAVES]


@allocating_kernel
def restructure(
    side: Side, costs: Floats, points: Points, removed: Slots, added: Slots, departed: Floats
) -> bool:
    """Update one side's tree, noting where the removed points were. False if it is out of room."""
    tree, places, radii = side
    for index in range(len(removed)):
        leaf, lane = places[removed[index]] // LEAF, places[removed[index]] % LEAF
        for axis in range(departed.shape[1]):
            departed[index, axis] = tree.leaves[leaf, axis, lane]
        updates.remove(tree, removed[index : index + 1], places)
        if len(radii.leaves):
            _read_leaf(tree, radii, int64(leaf), costs)
    for index in range(len(added)):
        if not updates.insert(tree, points, added[index : index + 1], places):
            return False
        if len(radii.leaves):
            _read_new_leaves(tree, radii, costs)
            _read_leaf(tree, radii, int64(places[added[index]] // LEAF), costs)
    return True


@inline
def _set_cost(
    matching: Matching, side: int, tree: Boxes, radii: Radii, place: int, cost: float
) -> None:
    leaf, lane = uint64(place // LEAF), uint64(place % LEAF)
    replace_cost(matching, side, radii.leaves[leaf, lane], cost)
    matching.costs[tree.labels[leaf, lane]] = radii.leaves[leaf, lane] = cost


@subroutine
def _reverse_neighbours(
    tree: Boxes, radii: Radii, point: Floats, l1: bool, gone: bool, queue: Slots, found: Slots
) -> tuple[int, int]:
    """List the sources that a new target is nearer to, or that a `gone` one may have served.

    Returns how many there are, or _TOO_MANY for the queue, and the boxes opened. Going level by
    level overlaps the cache misses.
    """
    dim, total, taken, queued = len(point), 0, 0, 1
    queue[0] = tree.children[STUB, 0]
    factor, margin = (_SHRINK, 1e-300) if gone else (1.0, 0.0)
    while taken < queued:
        child, taken = int64(queue[taken]), taken + 1
        if child < 0:
            costs = simd.full(point, 0, LEAF)
            for axis in range(dim):
                costs = add_axis(
                    costs, simd.load(tree.leaves, (~child, axis), LEAF) - point[axis], l1
                )
            lanes = simd.bits(costs * factor - margin < simd.load(radii.leaves, (~child,), LEAF))
            while lanes:
                found[total] = LEAF * ~child + simd.lowest_bit(lanes)
                total, lanes = total + 1, lanes & (lanes - 1)
            continue
        if queued + FANOUT > len(queue):
            return _TOO_MANY, queued
        gaps = simd.full(point, 0, FANOUT)
        for axis in range(dim):
            low = simd.load(tree.bounds, (child, axis), FANOUT)
            high = simd.load(tree.bounds, (child, dim + axis), FANOUT)
            gaps = add_axis(gaps, outside(simd.full(point, point[axis], FANOUT), low, high), l1)
        lanes = simd.bits(gaps * factor - margin < simd.load(radii.nodes, (child,), FANOUT))
        while lanes:
            queue[queued] = below = tree.children[child, simd.lowest_bit(lanes)]
            queued, lanes = queued + 1, lanes & (lanes - 1)
            if below < 0:
                simd.prefetch(tree.labels, (~below, 0))
                simd.prefetch(tree.leaf_info, (~below, 0))
                for lane in range(0, LEAF, 8):
                    simd.prefetch(radii.leaves, (~below, lane))
                    for axis in range(dim):
                        simd.prefetch(tree.leaves, (~below, axis, lane))
            else:
                simd.prefetch(tree.children, (below, 0))
                for lane in range(0, FANOUT, 8):
                    simd.prefetch(radii.nodes, (below, lane))
                    for axis in range(2 * dim):
                        simd.prefetch(tree.bounds, (below, axis, lane))
    return total, queued


@inline
def _spread_each(tree: Boxes, radii: Radii, places: Slots) -> None:
    for index in range(len(places)):
        if index + 1 == len(places) or places[index] // LEAF != places[index + 1] // LEAF:
            _spread(tree, radii, int64(places[index] // LEAF))


@subroutine
def _search_anew(
    matching: Matching, side: int, own: Side, targets: Boxes, places: Slots, l1: bool, room: Scratch
) -> None:
    sources, radii, block, walk = own.tree, own.radii, room.block, room.walk
    for start in range(0, len(places), LEAF):
        part = places[start : start + LEAF]
        for lane in range(len(part)):
            for axis in range(len(block)):
                block[axis, lane] = sources.leaves[part[lane] // LEAF, axis, part[lane] % LEAF]
        search_block(targets, block, len(part), walk, l1)
        for lane in range(len(part)):
            _set_cost(matching, side, sources, radii, int64(part[lane]), walk.costs[lane])
        _spread_each(sources, radii, part)


@subroutine
def _capture(
    matching: Matching, side: int, tree: Boxes, radii: Radii, places: Slots, point: Floats, l1: bool
) -> None:
    for place in places:
        cost = ordered_cost(tree.leaves[place // LEAF, :, place % LEAF], point, len(point), l1)
        _set_cost(matching, side, tree, radii, int64(place), cost)
    _spread_each(tree, radii, places)


@subroutine
def _is_present(targets: Boxes, point: Floats, l1: bool, block: Floats, walk: Walk) -> bool:
    for axis in range(len(point)):
        block[axis, 0] = point[axis]
    search_block(targets, block, 1, walk, l1)
    return walk.costs[0] == 0


@kernel
def update_costs(
    matching: Matching, side: int, own: Side, targets: Boxes, news: News, scratch: Scratch, l1: bool
) -> bool:
    """Bring one direction up to date. False if searching afresh turns out to be less work."""
    (sources, places, radii), (points, departed, new_targets, new_sources) = own, news
    queue, found, block, point, walk = scratch
    _read_new_leaves(sources, radii, matching.costs)
    work_left = 8 * sources.used[LEAVES] + 64 * (len(departed) + len(new_targets))
    for index in range(len(departed) + len(new_targets)):
        gone = index < len(departed)
        for axis in range(len(point)):
            point[axis] = (
                departed[index, axis] if gone else points[new_targets[index - len(departed)], axis]
            )
        total, opened = _reverse_neighbours(
            sources, radii, point, l1, gone, queue[:_FEW_BOXES], found
        )
        if total == _TOO_MANY:
            if gone and _is_present(targets, point, l1, block, walk):
                continue  # A copy is left, which serves the same sources.
            total, opened = _reverse_neighbours(sources, radii, point, l1, gone, queue, found)
        work_left -= opened
        if work_left < 0:
            return False
        if gone:
            _search_anew(matching, side, own, targets, found[:total], l1, scratch)
        else:
            _capture(matching, side, sources, radii, found[:total], point, l1)
    for index in range(len(new_sources)):
        found[index] = places[new_sources[index]]
    _search_anew(matching, side, own, targets, found[: len(new_sources)], l1, scratch)
    return True
