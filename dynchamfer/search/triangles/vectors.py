"""3-d vectors as tuples, for kernels. A coordinate may be a number, or one for each lane."""

from typing import Any

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import uint32
from dynchamfer.compiled.jit import inline
from dynchamfer.core.inputs import Floats, Slots

Vector = tuple[Any, Any, Any]
# Lanes are taken so many at a time. A whole leaf's, in float64, would spill out of the registers.
RUN = 8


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
def lesser(u: Vector, v: Vector) -> Vector:
    return simd.minimum(u[0], v[0]), simd.minimum(u[1], v[1]), simd.minimum(u[2], v[2])


@inline
def greater(u: Vector, v: Vector) -> Vector:
    return simd.maximum(u[0], v[0]), simd.maximum(u[1], v[1]), simd.maximum(u[2], v[2])


@inline
def load(rows: Floats, first: int, at: int) -> Vector:
    """Three rows, in the run of lanes from `at`."""
    x, y = simd.load(rows, (first, at), RUN), simd.load(rows, (first + 1, at), RUN)
    return x, y, simd.load(rows, (first + 2, at), RUN)


@inline
def store(rows: Floats, first: int, at: int, vector: Vector) -> None:
    simd.store(rows, (first, at), vector[0])
    simd.store(rows, (first + 1, at), vector[1])
    simd.store(rows, (first + 2, at), vector[2])


@inline
def column(rows: Floats, first: int, lane: int) -> Vector:
    return rows[first, lane], rows[first + 1, lane], rows[first + 2, lane]


@inline
def spread(like: Floats, u: Vector) -> Vector:
    """One vector in each lane of a run."""
    return simd.full(like, u[0], RUN), simd.full(like, u[1], RUN), simd.full(like, u[2], RUN)


@inline
def lowest_so_far(values: Any, at: int, least: float, lane: int) -> tuple[float, int]:
    """The lowest value and its lane, once the run from `at` is seen too. Of equals, the first."""
    own = simd.lowest(values)
    return min(own, least), at + simd.lowest_bit(simd.bits(values == own)) if own < least else lane


@inline
def vertex(vertices: Floats, faces: Slots, face: int, corner: int) -> Vector:
    row = uint32(faces[uint32(face), corner])
    return vertices[row, 0], vertices[row, 1], vertices[row, 2]
