"""Approximate oracles on FAISS, with deletion, from one point upward and under drift."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dynchamfer.core.centre import robust_centre
from dynchamfer.core.definitions import B
from dynchamfer.core.inputs import Points, Slots, as_count
from dynchamfer.oracles.faiss_parts import MISS, Flat, Graph, InvertedFile, Part, Vectors
from dynchamfer.oracles.protocol import StoredOracle
from dynchamfer.search.clouds import Cloud
from dynchamfer.search.nearest import find_nearest
from dynchamfer.tracking.store import grown

# Fewer points than this are searched faster by brute force than through any index.
_SMALLEST_INDEX = 512
_CANDIDATES = 4
_LARGEST_VALUE = 1e15  # Squares stay inside float32.
_CONVERT_ROWS = 8192

_MakeIndex = Callable[[Vectors, bool], Part]  # From the points, and whether the cost is l1.


class FaissOracle(StoredOracle):
    """FAISS nominates a few neighbours, and the coordinates decide among them.

    New points wait in a flat buffer, and join the index in batches. All is built anew once as many
    points have changed as there are, which retrains centroids and clears removed points.
    """

    exact = False

    def __init__(self, dim: int, metric: str, make_index: _MakeIndex | None) -> None:
        super().__init__(dim, metric)
        self._make_index = make_index
        self._clear_index()

    def _clear_index(self) -> None:
        self._index: Part | None = None
        self._built_size = self._changes = 0
        self._in_index = np.empty(0, bool)

    def _update(self, removed: Slots, added: Slots) -> None:
        size = self._store.size(B)
        self._in_index = grown(self._in_index, len(self._store.points), fill=False)
        self._changes += len(removed) + len(added)
        if self._changes > min(self._built_size, size):
            self._rebuild()
            return
        if len(removed):
            indexed = self._in_index[removed]
            if self._index is not None and indexed.any():
                self._index.remove(removed[indexed])
            if not indexed.all():
                self._buffer.remove(removed[~indexed])
        if len(added):
            self._buffer.add(added, self._vectors(self._store.points, added))
            self._in_index[added] = False
        if self._index is not None and len(self._buffer) >= max(_SMALLEST_INDEX, size // 1024):
            slots, vectors = self._buffer.take_all()
            self._index.add(slots, vectors)
            self._in_index[slots] = True

    def _rebuild(self) -> None:
        points, slots = self._store.points, self._store.slots(B)
        self._built_size, self._changes = len(slots), 0
        self._buffer = Flat(self.dim, self._metric.l1)
        self._index = None
        if not len(slots):
            return
        # FAISS works in float32, which holds map coordinates only relative to their centre.
        self._centre, spread = robust_centre(points, slots)
        self._scale = 1 / spread if spread > 1e-100 else 1.0
        vectors = self._vectors(points, slots)
        if self._make_index is not None and len(slots) >= _SMALLEST_INDEX:
            self._index = self._make_index(vectors, self._metric.l1)
        (self._buffer if self._index is None else self._index).add(slots, vectors)
        self._in_index[slots] = self._index is not None

    def _vectors(self, points: Points, rows: Slots) -> Vectors:
        vectors = np.empty((len(rows), self.dim), np.float32)
        for start in range(0, len(rows), _CONVERT_ROWS):
            scaled = (points[rows[start : start + _CONVERT_ROWS]] - self._centre) * self._scale
            vectors[start : start + _CONVERT_ROWS] = scaled.clip(-_LARGEST_VALUE, _LARGEST_VALUE)
        return vectors

    def _nearest(self, queries: Points) -> Slots:
        points, rows = self._store.points, np.arange(len(queries), dtype=np.int32)
        vectors = self._vectors(queries, rows)
        parts = [part for part in (self._index, self._buffer) if part]
        candidates = np.hstack(
            [part.search(vectors, _CANDIDATES) for part in parts], dtype=np.int32
        )
        found = candidates != MISS
        distances = np.full(candidates.shape, np.inf)
        askers = found.nonzero()[0].astype(np.int32)
        distances[found] = self._metric.between(queries, askers, points, candidates[found])
        nearest = candidates[rows, distances.argmin(axis=1)]
        # An index can miss although it has points. The buffer's best says nothing then.
        missed = rows[~found[:, 0]]
        if len(missed):
            everything = Cloud(points, self._store.slots(B))
            (exact,) = find_nearest(Cloud(queries, missed), everything, self._metric, False)
            nearest[missed] = exact.rows
        return nearest


@dataclass(frozen=True)
class FaissFlat:
    """Makes oracles that search every point in float32. Near ties can go the wrong way.

    >>> from dynchamfer import DynamicChamfer
    >>> tracker = DynamicChamfer(2, oracle=FaissFlat())
    >>> _ = tracker.insert_a([3, 4]), tracker.insert_b([0, 0])
    >>> tracker.estimate().value
    5.0
    """

    def __call__(self, dim: int, metric: str) -> FaissOracle:
        return FaissOracle(dim, metric, None)


@dataclass(frozen=True, kw_only=True)
class FaissIVF:
    """Makes oracles that search the `nprobe` nearest of `nlist` k-means cells.

    Args:
        nlist: The square root of the size by default, and at most a fortieth of the size.
        nprobe: More are slower, and miss the nearest point less often.

    >>> from dynchamfer import DynamicChamfer
    >>> tracker = DynamicChamfer(2, oracle=FaissIVF(nprobe=32))
    >>> _ = tracker.insert_a([3, 4]), tracker.insert_b([0, 0])
    >>> tracker.estimate().value
    5.0
    """

    nlist: int | None = None
    nprobe: int = 16

    def __post_init__(self) -> None:
        as_count(self.nprobe, "nprobe", 1)
        if self.nlist is not None:
            as_count(self.nlist, "nlist", 1)

    def __call__(self, dim: int, metric: str) -> FaissOracle:
        return FaissOracle(
            dim, metric, lambda data, l1: InvertedFile(data, l1, self.nlist, self.nprobe)
        )


@dataclass(frozen=True, kw_only=True)
class FaissHNSW:
    """Makes oracles that walk a graph of near neighbours (HNSW).

    Args:
        m: Edges a point.
        ef_construction, ef_search: The beam's width in building and in searching. Wider ones are
            slower, and miss the nearest point less often.

    >>> from dynchamfer import DynamicChamfer
    >>> tracker = DynamicChamfer(2, oracle=FaissHNSW(ef_search=64))
    >>> _ = tracker.insert_a([3, 4]), tracker.insert_b([0, 0])
    >>> tracker.estimate().value
    5.0
    """

    m: int = 16
    ef_construction: int = 64
    ef_search: int = 32

    def __post_init__(self) -> None:
        as_count(self.m, "m", 2, 512)
        as_count(self.ef_construction, "ef_construction", 1, 2**16)
        as_count(self.ef_search, "ef_search", 1, 2**16)

    def __call__(self, dim: int, metric: str) -> FaissOracle:
        settings = self.m, self.ef_construction, self.ef_search
        return FaissOracle(dim, metric, lambda _, l1: Graph(dim, l1, *settings))
