"""Both trackers, and each oracle."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np

import dynchamfer as dc
from benchmarks import peers
from benchmarks.harness import Race
from benchmarks.timing import best_seconds
from datasets import generated
from dynchamfer.core.inputs import Points

_SAMPLES = 200
_FAISS_INDEXES = {"faiss-flat": "Flat", "faiss-ivf": "IVF{lists},Flat", "faiss-hnsw": "HNSW16"}


def _pair(size_a: int, size_b: int, dim: int, rng: np.random.Generator) -> tuple[Points, Points]:
    points = generated.clusters(size_a + size_b, dim, rng)
    return points[:size_a], points[size_a:]


def _sizes(a: Points, b: Points) -> str:
    return f"{len(a):,} to {len(b):,}, {a.shape[1]}-d"


def _fill(tracker: Any, a: Points, b: Points) -> Any:
    tracker.insert_a(a)
    tracker.insert_b(b)
    tracker.flush()
    return tracker


def _estimate(a: Points, b: Points, metric: str, rng: np.random.Generator) -> Race:
    halves = 0.5 * np.einsum("ij,ij->i", b, b)

    def bare() -> Any:
        sample = a[rng.integers(len(a), size=_SAMPLES)]
        if metric == "cityblock":
            return faiss.knn(sample, b, 1, faiss.METRIC_L1)[0].mean()
        scores = sample @ b.T
        scores -= halves
        squares = np.einsum("ij,ij->i", sample, sample) - 2 * scores.max(axis=1)
        return np.sqrt(np.maximum(squares, 0)).mean()

    tracker = _fill(dc.DynamicChamfer(a.shape[1], metric=metric, seed=0), a, b)
    baseline = "A uniform sample in " + ("FAISS" if metric == "cityblock" else "NumPy")
    return Race(f"`estimate`, {metric}, {_sizes(a, b)}", tracker.estimate, baseline, bare)


def _oracle(a: Points, b: Points, oracle: str) -> Race:
    def bare() -> None:
        name = _FAISS_INDEXES[oracle].format(lists=min(int(len(b) ** 0.5), len(b) // 40))
        index = faiss.index_factory(b.shape[1], name)
        index.train(b)
        index.add(b)
        index.search(a[:_SAMPLES], 1)

    def ours() -> None:
        _fill(dc.DynamicChamfer(a.shape[1], oracle=oracle, seed=0), a, b).estimate(_SAMPLES)

    task = f"Build and estimate, {oracle}, {_sizes(a, b)}"
    return Race(task, ours, "That FAISS index alone, at its defaults", bare)


def _exact_step(a: Points, b: Points, metric: str) -> Race:
    tracker = _fill(dc.ExactChamfer(a.shape[1], metric=metric), a, b)
    ids, rng = tracker.ids_b, np.random.default_rng(0)
    count = max(len(b) // 100, 1)

    def step() -> None:
        start = rng.integers(len(b) - count)
        tracker.move(ids[start : start + count], b[start : start + count] + rng.normal(0, 0.01))
        tracker.value()

    rivals = {
        name: partial(settings[0], a, b)
        for name, settings in peers.suited_to(len(a), len(b), a.shape[1], metric).items()
    }
    seconds = best_seconds(rivals, 0.03)
    fastest = min(seconds, key=seconds.__getitem__)
    task = f"`ExactChamfer`, move 1% of B and read, {metric}, {_sizes(a, b)}"
    return Race(task, step, f"Recomputing with {fastest}", rivals[fastest])


def races(rng: np.random.Generator) -> Iterator[Race]:
    for sizes in (
        (5_000, 100, 64),
        (200_000, 20_000, 64),
        (20_000, 300, 768),
        (3_000, 3_000, 4_096),
    ):
        yield _estimate(*_pair(*sizes, rng), "euclidean", rng)
    yield _estimate(*_pair(20_000, 2_000, 768, rng), "cityblock", rng)
    for size in (600, 30_000):
        a, b = _pair(size, size, 64, rng)
        yield from (_oracle(a, b, oracle) for oracle in _FAISS_INDEXES)
    for size, dim in ((100, 3), (200_000, 2), (20_000, 6), (10_000, 16), (100, 768), (3_000, 768)):
        a, b = _pair(size, size, dim, rng)
        yield _exact_step(a, b, "cityblock" if dim == 16 else "euclidean")
