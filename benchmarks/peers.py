"""Other libraries' nearest distances from A to B: with index builds, all cores, best settings."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import faiss
import numpy as np
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from benchmarks.ordering import by_cell
from dynchamfer.compiled.threads import thread_count
from dynchamfer.core.inputs import Points

Peer = Callable[[Points, Points], Any]


def _pykdtree(a: Points, b: Points, leafsize: int) -> Any:
    return KDTree(b, leafsize=leafsize).query(a)[0]


def _scipy(a: Points, b: Points, tidy: bool, p: int = 2) -> Any:
    return cKDTree(b, balanced_tree=False, compact_nodes=tidy).query(a, p=p, workers=-1)[0]


def _cdist(a: Points, b: Points, metric: str) -> Any:
    return cdist(a, b, metric).min(axis=1)


def _pcu(a: Points, b: Points) -> Any:
    from point_cloud_utils import k_nearest_neighbors

    return k_nearest_neighbors(a, b, 1, num_threads=-1)[0]


def _open3d(a: Points, b: Points) -> Any:
    from open3d import core

    search = core.nns.NearestNeighborSearch(core.Tensor.from_numpy(b))
    search.knn_index()
    return np.sqrt(search.knn_search(core.Tensor.from_numpy(a), 1)[1].numpy()[:, 0])


def _napf(a: Points, b: Points, leafsize: int, l1: bool = False) -> Any:
    from napf import KDT

    tree = KDT(b, metric=1 if l1 else 2, leaf_size=leafsize, nthread=thread_count())
    costs = tree.query(a, nthread=thread_count())[0].ravel()
    return costs if l1 else np.sqrt(costs)


def _in_order(peer: Peer, targets_too: bool, a: Points, b: Points) -> Any:
    """Near queries walk the same nodes, which stay in the cache. Answers come in that order."""
    return peer(by_cell(a), by_cell(b) if targets_too else b)


def _with_sorting(*settings: Peer) -> list[Peer]:
    return [
        *settings,
        *(partial(_in_order, peer, both) for peer in settings for both in (False, True)),
    ]


def _faiss(a: Points, b: Points) -> Any:
    return np.sqrt(faiss.knn(a, b, 1)[0][:, 0])


def _faiss_l1(a: Points, b: Points) -> Any:
    return faiss.knn(a, b, 1, faiss.METRIC_L1)[0][:, 0]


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


def _loads(module: str) -> bool:
    try:
        import_module(module)
    except ImportError:  # Also when it lacks the system's graphics libraries.
        return False
    return True


# A library's time is that of its best setting.
TREES: dict[str, list[Peer]] = {
    "pykdtree": _with_sorting(*(partial(_pykdtree, leafsize=size) for size in (16, 32, 64))),
    "SciPy": _with_sorting(*(partial(_scipy, tidy=tidy) for tidy in (False, True))),
    **({"point-cloud-utils": _with_sorting(_pcu)} if _loads("point_cloud_utils") else {}),
    **({"Open3D": _with_sorting(_open3d)} if _loads("open3d") else {}),
    **({"napf": _with_sorting(partial(_napf, leafsize=24))} if _loads("napf") else {}),
}
_L1_TREES = {
    "SciPy": _with_sorting(partial(_scipy, tidy=True, p=1)),
    **({"napf": _with_sorting(partial(_napf, leafsize=24, l1=True))} if "napf" in TREES else {}),
}
PRODUCTS: dict[str, list[Peer]] = {
    "FAISS flat": [_faiss],
    "NumPy": [partial(_numpy, block_values=size) for size in (1 << 20, 1 << 23)],
}
_MOST_CDIST_PAIRS, _MOST_PRODUCT_PAIRS, _MOST_TREE_DIMS = 1e6, 5e9, 32


def suited_to(size_a: int, size_b: int, dim: int, metric: str) -> dict[str, list[Peer]]:
    """The peers that take such an input and could be the fastest. None gives squares."""
    l1, pairs = metric == "cityblock", size_a * size_b
    chosen: dict[str, list[Peer]] = {}
    if dim <= _MOST_TREE_DIMS:
        chosen |= TREES
        if dim != 3 or min(size_a, size_b) <= 10:  # It crashes on so few points.
            chosen.pop("point-cloud-utils", None)
        chosen = _L1_TREES.copy() if l1 else chosen
    if pairs <= _MOST_PRODUCT_PAIRS and (dim > 3 or pairs <= _MOST_CDIST_PAIRS):
        chosen |= {"FAISS flat": [_faiss_l1]} if l1 else PRODUCTS
    if pairs <= _MOST_CDIST_PAIRS:
        chosen["SciPy `cdist`"] = [partial(_cdist, metric="cityblock" if l1 else "euclidean")]
    return chosen
