"""Each query's nearest triangle, for a block of nearby queries at a time.

The queries sit in the lanes of a vector and walk the tree together. What lies farther from their
centre than any of them can *reach*, with its best distance so far, is passed over for all at once.
"""

from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.search.boxes.tree import DEEPEST, FANOUT, LEAF, LEAVES, SIZE, STUB, Boxes
from dynchamfer.search.boxes.walk import outside
from dynchamfer.search.clouds import Matches
from dynchamfer.search.triangles.frames import FRAME_ROWS, gather, make_frames, squared_distances
from dynchamfer.search.triangles.tree import AXIS, BOTTOM, WITNESS, Triangles
from dynchamfer.search.triangles.vectors import (
    RUN,
    Vector,
    column,
    cross,
    fused_dot,
    load,
    lowest_so_far,
    minus,
    plus,
    spread,
    times,
)

_QUERY_SECONDS = 300e-9
# Frames for every leaf would take many times the mesh's memory. So many fit a core's own cache.
_KEPT_LEAVES = 128
_FEW_QUERIES = 3


class _Walk(NamedTuple):
    """Scratch space for one thread."""

    gaps: Floats  # [depth, lane]: from the centre to the unvisited children along the path.
    path: Slots
    frames: Floats  # [leaf % _KEPT_LEAVES, row, lane]
    kept: Slots  # Which leaf's frames each of those holds.
    radii: Floats  # By query: its distance from the centre, and its answer so far.
    costs: Floats
    faces: Slots


class _Queries(NamedTuple):
    points: Floats  # [axis, lane]; spare lanes are inf.
    size: int
    centre: Vector


@inline
def _gap(low: Vector, high: Vector, axis: Vector, extent: Vector, point: Vector) -> Any:
    """The squared distance to a box or to its cylinder, whichever is larger."""
    x, y = outside(point[0], low[0], high[0]), outside(point[1], low[1], high[1])
    to_box = x, y, outside(point[2], low[2], high[2])
    offset = minus(point, times(plus(low, high), 0.5))
    turned = cross(offset, axis)
    above = outside(fused_dot(offset, axis), extent[0], extent[1])
    aside = simd.maximum(simd.sqrt(fused_dot(turned, turned)) - extent[2], 0)
    # In an empty lane the first is NaN, and the second, which is then taken, is infinite.
    return simd.maximum(simd.multiply_add(above, above, aside * aside), fused_dot(to_box, to_box))


@inline
def _has_any(lanes: int, at: int) -> bool:
    return (lanes >> at) & ((1 << RUN) - 1) != 0


@inline
def _runs(lanes: int) -> int:
    count = 0
    for at in range(0, LEAF, RUN):
        count += _has_any(lanes, at)
    return count


@inline
def _keep(walk: _Walk, at: int, costs: Any, face: int) -> None:
    best, faces = simd.load(walk.costs, (at,), RUN), simd.load(walk.faces, (at,), RUN)
    simd.store(walk.costs, (at,), simd.minimum(costs, best))
    simd.store(walk.faces, (at,), simd.select(costs < best, face, faces))


@inline
def _reach(walk: _Walk, lanes: int) -> float:
    """Squared, and a little over for rounding."""
    farthest = none = simd.full(walk.costs, 0, RUN)
    for at in range(0, simd.highest_bit(lanes) + 1, RUN):
        own = simd.sqrt(simd.load(walk.costs, (at,), RUN)) + simd.load(walk.radii, (at,), RUN)
        farthest = simd.maximum(farthest, simd.select(simd.mask_of(lanes >> at, RUN), own, none))
    return simd.highest(farthest) ** 2 * (1 + 1e-14)


@inline
def _begin(walk: _Walk, block: Floats, count: int) -> Vector:
    """Gives the queries' centre."""
    low = high = column(block, 0, 0)
    for lane in range(count):
        x, y, z = column(block, 0, lane)
        low = min(low[0], x), min(low[1], y), min(low[2], z)
        high = max(high[0], x), max(high[1], y), max(high[2], z)
    centre = times(plus(low, high), 0.5)
    for at in range(0, count, RUN):
        offsets = minus(load(block, 0, at), centre)
        simd.store(walk.radii, (at,), simd.sqrt(fused_dot(offsets, offsets)))
        simd.store(walk.costs, (at,), simd.full(block, np.inf, RUN))
    return centre


@inline
def _find_gaps(tree: Triangles, node: int, centre: Vector, gaps: Floats) -> None:
    box, cylinder = tree.boxes.bounds[node], tree.cylinders[node]
    for at in range(0, FANOUT, RUN):
        axis, extent = load(cylinder, AXIS, at), load(cylinder, BOTTOM, at)
        own = _gap(load(box, 0, at), load(box, 3, at), axis, extent, spread(box, centre))
        simd.store(gaps, (at,), own)


@inline
def _ask_witnesses(tree: Triangles, walk: _Walk, node: int, near: int, queries: _Queries) -> None:
    while near:
        lane, near = uint64(simd.lowest_bit(near)), near & (near - 1)
        witness = column(tree.cylinders[node], WITNESS, lane)
        for at in range(0, queries.size, RUN):
            offset = minus(load(queries.points, 0, at), witness)
            _keep(walk, at, fused_dot(offset, offset), tree.witnesses[node, lane])


@inline
def _hopeful(tree: Triangles, walk: _Walk, node: int, lane: int, queries: _Queries) -> int:
    """The queries for which a child may hold something nearer, as bits."""
    box, cylinder, found = tree.boxes.bounds[node], tree.cylinders[node], 0
    low, high = column(box, 0, lane), column(box, 3, lane)
    axis, extent = column(cylinder, AXIS, lane), column(cylinder, BOTTOM, lane)
    for at in range(0, queries.size, RUN):
        gaps = _gap(low, high, axis, extent, load(queries.points, 0, at))
        found |= simd.bits(gaps < simd.load(walk.costs, (at,), RUN)) << at
    return found


@inline
def _seat(tree: Triangles, walk: _Walk, leaf: int, size: int) -> int:
    """Where the leaf's frames are. They are made if they were not kept."""
    seat = uint64(leaf & (_KEPT_LEAVES - 1))
    if walk.kept[seat] != leaf:
        gather(tree.vertices, tree.faces, tree.boxes.labels[leaf], size, walk.frames[seat])
        for at in range(0, size, RUN):
            make_frames(walk.frames[seat], at)
        walk.kept[seat] = leaf
    return seat


@inline
def _measure_leaf(tree: Triangles, walk: _Walk, leaf: int, asking: int, queries: _Queries) -> None:
    size, labels = int64(tree.boxes.leaf_info[leaf, SIZE]), tree.boxes.labels[leaf]
    frames, near = walk.frames[_seat(tree, walk, leaf, size)], (1 << size) - 1
    if simd.count_bits(asking) > _FEW_QUERIES:
        reach, within = _reach(walk, asking), 0
        for at in range(0, size, RUN):
            within |= simd.bits(squared_distances(frames, at, True, queries.centre) <= reach) << at
        near &= within
    # Step through the triangles or through the queries, whichever takes fewer runs.
    if simd.count_bits(near) * _runs(asking) <= simd.count_bits(asking) * _runs(near):
        while near:
            lane, near = simd.lowest_bit(near), near & (near - 1)
            for at in range(0, queries.size, RUN):
                if _has_any(asking, at):
                    costs = squared_distances(frames, lane, False, load(queries.points, 0, at))
                    _keep(walk, at, costs, labels[lane])
    else:
        while asking:
            query, asking = uint64(simd.lowest_bit(asking)), asking & (asking - 1)
            least, lane = walk.costs[query], -1
            for at in range(0, size, RUN):
                if _has_any(near, at):
                    costs = squared_distances(frames, at, True, column(queries.points, 0, query))
                    least, lane = lowest_so_far(costs, at, least, lane)
            if lane >= 0:
                walk.costs[query], walk.faces[query] = least, labels[lane]


@inline
def _search_block(tree: Triangles, walk: _Walk, block: Floats, count: int) -> None:
    queries, everyone = _Queries(block, count, _begin(walk, block, count)), (1 << count) - 1
    depth, child, asking, reach = -1, int64(tree.boxes.children[STUB, 0]), everyone, np.inf
    while asking:
        if child >= 0:
            depth += 1
            walk.path[depth] = child
            _find_gaps(tree, child, queries.centre, walk.gaps[depth])
            near = simd.bits(simd.load(walk.gaps, (depth,), FANOUT) < reach)
            _ask_witnesses(tree, walk, child, near, queries)
        else:
            _measure_leaf(tree, walk, ~child, asking, queries)
        reach, asking = _reach(walk, everyone), 0
        while depth >= 0 and not asking:
            gaps = simd.load(walk.gaps, (depth,), FANOUT)
            if simd.bits(gaps < reach):
                lane = uint64(simd.lowest_bit(simd.bits(gaps == simd.lowest(gaps))))
                taken, node = simd.mask_of(1 << int64(lane), FANOUT), uint32(walk.path[depth])
                simd.store(walk.gaps, (depth,), simd.select(taken, np.inf, gaps))
                child = int64(tree.boxes.children[node, lane])
                asking = _hopeful(tree, walk, node, lane, queries) & everyone
            else:
                depth -= 1


@kernel
def _search_leaves(
    tree: Triangles, queries: Boxes, start: int, stop: int, walk: _Walk, matches: Matches
) -> None:
    for leaf in range(start, stop):
        count = int64(queries.leaf_info[leaf, SIZE])
        _search_block(tree, walk, queries.leaves[leaf], count)
        for lane in range(count):
            label = uint32(queries.labels[leaf, lane])
            matches.rows[label], matches.costs[label] = walk.faces[lane], walk.costs[lane]


def search(tree: Triangles, queries: Boxes, matches: Matches) -> None:
    """Fill `matches` with rows of the faces and squared distances, at the queries' labels."""

    def work(start: int, stop: int) -> None:
        walk = _Walk(
            gaps=simd.aligned_empty((depth, FANOUT), np.float64),
            path=np.empty(depth, np.int32),
            frames=simd.aligned_empty((_KEPT_LEAVES, FRAME_ROWS, LEAF), np.float64),
            kept=np.full(_KEPT_LEAVES, -1, np.int32),
            radii=simd.aligned_empty((LEAF,), np.float64),
            costs=simd.aligned_empty((LEAF,), np.float64),
            faces=simd.aligned_empty((LEAF,), np.int32),
        )
        _search_leaves(tree, queries, start, stop, walk, matches)

    depth = tree.boxes.used.item(DEEPEST) + 1
    run_ranges(work, queries.used.item(LEAVES), len(matches.rows) * _QUERY_SECONDS)
