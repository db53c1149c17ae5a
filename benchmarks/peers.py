"""Other libraries' nearest distances from A to B: with index builds, all cores, best settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import faiss
import numpy as np
import point_cloud_utils as pcu
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

from dynchamfer.inputs import Points

Peer = Callable[[Points, Points], Any]


def _pykdtree(a: Points, b: Points, leafsize: int) -> Any:
    return KDTree(b, leafsize=leafsize).query(a)[0]


def _scipy(a: Points, b: Points, tidy: bool) -> Any:
    return cKDTree(b, balanced_tree=False, compact_nodes=tidy).query(a, workers=-1)[0]


def _pcu(a: Points, b: Points) -> Any:
    return pcu.k_nearest_neighbors(a, b, 1, num_threads=-1)[0]


def _open3d(a: Points, b: Points) -> Any:
    from open3d import core

    search = core.nns.NearestNeighborSearch(core.Tensor.from_numpy(b))
    search.knn_index()
    return np.sqrt(search.knn_search(core.Tensor.from_numpy(a), 1)[1].numpy()[:, 0])


def _faiss(a: Points, b: Points) -> Any:
    return np.sqrt(faiss.knn(a, b, 1)[0][:, 0])


def _numpy(a: Points, b: Points, block_values: int) -> Any:
    halves, squares = 0.5 * np.einsum("ij,ij->i", b, b), np.einsum("ij,ij->i", a, a)
    block = max(block_values // len(b), 64)
    scores = np.empty((min(block, len(a)), len(b)), a.dtype)
    for start in range(0, len(a), block):
        part = a[start : start + block]
        products = np.matmul(part, b.T, out=scores[: len(part)])
        products -= halves
        squares[start : start + block] -= 2 * products.max(axis=1)
    return np.sqrt(np.maximum(squares, 0))


def _has_open3d() -> bool:
    try:
        import open3d  # noqa: F401
    except ImportError:  # Also when it lacks the system's graphics libraries.
        return False
    return True


# A library's time is that of its best setting.
TREES: dict[str, list[Peer]] = {
    "pykdtree": [partial(_pykdtree, leafsize=size) for size in (16, 32, 64)],
    "SciPy": [partial(_scipy, tidy=tidy) for tidy in (False, True)],
    "point-cloud-utils": [_pcu],
    **({"Open3D": [_open3d]} if _has_open3d() else {}),
}
PRODUCTS: dict[str, list[Peer]] = {
    "FAISS flat": [_faiss],
    "NumPy": [partial(_numpy, block_values=size) for size in (1 << 20, 1 << 23)],
}
