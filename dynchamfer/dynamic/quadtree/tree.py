"""Owns the quadtree's arrays, and keeps them in step with a point store."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.internals import typed
from dynchamfer.compiled.simd import aligned_empty
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Floats, Ids, Slots
from dynchamfer.dynamic.quadtree import embedding, gammas, grid, queries, trie
from dynchamfer.dynamic.quadtree.gammas import COINCIDENT, NO_COLUMN, Gammas
from dynchamfer.tracking.store import PointStore, grown

_SORT_FROM = 4096
_TOGETHER = 64
_FEWEST_COLUMNS = 16


class Levels(NamedTuple):
    """How many points of one set are matched at each level, highest first.

    Levels count from `grid.LOWEST_LEVEL`. Coincident points are left out.
    """

    levels: Ids
    counts: Ids


def cell_sides(levels: Ids) -> Floats:
    """L for each level, and 0 for a coincident point."""
    return np.where(levels == COINCIDENT, 0.0, np.ldexp(1.0, levels + grid.LOWEST_LEVEL))


@dataclass
class Work:
    """Nodes visited: by inserts and deletes, and by the recounts that they leave to a reading."""

    updates: int = 0
    recounts: int = 0


class Quadtree:
    """Queries need a point in each set. A point's label must be written before its insert."""

    def __init__(
        self, store: PointStore, projections: int, label_counts: Slots, work: Work, seed: int
    ) -> None:
        self.store, self.label_counts, self._work = store, label_counts, work
        self._sides, self.is_projected = len(label_counts), projections > 0
        rng = np.random.default_rng([seed, 0])
        self._matrix = embedding.gaussian_matrix(store.dim, projections, rng)
        self._trie = trie.Trie(
            nodes=np.zeros((1, trie.NODE_COLUMNS), np.int32),
            cache_rows=np.empty(1, np.int32),
            leaf_places=np.empty(0, np.int32),
            free=np.array([trie.STUB, trie.STUB + 1]),
            shift=grid.random_shift(projections + store.dim, rng),
            projected=np.empty((0, projections)),
            points=store.points[:0],
            labels=np.empty(0, np.int32),
            label_counts=label_counts,
        )
        self._trie.nodes[trie.STUB, trie.CUT] = 2**31 - 1
        self._scratch = tuple(np.empty((2, _TOGETHER), np.int32))
        self._gammas = self._empty_gammas(_FEWEST_COLUMNS)
        self._counted = False

    @property
    def shift(self) -> Ids:
        return self._trie.shift

    @property
    def nodes(self) -> trie.Nodes:
        return self._trie.nodes

    @property
    def labels(self) -> Slots:
        return self._trie.labels

    def begin_changes(self) -> None:
        self._counted = False
        if self._trie.points is not self.store.points:
            self._follow_store()

    def remove(self, slots: Slots, side: int) -> None:
        remove = typed(trie.remove, self._trie.points.itemsize)
        self._work.updates += remove(self._trie, slots, side, self._scratch[0])

    def count_labels(self, side: int, slots: Slots, change: int) -> None:
        """With -1 before points' labels change, and 1 after."""
        trie.count_labels(self._trie, slots, side, change)

    def levels(self, side: int) -> Levels:
        counted = self.current_gammas()
        width = counted.table.shape[1]
        levels, counts = np.empty(width, np.int64), np.empty(width, np.int64)
        total = gammas.list_levels(counted.table, counted.columns, side, levels, counts)
        return Levels(levels[:total], counts[:total])

    def level_span(self) -> int:
        """How many levels lie from the lowest at which a point is matched to the root's."""
        levels = np.concatenate([self.levels(side).levels for side in range(self._sides)])
        top = queries.root_level(self._trie.nodes)
        return int(levels.max(initial=top) - levels.min(initial=top)) + 1

    def matched_levels(self, slots: Slots) -> Ids:
        levels = np.empty(len(slots), np.int64)
        queries.matched_levels(self._trie, slots, levels)
        return levels

    def path_lengths(self, slots: Slots) -> Ids:
        cells = np.empty(len(slots), np.int64)
        queries.path_lengths(self._trie, slots, cells)
        return cells

    def spread(self, side: int, count: int) -> Slots:
        slots = np.empty(count, np.int32)
        queries.spread(self._trie.nodes, side, slots)
        return slots

    def current_gammas(self) -> Gammas:
        while not self._counted:
            outcome = typed(gammas.refresh)(self._trie.nodes, self._gammas)
            self._counted = outcome == gammas.DONE
            if self._counted:
                self._work.recounts += self._gammas.used.item(gammas.NODES_MET)
            else:
                columns = self._gammas.table.shape[1]
                if outcome == gammas.OUT_OF_COLUMNS:
                    columns += max(_FEWEST_COLUMNS, columns // 4)
                self._gammas = self._empty_gammas(columns)
        return self._gammas

    def _follow_store(self) -> None:
        old, capacity = self._trie, len(self.store.points)
        nodes = aligned_empty((capacity + 1, trie.NODE_COLUMNS), np.int32)
        nodes[: len(old.nodes)] = old.nodes
        self._trie = old._replace(
            nodes=nodes,
            cache_rows=np.empty(capacity + 1, np.int32),
            leaf_places=grown(old.leaf_places, capacity),
            projected=grown(old.projected, capacity),
            points=self.store.points,
            labels=grown(old.labels, capacity, 0),
        )
        self._gammas = self._empty_gammas(self._gammas.table.shape[1])

    def insert(self, slots: Slots, side: int) -> None:
        points, projected = self._trie.points, self._trie.projected
        if self._matrix.size:

            def project(start: int, stop: int) -> None:
                scratch = np.empty(embedding.GROUP)
                embedding.project(points, slots[start:stop], self._matrix, scratch, projected)

            run_ranges(project, len(slots), len(slots) * self._matrix.size * 3e-11)
        in_order = len(slots) >= _SORT_FROM
        if in_order:
            slots = self._in_tree_order(projected if self._matrix.size else points, slots)
        insert = typed(trie.insert, points.itemsize)
        self._work.updates += insert(self._trie, slots, side, in_order, *self._scratch)

    def _in_tree_order(self, values: NDArray[Any], slots: Slots) -> Slots:
        """Sorted inserts find their paths in the cache, and leave near cells near in memory."""
        sample = values[slots[:: len(slots) // 64], :32].astype(np.float64)
        extent = np.median(np.abs(sample - np.median(sample, axis=0)).max(axis=1))
        level = max(math.frexp(extent)[1] + 2, grid.LOWEST_LEVEL + 64)
        keys = np.empty(len(slots), np.int64)

        def fill(start: int, stop: int) -> None:
            trie.order_keys(values, slots[start:stop], self._trie.shift, level, keys[start:stop])

        run_ranges(fill, len(slots), len(slots) * 30e-9)
        keys.sort()
        return (keys & (2**31 - 1)).astype(np.int32)

    def _empty_gammas(self, columns: int) -> Gammas:
        nodes = self._trie.nodes
        self._trie.cache_rows.fill(trie.NO_ROW)
        # More rows than can be in use at once. Those of vanished nodes come back here.
        rows = 2 * (len(nodes) // gammas.LARGE + 8)
        return Gammas(
            table=aligned_empty((rows, columns), np.int32),
            cache_rows=self._trie.cache_rows,
            columns=np.full((2, trie.LEVELS), NO_COLUMN, np.int32),
            used=np.array([1, 0, 0]),
            sides=self._sides,
            queue=np.empty(len(nodes) + 2, np.int32),
            queue_rows=np.empty(len(nodes) + 2, np.int32),
        )
