"""The distance to each triangle of a leaf, measured in the triangle's own frame.

A frame is orthonormal. Its x axis runs along the longest edge, the base, and its y axis toward the
apex. Nothing is divided by an area, so a sliver, a segment or a point is as exact as any triangle.
"""

from typing import Any

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import inline, subroutine
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.search.boxes.walk import outside
from dynchamfer.search.triangles.vectors import (
    RUN,
    Vector,
    column,
    cross,
    dot,
    either,
    fused_dot,
    load,
    minus,
    spread,
    store,
    times,
    vertex,
)

# Rows of a leaf's frames, three for each of these. A side runs from the apex down to the base: its
# rows are its direction outward, its direction downward, and its length.
_ORIGIN, _X, _Y, _Z, _LEFT_SIDE, _RIGHT_SIDE = range(0, 18, 3)
_BASE, _APEX_X, _APEX_Y, FRAME_ROWS = range(18, 22)
_TINY = 1e-290  # A smaller square has lost digits to underflow.


@subroutine
def gather(vertices: Floats, faces: Slots, labels: Slots, size: int, rows: Floats) -> None:
    """Put a leaf's three corners in the first nine rows. Spare lanes repeat the last triangle."""
    for lane in range(size + -size % RUN):
        face = labels[min(lane, size - 1)]
        for corner in range(3):
            x, y, z = vertex(vertices, faces, face, corner)
            rows[3 * corner, lane], rows[3 * corner + 1, lane], rows[3 * corner + 2, lane] = x, y, z


@inline
def _polar(s: Any, t: Any) -> Vector:
    """The direction of (s, t) and its length. One of no length has the direction (0, 1)."""
    square = s * s + t * t
    length, is_tiny = simd.sqrt(square), square < _TINY
    return simd.select(is_tiny, 0.0, s / length), simd.select(is_tiny, 1.0, t / length), length


@subroutine
def make_frames(rows: Floats, at: int) -> None:
    """Turn what `gather` left in a run of lanes into frames."""
    a, b, c = load(rows, 0, at), load(rows, 3, at), load(rows, 6, at)
    ab, bc, ca = minus(b, a), minus(c, b), minus(a, c)
    square = simd.maximum(dot(ab, ab), simd.maximum(dot(bc, bc), dot(ca, ca)))
    from_a, from_b = dot(ab, ab) == square, dot(bc, bc) == square
    store(rows, _ORIGIN, at, either(from_a, a, either(from_b, b, c)))
    edge = either(from_a, ab, either(from_b, bc, ca))
    to_apex = times(either(from_a, ca, either(from_b, ab, bc)), -1.0)
    zero, one, base = simd.full(rows, 0, RUN), simd.full(rows, 1, RUN), simd.sqrt(square)
    x = either(square < _TINY, (one, zero, zero), times(edge, one / base))
    # Two unit vectors across x, by a reflection that takes x to the nearer pole.
    sign = simd.select(x[2] < 0, -1.0, one)
    bent = (x[0], x[1], x[2] + sign)
    first = minus((one, zero, zero), times(bent, x[0] * sign / bent[2]))
    second = cross(x, first)
    s, t, apex_y = _polar(dot(to_apex, first), dot(to_apex, second))
    y, apex_x = minus(times(first, s), times(second, zero - t)), dot(to_apex, x)
    store(rows, _X, at, x)
    store(rows, _Y, at, y)
    store(rows, _Z, at, cross(x, y))
    store(rows, _LEFT_SIDE, at, _polar(apex_x, apex_y))
    store(rows, _RIGHT_SIDE, at, _polar(base - apex_x, apex_y))
    store(rows, _BASE, at, (base, apex_x, apex_y))


@inline
def _take(frames: Floats, first: int, at: int, is_run: bool) -> Vector:
    return load(frames, first, at) if is_run else spread(frames, column(frames, first, at))


@inline
def squared_distances(frames: Floats, at: int, is_run: bool, point: Vector) -> Any:
    """From a point to the run of triangles from `at`; or from a run of points to the one there."""
    back = minus(
        _take(frames, _ORIGIN, at, is_run), point
    )  # First, so that map coordinates cancel.
    x = fused_dot(back, _take(frames, _X, at, is_run)) * -1
    y = fused_dot(back, _take(frames, _Y, at, is_run)) * -1
    z = fused_dot(back, _take(frames, _Z, at, is_run))
    base, apex_x, apex_y = _take(frames, _BASE, at, is_run)
    # The apex is above the base. So below the base that is nearest, and above it the nearer side.
    sides = _take(frames, _LEFT_SIDE, at, is_run), _take(frames, _RIGHT_SIDE, at, is_run)
    out, down, length = either(x < apex_x, sides[0], sides[1])
    aside, below, is_under = simd.absolute(x - apex_x), apex_y - y, y <= 0
    along = simd.select(is_under, x, simd.multiply_add(aside, out, below * down))
    across = simd.select(is_under, y, simd.maximum(aside * down - below * out, 0))
    gap = outside(along, 0, simd.select(is_under, base, length)), across, z
    return fused_dot(gap, gap)
