"""3-d vectors as tuples, for kernels. A coordinate may be a number, or one for each lane."""

from typing import Any

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import uint32
from dynchamfer.compiled.jit import inline
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.search.boxes.tree import LEAF

Vector = tuple[Any, Any, Any]


@inline
def plus(u: Vector, v: Vector) -> Vector:
    return u[0] + v[0], u[1] + v[1], u[2] + v[2]


@inline
def minus(u: Vector, v: Vector) -> Vector:
    return u[0] - v[0], u[1] - v[1], u[2] - v[2]


@inline
def times(u: Vector, factor: Any) -> Vector:
    return u[0] * factor, u[1] * factor, u[2] * factor


@inline
def dot(u: Vector, v: Vector) -> Any:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@inline
def fused_dot(u: Vector, v: Vector) -> Any:
    """For lanes alone."""
    return simd.multiply_add(u[0], v[0], simd.multiply_add(u[1], v[1], u[2] * v[2]))


@inline
def cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@inline
def either(mask: Any, u: Vector, v: Vector) -> Vector:
    return (
        simd.select(mask, u[0], v[0]),
        simd.select(mask, u[1], v[1]),
        simd.select(mask, u[2], v[2]),
    )


@inline
def load(rows: Floats, first: int) -> Vector:
    """Three rows of a leaf."""
    x, y = simd.load(rows, (first,), LEAF), simd.load(rows, (first + 1,), LEAF)
    return x, y, simd.load(rows, (first + 2,), LEAF)


@inline
def column(rows: Floats, first: int, lane: int) -> Vector:
    return rows[first, lane], rows[first + 1, lane], rows[first + 2, lane]


@inline
def spread(like: Floats, u: Vector) -> Vector:
    """One vector in each of a leaf's lanes."""
    return simd.full(like, u[0], LEAF), simd.full(like, u[1], LEAF), simd.full(like, u[2], LEAF)


@inline
def vertex(vertices: Floats, faces: Slots, face: int, corner: int) -> Vector:
    row = uint32(faces[uint32(face), corner])
    return vertices[row, 0], vertices[row, 1], vertices[row, 2]
