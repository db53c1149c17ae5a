"""`Surface`: a mesh of triangles, measured as a surface and not by its vertices."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynchamfer.compiled.threads import run_each
from dynchamfer.core.inputs import (
    MAX_POINTS,
    Floats,
    Ids,
    Points,
    Slots,
    as_array,
    as_cloud,
    as_count,
    as_rows,
    check_coordinates,
)
from dynchamfer.search.boxes.index import BUILD_SECONDS, tree_of
from dynchamfer.search.clouds import Cloud, Kept, Matches, room_for, unbuilt, whole
from dynchamfer.search.triangles import walk
from dynchamfer.search.triangles.tree import Triangles, build_triangles, find_normals

DEFAULT_SAMPLES, MAX_SAMPLES, MAX_SEED = 100_000, 20_000_000, 2**128


def _as_faces(values: ArrayLike, vertices: int) -> Slots:
    faces = as_array(values, "faces")
    if faces.ndim != 2 or faces.shape[1] != 3 or not 0 < len(faces) <= MAX_POINTS:
        raise ValueError(f"faces must be triangles, of shape (faces, 3), not {faces.shape}")
    if faces.dtype.kind not in "iu":
        raise TypeError(f"faces must hold rows of the vertices as integers, not {faces.dtype}")
    if faces.min() < 0 or faces.max() >= vertices:
        row = np.argmax(((faces < 0) | (faces >= vertices)).any(axis=1))
        raise ValueError(f"faces[{row}] is {faces[row]}, and the vertices are 0 to {vertices - 1}")
    return np.array(faces, np.int32, order="C")


def _read_only[Array: NDArray[Any]](array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Surface:
    """A copy of a triangle mesh. `chamfer_distance` and `compare` take it in place of a cloud.

    As a target it gives the exact distance to its triangles. As a source it gives `points`, which
    are drawn by area. Each is made on first use. Many threads may query it, and it pickles.

    Args:
        vertices: Of shape (n, 3).
        faces: Of shape (m, 3): rows of the vertices. A triangle may have no area.
        samples: How many points to draw.
        seed: For those draws.

    Attributes:
        vertices, faces: As given, and read-only.
        area: That of all the triangles.

    >>> surface = Surface([[0, 0, 0], [4, 0, 0], [0, 4, 0]], [[0, 1, 2]])
    >>> surface.nearest([[1, 1, 2], [-3, -4, 0]])
    (array([2., 5.]), array([0, 0]))
    >>> surface.area
    8.0
    """

    def __init__(
        self,
        vertices: ArrayLike,
        faces: ArrayLike,
        *,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
    ) -> None:
        self._vertices = np.array(as_cloud(vertices, "vertices"), np.float64)
        if self._vertices.shape[1] != 3:
            raise ValueError(f"vertices must have shape (n, 3), not {self._vertices.shape}")
        self._faces = _as_faces(faces, len(self._vertices))
        self._samples = as_count(samples, "samples", 1, MAX_SAMPLES)
        self._seed = as_count(seed, "seed", 0, MAX_SEED)
        self._tree: Triangles | None = None

    @property
    def vertices(self) -> Floats:
        return _read_only(self._vertices)

    @property
    def faces(self) -> Slots:
        return _read_only(self._faces)

    @property
    def area(self) -> float:
        return float(self._normals_and_areas[1].sum())

    @property
    def face_normals(self) -> Floats:
        """Unit vectors. That of a triangle with no area is zero."""
        return _read_only(self._normals_and_areas[0])

    @property
    def points(self) -> Points:
        """The samples, each drawn independently and uniformly from the whole area."""
        return _read_only(self.cloud.points)

    @property
    def normals(self) -> Floats:
        """For each sample, that of its face."""
        return self.face_normals[self._drawn[1]]

    def nearest(self, points: ArrayLike) -> tuple[Floats, Ids]:
        """Each point's distance to the surface, and the row of the nearest face.

        Args:
            points: Of shape (n, 3), which gives two arrays of shape (n,), or one of shape (3,).
        """
        queries, single = as_rows(points, 3, "points")
        check_coordinates(queries, "points")
        rows, costs = self.match(whole(queries)) if len(queries) else room_for(whole(queries))
        wanted = 0 if single else slice(None)
        return np.sqrt(costs)[wanted], rows.astype(np.int64)[wanted]

    @property
    def cloud(self) -> Cloud:
        """For the rest of the package: the samples, which keep the tree that is built on them."""
        return self._drawn[0]

    def match(self, queries: Cloud) -> Matches:
        """For the rest of the package: a whole cloud's nearest faces and squared distances."""
        builds: list[Any] = [self._triangles, lambda: tree_of(queries, np.float64)]
        shorter = 0 if self._tree else min(len(self._faces), unbuilt(queries))
        tree, blocks = run_each(lambda build: build(), builds, 2 * shorter * BUILD_SECONDS)
        walk.search(tree, blocks, matches := room_for(queries))
        return matches

    def _triangles(self) -> Triangles:
        self._tree = self._tree or build_triangles(self._vertices, self._faces)
        return self._tree

    @cached_property
    def _normals_and_areas(self) -> tuple[Floats, Floats]:
        normals, areas = np.empty(self._faces.shape), np.empty(len(self._faces))
        find_normals(self._vertices, self._faces, normals, areas)
        return normals, areas

    @cached_property
    def _drawn(self) -> tuple[Cloud, Ids]:
        areas, rng = self._normals_and_areas[1], np.random.default_rng(self._seed)
        if not areas.any():
            raise ValueError("the faces have no area, so no points can be drawn from them")
        drawable = np.flatnonzero(areas)
        counts = rng.multinomial(self._samples, areas[drawable] / areas.sum())
        faces = rng.permutation(drawable.repeat(counts))
        u, v = rng.random((2, self._samples, 1))
        u, v = np.where(u + v > 1, (1 - u, 1 - v), (u, v))  # Folds the square into the triangle.
        a, b, c = (self._vertices.take(rows, axis=0) for rows in self._faces.take(faces, axis=0).T)
        return Kept(*whole(a + (u * (b - a) + v * (c - a)))), faces

    def __getstate__(self) -> tuple[Any, ...]:
        return self._vertices, self._faces, self._samples, self._seed

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Surface.__init__(self, state[0], state[1], samples=state[2], seed=state[3])

    def __repr__(self) -> str:
        return f"<Surface of {len(self._faces):,} triangles, {self._samples:,} samples>"
