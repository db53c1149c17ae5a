"""Many clouds: `pairwise`, `generative_scores`, and late interaction."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from time import perf_counter
from typing import Any

import h5py
import numpy as np
from pykdtree.kdtree import KDTree
from threadpoolctl import threadpool_limits

import dynchamfer as dc
from benchmarks.harness import available_shapes
from benchmarks.timing import Row, best_seconds, print_table
from datasets import shapenet
from datasets.shapes import Shapes
from datasets.sources import Folders
from dynchamfer.compiled.threads import thread_count
from dynchamfer.core.inputs import Floats, Points

_SIDE, _PEER_SIDE, _CHAIR = 400, 12, 4
_OPTIONS: dict[str, Any] = {"convention": "pytorch3d"}


def _reused_trees(trees: list[KDTree], shapes: Shapes, pool: ThreadPoolExecutor | None) -> Floats:
    """Each tree takes all the queries at once, with OpenMP or on a thread of its own."""

    def column(tree: KDTree) -> Floats:
        return tree.query(shapes.reshape(-1, 3), sqr_dists=True)[0].reshape(len(shapes), -1).mean(1)

    with threadpool_limits(1 if pool else None):
        directed = np.array(list((pool.map if pool else map)(column, trees)))
    return directed + directed.T


def _peer_pair_seconds(shapes: Shapes) -> float:
    """The trees are built beforehand, and that is not counted."""
    few, calls = shapes[:_PEER_SIDE], {}
    with ThreadPoolExecutor(thread_count()) as pool:
        for leaf in (16, 32, 64):
            trees = [KDTree(shape, leafsize=leaf) for shape in few]
            for threads in (None, pool):
                calls[f"{leaf} {threads}"] = partial(_reused_trees, trees, few, threads)
        np.testing.assert_allclose(calls["16 None"](), dc.pairwise(few, **_OPTIONS), rtol=1e-4)
        return min(best_seconds(calls).values()) / (_PEER_SIDE * (_PEER_SIDE - 1) / 2)


def _scores_of(matrix: Floats, made: int) -> tuple[float, float, float]:
    np.fill_diagonal(matrix, np.inf)
    own = (matrix.argmin(axis=1) < made) == (np.arange(len(matrix)) < made)
    covered = len(set(matrix[:made, made:].argmin(axis=1)))
    return matrix[made:, :made].min(axis=1).mean(), covered / (len(matrix) - made), own.mean()


def shapes_row(label: str, shapes: Shapes) -> Row:
    made = len(shapes) // 2
    scores = partial(dc.generative_scores, shapes[:made], shapes[made:])
    batch = partial(dc.chamfer_distance, shapes[:made], shapes[made:], **_OPTIONS)
    found, _, peer = scores(), batch(), _peer_pair_seconds(shapes)
    started = perf_counter()
    matrix = dc.pairwise(shapes, **_OPTIONS)
    full = perf_counter() - started
    np.testing.assert_equal(astuple(found), _scores_of(matrix, made))
    seconds, pair = (
        best_seconds({"scores": scores, "batch": batch}),
        full / (len(shapes) * (len(shapes) - 1) / 2),
    )
    return {
        "Shapes": label,
        "`pairwise`, µs a pair": 1e6 * pair,
        "`chamfer_distance` on a batch / that": seconds["batch"] / made / pair,
        "pykdtree's reused trees / that": peer / pair,
        "`generative_scores`, s": seconds["scores"],
        "`pairwise` / that": full / seconds["scores"],
    }


def _shape_rows(folders: Folders) -> Iterator[Row]:
    for splits in available_shapes("shapenetpart", folders):
        rng, shapes = np.random.default_rng(0), np.concatenate(splits[1:])
        if pack := shapenet.find_test_pack(folders):
            labels = []
            for split in ("train", "val", "test"):
                for path in sorted(pack.parent.glob(f"*{split}*.h5")):
                    with h5py.File(path) as file:
                        labels.append(file["label"][:].ravel())
            chairs = shapes[np.concatenate(labels) == _CHAIR]
            yield shapes_row(f"{splits.label}, chairs", rng.permutation(chairs)[: 2 * _SIDE])
        yield shapes_row(f"{splits.label}, mixed", rng.permutation(shapes)[: 2 * _SIDE])


def late_interaction(label: str, query: Points, documents: list[Points]) -> Row:
    """NumPy has the unit vectors in float32, in either layout, and room for its product."""
    tokens, starts = np.concatenate(documents), np.cumsum([0, *map(len, documents[:-1])])
    tokens, unit = (each / np.linalg.norm(each, axis=1)[:, None] for each in (tokens, query))
    by_axis, room = tokens.T.copy(), np.empty(len(tokens) * len(query), np.float32)
    wide, tall = room.reshape(len(query), -1), room.reshape(-1, len(query))
    index = dc.Index(documents, metric="cosine")
    calls: dict[str, Any] = {
        "ours": lambda: len(query) - dc.chamfer_distance(query, index),
        "wide": lambda: np.maximum.reduceat(np.matmul(unit, tokens.T, wide), starts, 1).sum(0),
        "by axis": lambda: np.maximum.reduceat(np.matmul(unit, by_axis, wide), starts, 1).sum(0),
        "tall": lambda: np.maximum.reduceat(np.matmul(tokens, unit.T, tall), starts).sum(1),
    }
    ours, theirs = calls["ours"](), calls["wide"]()
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    seconds = best_seconds(calls, 1.0)
    own = seconds.pop("ours")
    return {
        "Vectors": label,
        "Ours, ms": 1e3 * own,
        "NumPy, ms": 1e3 * min(seconds.values()),
        "Ratio": min(seconds.values()) / own,
        "Ranks that differ": int((ours.argsort(stable=True) != theirs.argsort(stable=True)).sum()),
    }


def generated_tokens() -> tuple[str, Points, list[Points]]:
    rng = np.random.default_rng(0)
    sizes = [32, *rng.integers(30, 301, 1000)]
    query, *documents = (rng.standard_normal((size, 128), np.float32) for size in sizes)
    return "Gaussian, 128-d", query, documents


def run(folders: Folders) -> None:
    print_table(
        "Late interaction: 32 vectors, 1,000 documents", [late_interaction(*generated_tokens())]
    )
    print_table(f"{_SIDE} against {_SIDE} shapes", _shape_rows(folders))
