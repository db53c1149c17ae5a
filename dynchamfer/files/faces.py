"""Cuts polygons and strips into triangles."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.files.options import Polygons


def of_triangles(triangles: NDArray[Any]) -> Polygons:
    return Polygons(np.full(triangles.size // 3, 3), triangles.ravel())


def of_words(rows: list[list[str]]) -> Polygons:
    try:
        corners = np.array([corner for row in rows for corner in row], np.float64)
    except ValueError:
        raise ValueError("a face has something other than the numbers of vertices") from None
    return Polygons(np.array(list(map(len, rows)), np.int64), corners)


def of_counted_words(rows: Iterable[list[str]]) -> Polygons:
    """Each row is a count, so many corners, and perhaps more, such as a colour."""
    lists = []
    for count, *rest in rows:
        if not (count.isdecimal() and int(count) <= len(rest)):
            raise ValueError(f"a face claims {count[:20]} corners, and lists {len(rest)}")
        lists.append(rest[: int(count)])
    return of_words(lists)


def of_strips(strips: Polygons) -> Polygons:
    """In a strip each corner makes a triangle with the two before it. -1 starts another strip."""
    corners = np.insert(strips.corners.astype(np.float64), np.cumsum(strips.sizes), -1)
    positions = np.arange(len(corners))
    place = positions - np.maximum.accumulate(np.where(corners == -1, positions, -1)) - 1
    ends = np.flatnonzero(place >= 2)
    odd = place[ends] % 2  # Every other triangle is wound the other way.
    a, b, c = corners[ends - 2 + odd], corners[ends - 1 - odd], corners[ends]
    return of_triangles(np.stack([a, b, c], axis=1)[(a != b) & (b != c) & (a != c)])


def _clip_ears(outline: Floats, normal: Floats) -> Ids:
    from mapbox_earcut import triangulate_float64

    flat = np.ascontiguousarray(np.delete(outline, abs(normal).argmax(), axis=1))
    ears = triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    a, b, c = outline[ears.T]
    return (ears if np.cross(b - a, c - a).sum(axis=0) @ normal > 0 else ears[:, ::-1]).astype(
        np.int64
    )


def _cut(vertices: NDArray[Any], polygons: Ids) -> list[Ids]:
    """For polygons of one size. A fan covers one if none of its triangles is turned over."""
    outlines = vertices[polygons].astype(np.float64)
    outlines -= outlines[:, :1].copy()
    areas = np.cross(outlines[:, 1:-1], outlines[:, 2:])
    normals = areas.sum(axis=1)
    concave = (np.einsum("pti,pi->pt", areas, normals) < 0).any(axis=1)
    fan = [(0, at, at + 1) for at in range(1, polygons.shape[1] - 1)]
    ears = (polygons[at][_clip_ears(outlines[at], normals[at])] for at in np.flatnonzero(concave))
    return [polygons[~concave][:, fan].reshape(-1, 3), *ears]


def triangulate(vertices: NDArray[Any], polygons: Polygons) -> Ids:
    sizes, corners = polygons.sizes, polygons.corners.astype(np.int64)
    if ((corners < 0) | (corners >= len(vertices)) | (corners != polygons.corners)).any():
        raise ValueError(f"a face names a vertex that is not among its {len(vertices):,}")
    if not np.isfinite(vertices).all(axis=1)[corners].all():
        raise ValueError("a face has a vertex that is not finite")
    starts, parts = np.cumsum(sizes) - sizes, [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes >= 3]):
        alike = corners[starts[sizes == size, None] + np.arange(size)]
        parts += [alike] if size == 3 else _cut(vertices, alike)
    return np.concatenate(parts)
