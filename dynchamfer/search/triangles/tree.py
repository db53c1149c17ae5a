"""A tree of boxes over triangles, built on their centres and then fitted to their corners.

Seen from afar, many small tilted boxes are about as near as the nearest. So each child also has a
cylinder along its mean normal, which is thin where the surface is smooth. It has a *witness* too:
a corner near its middle, whose distance is an upper bound.
"""

import math
from typing import NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import allocating_kernel, inline, kernel
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.search.boxes.tree import (
    FANOUT,
    LEAF,
    LEAVES,
    NO_CHILD,
    NODES,
    PLACE,
    SIZE,
    STUB,
    Boxes,
    build_tree,
    fit_node,
)
from dynchamfer.search.clouds import whole
from dynchamfer.search.triangles import frames
from dynchamfer.search.triangles.vectors import (
    RUN,
    Vector,
    column,
    cross,
    dot,
    greater,
    lesser,
    load,
    lowest_so_far,
    minus,
    plus,
    spread,
    times,
    vertex,
)

# Rows of a node's cylinders. The axis goes through the centre of the child's box.
AXIS, BOTTOM, TOP, RADIUS, WITNESS, _ROWS = 0, 3, 4, 5, 6, 9
_CENTRE_SECONDS, _FIT_SECONDS = 3e-9, 10e-9


class Triangles(NamedTuple):
    boxes: Boxes  # Its labels are rows of the faces.
    cylinders: Floats  # [node, row, lane]
    witnesses: Slots  # [node, lane]: the face that has the witness.
    vertices: Floats
    faces: Slots


@kernel
def _find_centres(vertices: Floats, faces: Slots, centres: Floats) -> None:
    """Times three, which groups them just as well."""
    for face in range(len(faces)):
        a, b = vertex(vertices, faces, face, 0), vertex(vertices, faces, face, 1)
        c = vertex(vertices, faces, face, 2)
        for axis in range(3):
            centres[face, axis] = a[axis] + b[axis] + c[axis]


@inline
def _unit(vector: Vector) -> Vector:
    size = max(abs(vector[0]), abs(vector[1]), abs(vector[2]))
    if size < 1e-300:
        return 0.0, 0.0, 1.0
    scaled = times(vector, 1 / size)
    return times(scaled, 1 / math.sqrt(dot(scaled, scaled)))


@kernel
def find_normals(vertices: Floats, faces: Slots, normals: Floats, areas: Floats) -> None:
    for face in range(len(faces)):
        a, b = vertex(vertices, faces, face, 0), vertex(vertices, faces, face, 1)
        doubled = cross(minus(b, a), minus(vertex(vertices, faces, face, 2), a))
        normal = _unit(doubled)
        areas[face] = max(dot(doubled, normal), 0.0) / 2
        for axis in range(3):
            normals[face, axis] = normal[axis] if areas[face] else 0.0


@inline
def _centre(bounds: Floats, lane: int) -> Vector:
    return times(plus(column(bounds, 0, lane), column(bounds, 3, lane)), 0.5)


@inline
def _describe(tree: Triangles, place: int, axis: Vector, extent: Vector, face: int) -> None:
    """Write a child's cylinder, and the face whose first corner is its witness."""
    cylinders, lane = tree.cylinders[place // FANOUT], place % FANOUT
    tree.witnesses[place // FANOUT, lane] = face
    witness = vertex(tree.vertices, tree.faces, face, 0)
    for row in range(3):
        cylinders[AXIS + row, lane], cylinders[BOTTOM + row, lane] = axis[row], extent[row]
        cylinders[WITNESS + row, lane] = witness[row]


@inline
def _fit_box(rows: Floats, size: int, bounds: Floats, lane: int) -> None:
    low = high = load(rows, 0, 0)
    for at in range(0, size, RUN):
        for first in range(0, 9, 3):
            corners = load(rows, first, at)
            low, high = lesser(low, corners), greater(high, corners)
    for row in range(3):
        bounds[row, lane], bounds[3 + row, lane] = simd.lowest(low[row]), simd.highest(high[row])


@inline
def _mean_normal(rows: Floats, size: int, sides: Vector) -> Vector:
    """Faces may be wound either way, so normals are first turned along the box's shortest side."""
    total = spread(rows, (0.0, 0.0, 0.0))
    for at in range(0, size, RUN):
        a = load(rows, 0, at)
        x, y, z = cross(minus(load(rows, 3, at), a), minus(load(rows, 6, at), a))
        lead = x if sides[0] == min(sides) else y if sides[1] == min(sides) else z
        total = plus(total, times((x, y, z), simd.select(lead < 0, -1.0, simd.full(rows, 1, RUN))))
    return _unit((simd.total(total[0]), simd.total(total[1]), simd.total(total[2])))


@inline
def _extent(rows: Floats, size: int, centre: Vector, axis: Vector) -> Vector:
    """The bottom, top and radius of a cylinder."""
    bottom, top, square = spread(rows, (np.inf, -np.inf, 0.0))
    for at in range(0, size, RUN):
        for first in range(0, 9, 3):
            offset = minus(load(rows, first, at), centre)
            height, turned = dot(offset, axis), cross(offset, axis)
            bottom, top = simd.minimum(bottom, height), simd.maximum(top, height)
            square = simd.maximum(square, dot(turned, turned))
    return simd.lowest(bottom), simd.highest(top), math.sqrt(simd.highest(square))


@allocating_kernel
def _fit_leaves(tree: Triangles, start: int, stop: int) -> None:
    rows, boxes = np.empty((9, LEAF)), tree.boxes
    for leaf in range(start, stop):
        place, size = boxes.leaf_info[leaf, PLACE], int64(boxes.leaf_info[leaf, SIZE])
        bounds, lane = boxes.bounds[place // FANOUT], place % FANOUT
        frames.gather(tree.vertices, tree.faces, boxes.labels[leaf], size, rows)
        _fit_box(rows, size, bounds, lane)
        axis = _mean_normal(rows, size, minus(column(bounds, 3, lane), column(bounds, 0, lane)))
        centre, least, middle = _centre(bounds, lane), np.inf, 0
        for at in range(0, size, RUN):
            offsets = minus(load(rows, 0, at), centre)
            least, middle = lowest_so_far(dot(offsets, offsets), at, least, middle)
        face = int64(boxes.labels[leaf, middle])
        _describe(tree, place, axis, _extent(rows, size, centre, axis), face)


@kernel
def _fit_nodes(tree: Triangles) -> None:
    """Children come after their parents. A node's cylinder holds those of its children."""
    boxes = tree.boxes
    for node in range(boxes.used[NODES] - 1, STUB, -1):
        fit_node(boxes, node)
        place, own, count = boxes.node_info[node, PLACE], tree.cylinders[node], 0
        total = 0.0, 0.0, 0.0
        while count < FANOUT and boxes.children[node, count] != NO_CHILD:
            weight = math.copysign(own[RADIUS, count], dot(total, column(own, AXIS, count)))
            total, count = plus(total, times(column(own, AXIS, count), weight)), count + 1
        axis, centre = _unit(total), _centre(boxes.bounds[place // FANOUT], place % FANOUT)
        bottom, top, radius, middle = np.inf, -np.inf, 0.0, (np.inf, 0)
        for lane in range(count):
            off_centre = minus(column(own, WITNESS, lane), centre)
            if dot(off_centre, off_centre) < middle[0]:
                middle = dot(off_centre, off_centre), int64(tree.witnesses[node, lane])
            tilt = cross(column(own, AXIS, lane), axis)
            rim = own[RADIUS, lane] * math.sqrt(dot(tilt, tilt))
            offset = minus(_centre(boxes.bounds[node], lane), centre)
            for end in (own[BOTTOM, lane], own[TOP, lane]):
                cap = plus(offset, times(column(own, AXIS, lane), end))
                height, turned = dot(cap, axis), cross(cap, axis)
                bottom, top = min(bottom, height - rim), max(top, height + rim)
                radius = max(radius, math.sqrt(dot(turned, turned)) + own[RADIUS, lane])
        _describe(tree, place, axis, (bottom, top, radius), middle[1])


def build_triangles(vertices: Floats, faces: Slots) -> Triangles:
    centres = np.empty((len(faces), 3))

    def find_centres(start: int, stop: int) -> None:
        _find_centres(vertices, faces[start:stop], centres[start:stop])

    run_ranges(find_centres, len(faces), len(faces) * _CENTRE_SECONDS)
    boxes = build_tree(*whole(centres), np.float64)
    cylinders = simd.aligned_empty((boxes.used.item(NODES), _ROWS, FANOUT), np.float64)
    cylinders.fill(0)
    tree = Triangles(
        boxes, cylinders, np.zeros((len(cylinders), FANOUT), np.int32), vertices, faces
    )
    run_ranges(
        lambda start, stop: _fit_leaves(tree, start, stop),
        boxes.used.item(LEAVES),
        len(faces) * _FIT_SECONDS,
    )
    _fit_nodes(tree)
    return tree
