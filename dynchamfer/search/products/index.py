"""The matrix products as Python calls them: one-off searches, and an index that takes updates."""

import threading
from functools import lru_cache

import numpy as np

from dynchamfer.compiled.threads import MOST_THREADS, run_ranges, thread_count
from dynchamfer.core.centre import robust_centre
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import METRICS
from dynchamfer.search.clouds import Cloud, Joined, Matches, room_for, whole
from dynchamfer.search.products import bounds, short_clouds
from dynchamfer.search.products.bounds import GROUP, SQUARE, Codes
from dynchamfer.search.products.tile import LANES, ROWS
from dynchamfer.tracking.store import PointStore, grown

PRODUCT_SECONDS, _ENCODE_SECONDS = 4.5e-12, 4e-10  # A coordinate, roughly.
_PAIR_SECONDS = 1.4e-10


def seconds(queries: int, targets: int, dim: int, to_encode: int) -> float:
    """For one search, roughly."""
    pairs = -(-queries // LANES) * LANES * targets
    encoding = to_encode * (30e-9 + dim * _ENCODE_SECONDS)
    return pairs * (_PAIR_SECONDS + dim * PRODUCT_SECONDS) + encoding


@lru_cache(maxsize=4 * MOST_THREADS)
def _scratch(dim: int, thread: int) -> bounds.Scratch:
    return bounds.new_scratch(dim)


def _encode(points: Points, codes: Codes, first: int, count: int) -> None:
    def work(start: int, stop: int) -> None:
        bounds.encode(points, codes, first + start, first + stop)

    run_ranges(work, count, count * points.shape[1] * _ENCODE_SECONDS)


def encode(points: Points, labels: Slots, spare: int = 0) -> Codes:
    """Codes for `points[labels]`, which must not be empty."""
    rows = len(labels) + spare
    pairs = np.empty((rows + ROWS, (points.shape[1] + 1) // 2), np.int32)
    centre, _ = robust_centre(points, labels)
    codes = Codes(pairs, np.empty((rows, 2)), grown(labels.copy(), rows), centre)
    _encode(points, codes, 0, len(labels))
    return codes


def encode_distinct(points: Points, labels: Slots) -> Codes:
    """Like `encode`, less many copies of one point: no bound can tell them apart."""
    codes = encode(points, labels)
    squares = np.sort(codes.terms[:, SQUARE])
    if np.count_nonzero(squares[1:] == squares[:-1]) <= len(labels) // 8:
        return codes
    ordered = labels[codes.terms[:, SQUARE].argsort(kind="stable")]
    differs = METRICS["cityblock"].between(points, ordered[1:], points, ordered[:-1]) > 0
    return encode(points, np.sort(ordered[np.append(True, differs)]))


def search(codes: Codes, size: int, targets: Points, queries: Cloud) -> Matches:
    (points, rows), matches, dim = queries, room_for(queries), targets.shape[1]

    def work(start: int, stop: int) -> None:
        scratch = _scratch(dim, threading.get_ident())
        own = Matches(matches.rows[start:stop], matches.costs[start:stop])
        bounds.search(codes, size, targets, Cloud(points, rows[start:stop]), scratch, own)

    # Each piece reads all the codes, so pieces should be whole groups if there are enough.
    piece = min(GROUP, LANES * -(-len(rows) // (LANES * thread_count())))
    pair = _PAIR_SECONDS + dim * PRODUCT_SECONDS
    run_ranges(work, len(rows), len(rows) * (size * pair + dim * _ENCODE_SECONDS), piece)
    return matches


def fill_costs(codes: Codes, targets: Joined, chosen: Ids, queries: Points, costs: Floats) -> None:
    """As `short_clouds.search`, on the calling thread."""
    scratch = _scratch(queries.shape[1], threading.get_ident())
    short_clouds.search(codes, targets, chosen, whole(queries), scratch, costs)


class ProductIndex:
    """Codes for one side of a store, labelled by slot."""

    _codes: Codes

    def __init__(self, store: PointStore, side: int) -> None:
        self._store, self._side = store, side
        self._size = self._adds_left = 0
        self._rows = np.empty(0, np.int32)

    def update(self, removed: Slots, added: Slots) -> None:
        points, size = self._store.points, self._store.size(self._side)
        self._rows = grown(self._rows, len(points))
        self._adds_left -= len(added)
        if size == 0:
            self._adds_left = 0
        elif self._adds_left < 0 or size > len(self._codes.labels):
            # Encoding anew also brings the centre along with points that drift.
            slots = self._store.slots(self._side)
            self._codes = encode(points, slots, spare=size // 4 + 16)
            self._rows[slots] = np.arange(size, dtype=np.int32)
            self._adds_left = 8 * size
        else:
            bounds.remove(self._codes, self._size, removed, self._rows)
            first = size - len(added)
            self._codes.labels[first:size] = added
            self._rows[added] = np.arange(first, size, dtype=np.int32)
            _encode(points, self._codes, first, len(added))
        self._size = size

    def nearest(self, queries: Cloud) -> Matches:
        return search(self._codes, self._size, self._store.points, queries)
