"""Other libraries' distances from points to triangles: in float32, with builds, on all cores.

`python -m benchmarks.surface_peers NAME FILE` times one on an npz file, so that a library with no
build for this Python can run in another. It needs only NumPy and that library.
"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.ordering import by_cell
from benchmarks.timing import best_seconds, quickest

CHECKED = 500  # So many distances come back, to compare.
_Search = Callable[[Any], Any]  # Of the points.
_Settings = Iterator[_Search]


def _fcpw(vertices: Any, faces: Any) -> _Settings:
    import fcpw

    vertices, faces = map(np.asfortranarray, (vertices, faces))

    def search(kind: Any, points: Any) -> Any:
        scene, found = fcpw.scene_3D(), fcpw.interaction_3D_list()
        scene.set_object_count(1)
        scene.set_object_vertices(vertices, 0)
        scene.set_object_triangles(faces, 0)
        scene.build(kind, True)
        limits = np.full(len(points), np.inf, np.float32)
        scene.find_closest_points(np.asfortranarray(points), limits, found)
        return [found[at].d for at in range(CHECKED)]  # It has no quick way to give them all.

    for name in ("bvh_surface_area", "bvh_overlap_surface_area", "bvh_longest_axis_center"):
        yield partial(search, getattr(fcpw.aggregate_type, name))


def _open3d(vertices: Any, faces: Any) -> _Settings:
    import open3d

    tensor = open3d.core.Tensor.from_numpy
    mesh = tensor(vertices), tensor(faces.astype(np.uint32))

    def search(points: Any) -> Any:
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(*mesh)
        return scene.compute_distance(tensor(points)).numpy()

    yield search


def _trueform(vertices: Any, faces: Any) -> _Settings:
    import trueform

    yield lambda points: trueform.distance(trueform.Mesh(faces, vertices), trueform.Point(points))


PEERS = {"fcpw": _fcpw, "open3d": _open3d, "trueform": _trueform}


def _in_order(search: _Search, points: Any) -> Any:
    return search(by_cell(points))


def main(name: str, path: str) -> None:
    with np.load(path) as file:
        mesh = file["vertices"].astype("f4"), file["faces"].astype("i4")
        points = file["points"].astype("f4")
    settings = list(PEERS[name](*mesh))
    distances = np.asarray(settings[0](points))[:CHECKED].tolist()
    settings += [partial(_in_order, search) for search in settings]
    best = quickest(partial(search, points) for search in settings)
    print(json.dumps([best_seconds({name: best})[name], distances]))


if __name__ == "__main__":
    main(*sys.argv[1:])
