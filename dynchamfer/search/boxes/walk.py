"""Nearest neighbours in a tree of boxes, for a block of nearby queries at a time.

The queries of a block sit in the lanes of a vector and walk the tree together.
"""

from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline, subroutine
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import add_axis, ordered_cost
from dynchamfer.search.boxes.ranks import Ranks, enter, forget, limits
from dynchamfer.search.boxes.tree import DEEPEST, FANOUT, LEAF, SIZE, STUB, Boxes
from dynchamfer.search.clouds import Matches

NOT_FOUND = -1
_GAP, _ORDER, _LEVEL = 0, FANOUT, 2 * FANOUT  # Offsets in `Walk.pending`, and its step.
_CROWD = 256
# Below this, float32 squares have lost digits to underflow.
_FLOAT32_TINY = 1e-30


class Walk(NamedTuple):
    """Scratch space for one thread."""

    box: Points  # [low or high corner, axis] of the active queries
    pending: Points  # Each depth's gaps and orders, by lane. `reshape` is slow to compile.
    path: Slots
    costs: Points  # The best so far, by query.
    places: Slots  # LEAF * leaf + lane of the best so far.
    visits: Ids  # One entry: how many leaves have been opened.
    slack: float  # A cost within this factor of the lowest will do.


@allocating_kernel
def new_walk(tree: Boxes, slack: float) -> Walk:
    dtype, depth = tree.leaves.dtype, tree.used[DEEPEST] + 1
    # A store that straddles two cache lines cannot be forwarded to the load that follows it.
    room = np.empty((depth + 1) * _LEVEL, dtype)
    start = simd.bytes_to_line(room) // room.itemsize
    visits = np.empty(1, np.int64)
    visits[0] = 0
    return Walk(
        np.empty((2, tree.leaves.shape[1]), dtype),
        room[start:],
        np.empty(depth, np.int32),
        np.empty(LEAF, dtype),
        np.empty(LEAF, np.int32),
        visits,
        slack,
    )


@inline
def outside(values: Any, low: Any, high: Any) -> Any:
    """How far each value lies outside [low, high], with a sign."""
    return values - simd.minimum(simd.maximum(values, low), high)


@inline
def enclose(block: Points, active: Any, box: Points, dim: int) -> float:
    """Find the active queries' box, and return its squared diagonal."""
    diagonal = 0.0
    for axis in range(dim):
        values = simd.load(block, (axis,), LEAF)
        box[0, axis] = simd.lowest(simd.select(active, values, simd.full(block, np.inf, LEAF)))
        box[1, axis] = simd.highest(simd.select(active, values, simd.full(block, -np.inf, LEAF)))
        diagonal += (box[1, axis] - box[0, axis]) ** 2
    return diagonal


@inline
def open_node(tree: Boxes, node: int, walk: Walk, depth: int, dim: int, l1: bool) -> None:
    """Note each child's gap to the queries' box, and its distance to their centre."""
    gap = order = simd.full(tree.bounds, 0, FANOUT)
    for axis in range(dim):
        low = simd.load(tree.bounds, (node, axis), FANOUT)
        high = simd.load(tree.bounds, (node, dim + axis), FANOUT)
        least, most = walk.box[0, axis], walk.box[1, axis]
        excess = simd.maximum(low - most, simd.full(tree.bounds, least, FANOUT) - high)
        gap = add_axis(gap, simd.maximum(excess, 0), l1)
        centre = simd.full(tree.bounds, least + most, FANOUT) * 0.5
        order = add_axis(order, outside(centre, low, high), l1)
    walk.path[depth] = node
    simd.store(walk.pending, (_LEVEL * depth + _GAP,), gap)
    simd.store(walk.pending, (_LEVEL * depth + _ORDER,), order)


@inline
def next_child(walk: Walk, depth: int, limit: float) -> int:
    """Take the nearest unvisited child whose gap is below `limit`, or give -1."""
    gap = simd.load(walk.pending, (_LEVEL * depth + _GAP,), FANOUT)
    near = gap < limit
    if not simd.bits(near):
        return -1
    order = simd.load(walk.pending, (_LEVEL * depth + _ORDER,), FANOUT)
    order = simd.select(near, order, simd.full(walk.pending, np.inf, FANOUT))
    lane = simd.lowest_bit(simd.bits(order == simd.lowest(order)) & simd.bits(near))
    taken = simd.mask_of(1 << lane, FANOUT)
    simd.store(walk.pending, (_LEVEL * depth + _GAP,), simd.select(taken, np.inf, gap))
    return lane


@inline
def costs_to_box(block: Points, bounds: Points, lane: int, dim: int, l1: bool) -> Any:
    total = simd.full(block, 0, LEAF)
    for axis in range(dim):
        values = simd.load(block, (axis,), LEAF)
        total = add_axis(total, outside(values, bounds[axis, lane], bounds[dim + axis, lane]), l1)
    return total


@inline
def gaps_to_queries(points: Points, box: Points, dim: int, l1: bool) -> Any:
    total = simd.full(points, 0, LEAF)
    for axis in range(dim):
        values = simd.load(points, (axis,), LEAF)
        total = add_axis(total, outside(values, box[0, axis], box[1, axis]), l1)
    return total


@inline
def costs_to_point(block: Points, points: Points, lane: int, dim: int, l1: bool) -> Any:
    total = simd.full(block, 0, LEAF)
    for axis in range(dim):
        total = add_axis(total, simd.load(block, (axis,), LEAF) - points[axis, uint64(lane)], l1)
    return total


@inline
def is_crowd(tree: Boxes, node: int, lane: int, diagonal: float, dim: int) -> bool:
    """Whether a child has many points in a box far smaller than the queries'.

    Queries that are so spread out share no leaves, and no one order of visits suits them all.
    """
    if tree.node_info[tree.children[node, lane], SIZE] <= _CROWD:
        return False
    own = 0.0
    for axis in range(dim):
        own += (tree.bounds[node, dim + axis, lane] - tree.bounds[node, axis, lane]) ** 2
    return 0 < 4 * own < diagonal


@inline
def _walk(
    tree: Boxes, block: Points, lanes: int, walk: Walk, ranks: Ranks | None, dim: int, l1: bool
) -> bool:
    """Search for the queries in the bit set `lanes`, unless they had better be split up."""
    active = simd.mask_of(lanes, LEAF)
    diagonal = enclose(block, active, walk.box, dim)
    earlier = simd.load(walk.costs, (0,), LEAF)
    best = simd.select(active, earlier, simd.full(block, -1, LEAF))
    places = simd.load(walk.places, (0,), LEAF)
    worst = simd.highest(best)
    if ranks is not None:
        forget(ranks)
    open_node(tree, int64(tree.children[STUB, 0]), walk, 0, dim, l1)
    depth = met = 0
    while depth >= 0:
        lane = next_child(walk, depth, worst)
        if lane < 0:
            depth -= 1
            continue
        node = int64(walk.path[depth])
        hopeful = costs_to_box(block, tree.bounds[node], lane, dim, l1) * walk.slack < best
        if not simd.bits(hopeful):
            continue
        child = int64(tree.children[node, lane])
        if child >= 0:
            if is_crowd(tree, node, lane, diagonal, dim):
                break
            depth += 1
            open_node(tree, child, walk, depth, dim, l1)
            continue
        points = tree.leaves[~child]
        walk.visits[0] += 1
        worst = simd.highest(best)  # One leaf behind, so that the next choice need not wait.
        limit = simd.highest(simd.select(hopeful, best, simd.full(block, 0, LEAF)))
        near = simd.bits(gaps_to_queries(points, walk.box, dim, l1) < limit)
        while near:
            point, near = simd.lowest_bit(near), near & (near - 1)
            costs = costs_to_point(block, points, point, dim, l1)
            if ranks is None:
                places = simd.select(costs < best, LEAF * ~child + point, places)
                best = simd.minimum(costs, best)
            else:  # Entering a point that helps nobody is cheaper than a branch.
                enter(ranks, costs)
                ranks.met[uint64(met + 1)] = LEAF * ~child + point
                met += simd.bits(costs < best) != 0
        if ranks is not None:
            ranks.met[0], best = met, simd.minimum(limits(ranks), best)
    simd.store(walk.costs, (0,), simd.select(active, best, earlier))
    simd.store(walk.places, (0,), places)
    return depth < 0


@inline
def begin(walk: Walk) -> None:
    simd.store(walk.costs, (0,), simd.full(walk.costs, np.inf, LEAF))
    simd.store(walk.places, (0,), simd.full(walk.places, NOT_FOUND, LEAF))


@subroutine
def search_run(
    tree: Boxes, block: Points, start: int, width: int, walk: Walk, ranks: Ranks | None, l1: bool
) -> int:
    """Search for `width` queries from `start`, or for fewer if they are far apart. Says how many.

    With `ranks`, `walk.costs` ends just above each query's k-th lowest cost.
    """
    while True:
        lanes = ((1 << width) - 1) << start
        if len(block) == 3 and not l1:  # The usual case gets its own unrolled copy.
            finished = _walk(tree, block, lanes, walk, ranks, 3, False)
        else:
            finished = _walk(tree, block, lanes, walk, ranks, len(block), l1)
        if finished:
            return width
        width = max(width // 4, 1)


@subroutine
def search_block(tree: Boxes, block: Points, count: int, walk: Walk, l1: bool) -> None:
    """Leave in `walk` a neighbour for each query."""
    begin(walk)
    start, width = 0, count
    while start < count:
        width = search_run(tree, block, start, min(width, count - start), walk, None, l1)
        start += width


@subroutine
def _report(tree: Boxes, queries: Boxes, leaf: int, walk: Walk, l1: bool, matches: Matches) -> bool:
    block, trusted = queries.leaves[leaf], True
    for lane in range(queries.leaf_info[leaf, SIZE]):
        if walk.places[lane] == NOT_FOUND:
            return False
        found, place = uint64(walk.places[lane] // LEAF), uint64(walk.places[lane] % LEAF)
        cost = ordered_cost(block[:, lane], tree.leaves[found, :, place], len(block), l1)
        trusted &= (cost == 0) | (cost > _FLOAT32_TINY) | (block.itemsize == 8)
        label = uint32(queries.labels[leaf, lane])
        matches.rows[label], matches.costs[label] = tree.labels[found, place], cost
    return trusted


@allocating_kernel
def search_leaves(
    tree: Boxes, queries: Boxes, leaves: tuple[int, int], l1: bool, slack: float, found: Matches
) -> int:
    """Answer a range of the query tree's leaves, by label.

    Gives the number of leaves opened, or 0 if float32 lacked the range.
    """
    walk = new_walk(tree, slack)
    for leaf in range(leaves[0], leaves[1]):
        search_block(tree, queries.leaves[leaf], queries.leaf_info[leaf, SIZE], walk, l1)
        if not _report(tree, queries, leaf, walk, l1, found):
            return 0
    return walk.visits[0]


@allocating_kernel
def walk_costs(tree: Boxes, queries: Boxes, l1: bool, costs: Floats, start: int, stop: int) -> None:
    """As `search_leaves` on float64 trees, with the very costs that `filtering` gives."""
    walk = new_walk(tree, 1.0)
    for leaf in range(start, stop):
        count = int64(queries.leaf_info[leaf, SIZE])
        search_block(tree, queries.leaves[leaf], count, walk, l1)
        for lane in range(count):
            costs[uint32(queries.labels[leaf, lane])] = walk.costs[lane]
