"""One-off searches by products, and an index that takes updates.

A query that leaves too many candidates is searched again: among its neighbours alone if they form a
cluster, whose own centre makes every bound tighter, and otherwise with more precise codes.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import METRICS
from dynchamfer.search.clouds import Cloud, Matches, built_once, unbuilt
from dynchamfer.search.products.bounds import ENDLESS, UNSETTLED, Patience
from dynchamfer.search.products.codebook import Codebook, Form, after, first_form
from dynchamfer.search.products.tile import LANES
from dynchamfer.tracking.store import PointStore, grown

# The share of rows that cost as much to measure as a search in the next form.
_PATIENCE = {Form.AXES: 1 / 12, Form.BYTES: 1 / 24, Form.PAIRS: math.inf}
_FEWEST_IN_A_CLUSTER, _MOST_MISSES, _MOST_KEPT = 24, 3, 3 / 4
# Of the pivot's distance from the centre. Other clusters lie about 1.4 times that far from it, and
# are ruled out beyond twice the radius.
_CLUSTER_RADIUS = 2 / 3
_FEWEST_FOR_A_TRIAL = 32 * LANES


def _encode_distinct(cloud: Cloud, form: Form) -> Codebook:
    book = Codebook(cloud, form)
    distinct = book.distinct(cloud.points)
    if 8 * len(distinct) > 7 * book.size:
        return book
    fitting = first_form(book.size, len(distinct), cloud.points.shape[1])
    return Codebook(Cloud(cloud.points, distinct), max(book.form, fitting))


def _codebook_of(cloud: Cloud, form: Form) -> Codebook:
    return built_once(cloud, form, lambda: _encode_distinct(cloud, form))


def first_codebook(cloud: Cloud, queries: int = 0) -> Codebook:
    """A cloud that is kept counts on as many queries as it has points."""
    size, dim = len(cloud.rows), cloud.points.shape[1]
    return _codebook_of(cloud, first_form(queries if unbuilt(cloud) else size, size, dim))


def _lengths(cloud: Cloud, points: Points, row: int) -> Floats:
    return METRICS["euclidean"].between(*cloud, points, np.full(len(cloud.rows), row, np.int32))


def _settle_clusters(
    queries: Cloud, targets: Cloud, centre: Floats, left: Ids, matches: Matches
) -> None:
    """Take one query that is left as a pivot, and with it those that lie near it."""
    (points, rows), misses = queries, 0
    while len(left) >= _FEWEST_IN_A_CLUSTER and misses < _MOST_MISSES:
        pivot = rows[left[0]]
        to_queries = _lengths(Cloud(points, rows[left]), points, pivot)
        is_inside = to_queries <= math.dist(points[pivot], centre) * _CLUSTER_RADIUS
        inside, left, misses = left[is_inside], left[~is_inside], misses + 1
        if len(inside) >= _FEWEST_IN_A_CLUSTER:
            # By the triangle inequality, twice. The margins are for rounding and underflow.
            to_targets, to_inside = _lengths(targets, points, pivot), to_queries[is_inside]
            onward = np.minimum(np.sqrt(matches.costs[inside]), to_inside + to_targets.min())
            farthest = (to_inside + onward).max() * (1 + 1e-9) + 1e-150
            near = Cloud(targets.points, targets.rows[to_targets <= farthest])
            if len(near.rows) <= _MOST_KEPT * len(targets.rows):
                _fill(matches, inside, nearest(Cloud(points, rows[inside]), near))
                misses = 0


def _fill(matches: Matches, positions: Ids, found: Matches) -> None:
    matches.rows[positions], matches.costs[positions] = found


def _first_pass(book: Codebook, targets: Points, queries: Cloud) -> tuple[Matches, int]:
    # A cluster's search costs a pass over the targets, which more queries share.
    count, usual = len(queries.rows), _PATIENCE[book.form]
    patience = Patience(usual, min(usual, math.sqrt(3 / count)))
    if count >= _FEWEST_FOR_A_TRIAL and book.form is not Form.PAIRS:
        trial = Cloud(queries.points, queries.rows[:: count // LANES][:LANES].copy())
        if 3 * book.search(targets, trial, patience)[1] > LANES:
            return Matches(np.full(count, UNSETTLED, np.int32), np.full(count, np.inf)), count
    return book.search(targets, queries, patience)


def _search(
    book: Codebook, targets: Points, queries: Cloud, encode: Callable[[Form], Codebook]
) -> Matches:
    matches, unsettled = _first_pass(book, targets, queries)
    if unsettled:
        left = np.flatnonzero(matches.rows == UNSETTLED)
        _settle_clusters(queries, Cloud(targets, book.labels), book.centre, left, matches)
        left = left[matches.rows[left] == UNSETTLED]
        rest = Cloud(queries.points, queries.rows[left])
        if book.form is not Form.PAIRS and len(left) > 2:
            finer = encode(after(book.form, targets.shape[1]))
            _fill(matches, left, _search(finer, targets, rest, encode))
        elif len(left):
            _fill(matches, left, book.search(targets, rest, ENDLESS)[0])
    return matches


def nearest(queries: Cloud, targets: Cloud) -> Matches:
    book = first_codebook(targets, len(queries.rows))
    return _search(book, targets.points, queries, partial(_codebook_of, targets))


class ProductIndex:
    """Codes for one side of a store, labelled by slot."""

    _book: Codebook

    def __init__(self, store: PointStore, side: int) -> None:
        self._store, self._side, self._adds_left = store, side, 0
        self._rows = np.empty(0, np.int32)

    def update(self, removed: Slots, added: Slots) -> None:
        points, size = self._store.points, self._store.size(self._side)
        self._rows = grown(self._rows, len(points))
        self._adds_left -= len(added)
        if size == 0:
            self._adds_left = 0
        elif self._adds_left < 0 or size > len(self._book.codes.labels):
            # Encoding anew also brings the centre along with points that drift.
            self._encode(first_form(size, size, self._store.dim))
        else:
            self._book.remove(removed, self._rows)
            self._rows[added] = np.arange(size - len(added), size, dtype=np.int32)
            self._book.add(Cloud(points, added))

    def _encode(self, form: Form) -> Codebook:
        slots = self._store.slots(self._side)
        self._book = Codebook(Cloud(self._store.points, slots), form, len(slots) // 4 + 16)
        self._rows[slots] = np.arange(len(slots), dtype=np.int32)
        self._adds_left = 8 * len(slots)
        return self._book

    def nearest(self, queries: Cloud) -> Matches:
        """Codes that prove too coarse are replaced."""
        return _search(self._book, self._store.points, queries, self._encode)
