"""FAISS indexes behind one small interface: float32 vectors in, labelled by slot; slots out."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dynchamfer.core.inputs import Ids, Slots
from dynchamfer.oracles.faiss_threads import load_faiss, threaded
from dynchamfer.tracking.store import grown

Vectors = NDArray[np.float32]
MISS = -1

# FAISS's k-means warns below 39 points a centroid.
_TRAINING_POINTS_PER_LIST = 40


def _metric(l1: bool) -> Any:
    return load_faiss().METRIC_L1 if l1 else load_faiss().METRIC_L2


class Part(Protocol):
    def add(self, slots: Slots, vectors: Vectors) -> None: ...

    def remove(self, slots: Slots) -> None: ...

    def search(self, queries: Vectors, k: int) -> Ids:
        """The slots of up to `k` near vectors a query, and MISS for the rest."""


class _Rows:
    """Which slot each row of an index holds, and the reverse."""

    def __init__(self) -> None:
        self.used = 0
        self.slots = np.empty(0, np.int32)
        self.of_slot = np.empty(0, np.int32)

    def append(self, slots: Slots) -> None:
        start, self.used = self.used, self.used + len(slots)
        if self.used > len(self.slots):
            self.slots = grown(self.slots, self.used + start // 2)
        if (highest := int(slots.max())) >= len(self.of_slot):
            self.of_slot = grown(self.of_slot, highest + 1 + len(self.of_slot) // 2)
        self.slots[start : self.used] = slots
        self.of_slot[slots] = np.arange(start, self.used)

    def name(self, rows: Ids) -> Ids:
        return np.where(rows == MISS, MISS, self.slots[rows]).astype(np.int64)


class Flat:
    """Brute force over our own matrix, because removal from an IndexFlat moves every row."""

    def __init__(self, dim: int, l1: bool) -> None:
        self._l1, self._rows = l1, _Rows()
        self._vectors = np.empty((0, dim), np.float32)

    def __len__(self) -> int:
        return self._rows.used

    def add(self, slots: Slots, vectors: Vectors) -> None:
        self._rows.append(slots)
        self._vectors = grown(self._vectors, len(self._rows.slots))
        self._vectors[len(self) - len(slots) : len(self)] = vectors

    def remove(self, slots: Slots) -> None:
        rows, kept = self._rows, len(self) - len(slots)
        freed = rows.of_slot[slots]
        stays = np.ones(len(slots), bool)
        stays[freed[freed >= kept] - kept] = False
        holes, fillers = freed[freed < kept], kept + np.flatnonzero(stays)
        self._vectors[holes], rows.slots[holes] = self._vectors[fillers], rows.slots[fillers]
        rows.of_slot[rows.slots[holes]] = holes
        rows.used = kept

    def search(self, queries: Vectors, k: int) -> Ids:
        vectors = self._vectors[: len(self)]
        _, rows = threaded(load_faiss().knn, queries, vectors, k, metric=_metric(self._l1))
        return self._rows.name(rows)

    def take_all(self) -> tuple[Slots, Vectors]:
        used, self._rows.used = len(self), 0
        return self._rows.slots[:used], self._vectors[:used]


class InvertedFile:
    """IVF with a hash table from id to entry, which makes removal O(1)."""

    def __init__(self, sample: Vectors, l1: bool, nlist: int | None, nprobe: int) -> None:
        faiss, (size, dim) = load_faiss(), sample.shape
        nlist = min(nlist or math.isqrt(size), size // _TRAINING_POINTS_PER_LIST)
        self._index = faiss.index_factory(dim, f"IVF{nlist},Flat", _metric(l1))
        self._index.cp.max_points_per_centroid = _TRAINING_POINTS_PER_LIST
        threaded(self._index.train, sample)
        self._index.set_direct_map_type(faiss.DirectMap.Hashtable)
        self._index.nprobe = min(nprobe, nlist)

    def add(self, slots: Slots, vectors: Vectors) -> None:
        threaded(self._index.add_with_ids, vectors, slots.astype(np.int64))

    def remove(self, slots: Slots) -> None:
        faiss, ids = load_faiss(), slots.astype(np.int64)
        selector = faiss.IDSelectorArray(len(ids), faiss.swig_ptr(ids))
        removed = threaded(self._index.remove_ids, selector)
        if removed != len(ids):
            raise RuntimeError(f"FAISS removed {removed} of {len(ids)} points")

    def search(self, queries: Vectors, k: int) -> Ids:
        return threaded(self._index.search, queries, k)[1]


class Graph:
    """HNSW cannot remove, so a removed row stays to relay searches until the next rebuild."""

    def __init__(self, dim: int, l1: bool, m: int, ef_construction: int, ef_search: int) -> None:
        self._index = load_faiss().IndexHNSWFlat(dim, m, _metric(l1))
        self._index.hnsw.efConstruction = ef_construction
        self._ef_search, self._rows, self._removed = ef_search, _Rows(), 0

    def add(self, slots: Slots, vectors: Vectors) -> None:
        threaded(self._index.add, vectors)
        self._rows.append(slots)

    def remove(self, slots: Slots) -> None:
        self._rows.slots[self._rows.of_slot[slots]] = MISS
        self._removed += len(slots)

    def search(self, queries: Vectors, k: int) -> Ids:
        # Removed rows take up places in the beam, so widen it to match.
        beam = self._ef_search * self._rows.used // max(self._rows.used - self._removed, 1)
        # Sifting the results is a fifth faster than giving FAISS a selector.
        self._index.hnsw.efSearch = beam
        slots = self._rows.name(threaded(self._index.search, queries, max(beam // 2, k))[1])
        return np.take_along_axis(slots, (slots == MISS).argsort(kind="stable")[:, :k], axis=1)
