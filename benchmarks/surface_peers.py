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

from benchmarks.timing import best_seconds

CHECKED = 500  # So many distances come back, to compare.
_Settings = Iterator[Callable[[], Any]]


def _fcpw(vertices: Any, faces: Any, points: Any) -> _Settings:
    import fcpw

    vertices, faces, points = map(np.asfortranarray, (vertices, faces, points))
    limits = np.full(len(points), np.inf, np.float32)

    def search(kind: Any) -> Any:
        scene, found = fcpw.scene_3D(), fcpw.interaction_3D_list()
        scene.set_object_count(1)
        scene.set_object_vertices(vertices, 0)
        scene.set_object_triangles(faces, 0)
        scene.build(kind, True)
        scene.find_closest_points(points, limits, found)
        return [found[at].d for at in range(CHECKED)]  # It has no quick way to give them all.

    for name in ("bvh_surface_area", "bvh_overlap_surface_area", "bvh_longest_axis_center"):
        yield partial(search, getattr(fcpw.aggregate_type, name))


def _open3d(vertices: Any, faces: Any, points: Any) -> _Settings:
    import open3d

    tensors = [
        open3d.core.Tensor.from_numpy(each) for each in (vertices, faces.astype(np.uint32), points)
    ]

    def search() -> Any:
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(*tensors[:2])
        return scene.compute_distance(tensors[2]).numpy()

    yield search


def _trueform(vertices: Any, faces: Any, points: Any) -> _Settings:
    import trueform

    yield lambda: trueform.distance(trueform.Mesh(faces, vertices), trueform.Point(points))


PEERS = {"fcpw": _fcpw, "open3d": _open3d, "trueform": _trueform}

if __name__ == "__main__":
    with np.load(sys.argv[2]) as file:
        arrays = (
            file["vertices"].astype("f4"),
            file["faces"].astype("i4"),
            file["points"].astype("f4"),
        )
    calls = {str(at): call for at, call in enumerate(PEERS[sys.argv[1]](*arrays))}
    distances = np.asarray(calls["0"]())[:CHECKED].tolist()
    print(json.dumps([min(best_seconds(calls).values()), distances]))
