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
    Vector,
    column,
    cross,
    either,
    fused_dot,
    load,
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
    costs: Floats  # The answers, by query.
    faces: Slots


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
def _rows(rows: Floats, first: int) -> Vector:
    x, y = simd.load(rows, (first,), FANOUT), simd.load(rows, (first + 1,), FANOUT)
    return x, y, simd.load(rows, (first + 2,), FANOUT)


@inline
def _gaps_to_children(tree: Triangles, node: int, point: Vector) -> Any:
    box, cylinder = tree.boxes.bounds[node], tree.cylinders[node]
    x, y = simd.full(box, point[0], FANOUT), simd.full(box, point[1], FANOUT)
    lanes = x, y, simd.full(box, point[2], FANOUT)
    return _gap(_rows(box, 0), _rows(box, 3), _rows(cylinder, AXIS), _rows(cylinder, BOTTOM), lanes)


@inline
def _gaps_to_child(tree: Triangles, node: int, lane: int, points: Vector) -> Any:
    box, cylinder = tree.boxes.bounds[node], tree.cylinders[node]
    axis, extent = column(cylinder, AXIS, lane), column(cylinder, BOTTOM, lane)
    return _gap(column(box, 0, lane), column(box, 3, lane), axis, extent, points)


@inline
def _seat(tree: Triangles, walk: _Walk, leaf: int) -> int:
    """Where the leaf's frames are. They are made if they were not kept."""
    seat = uint64(leaf & (_KEPT_LEAVES - 1))
    if walk.kept[seat] != leaf:
        labels, size = tree.boxes.labels[leaf], int64(tree.boxes.leaf_info[leaf, SIZE])
        gather(tree.vertices, tree.faces, labels, size, walk.frames[seat])
        make_frames(walk.frames[seat])
        walk.kept[seat] = leaf
    return seat


@inline
def _reach(best: Any, radii: Any, lanes: Any) -> float:
    """Squared, and a little over for rounding."""
    return simd.highest(simd.select(lanes, simd.sqrt(best) + radii, radii * 0)) ** 2 * (1 + 1e-14)


@inline
def _middle(values: Any) -> float:
    return (simd.lowest(values) + simd.highest(values)) / 2


@inline
def _keep(costs: Any, face: int, best: Any, faces: Any) -> tuple[Any, Any]:
    return simd.minimum(costs, best), simd.select(costs < best, face, faces)


@inline
def _search_block(tree: Triangles, walk: _Walk, block: Floats, count: int) -> None:
    active = simd.mask_of((1 << count) - 1, LEAF)
    points = either(active, load(block, 0), spread(block, column(block, 0, 0)))
    centre = _middle(points[0]), _middle(points[1]), _middle(points[2])
    radii = simd.sqrt(fused_dot(minus(points, centre), minus(points, centre)))
    best = simd.select(active, np.inf, simd.full(block, -1, LEAF))
    faces = simd.full(walk.faces, 0, LEAF)
    depth, child, hopeful, reach = -1, int64(tree.boxes.children[STUB, 0]), active, np.inf
    while True:
        if child >= 0:
            depth += 1
            walk.path[uint64(depth)], gaps = child, _gaps_to_children(tree, child, centre)
            simd.store(walk.gaps, (depth,), gaps)
            near = simd.bits(gaps < reach)
            while near:
                lane, near = uint64(simd.lowest_bit(near)), near & (near - 1)
                offset = minus(points, column(tree.cylinders[child], WITNESS, lane))
                costs = fused_dot(offset, offset)
                best, faces = _keep(costs, tree.witnesses[child, lane], best, faces)
        else:
            frames, labels = walk.frames[_seat(tree, walk, ~child)], tree.boxes.labels[~child]
            near, asking = (1 << tree.boxes.leaf_info[~child, SIZE]) - 1, simd.bits(hopeful)
            if simd.count_bits(asking) > _FEW_QUERIES:
                costs = squared_distances(frames, None, centre)
                near &= simd.bits(costs <= _reach(best, radii, hopeful))
            # Step through the triangles or through the queries, whichever are fewer.
            if simd.count_bits(near) <= simd.count_bits(asking):
                while near:
                    lane, near = uint64(simd.lowest_bit(near)), near & (near - 1)
                    costs = squared_distances(frames, lane, points)
                    best, faces = _keep(costs, labels[lane], best, faces)
            else:
                while asking:
                    query, asking = simd.lowest_bit(asking), asking & (asking - 1)
                    costs = squared_distances(frames, None, column(block, 0, uint64(query)))
                    least = simd.lowest(costs)
                    face = labels[uint64(simd.lowest_bit(simd.bits(costs == least)))]
                    costs = simd.select(simd.mask_of(1 << query, LEAF), least, best)
                    best, faces = _keep(costs, face, best, faces)
        reach, asking = _reach(best, radii, active), 0
        while depth >= 0 and not asking:
            gaps = simd.load(walk.gaps, (depth,), FANOUT)
            if simd.bits(gaps < reach):
                lane = uint64(simd.lowest_bit(simd.bits(gaps == simd.lowest(gaps))))
                taken, node = simd.mask_of(1 << int64(lane), FANOUT), uint32(walk.path[depth])
                simd.store(walk.gaps, (depth,), simd.select(taken, np.inf, gaps))
                hopeful = _gaps_to_child(tree, node, lane, points) < best
                child, asking = int64(tree.boxes.children[node, lane]), simd.bits(hopeful)
            else:
                depth -= 1
        if depth < 0:
            break
    simd.store(walk.costs, (0,), best)
    simd.store(walk.faces, (0,), faces)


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
            costs=np.empty(LEAF),
            faces=np.empty(LEAF, np.int32),
        )
        _search_leaves(tree, queries, start, stop, walk, matches)

    depth = tree.boxes.used.item(DEEPEST) + 1
    run_ranges(work, queries.used.item(LEAVES), len(matches.rows) * _QUERY_SECONDS)
