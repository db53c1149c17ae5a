"""Connects an oracle to one side of a tracker's store."""

import math
from typing import Self

import numpy as np

from dynchamfer.core.definitions import Definition
from dynchamfer.core.inputs import Floats
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.oracles import OracleFactory
from dynchamfer.oracles.exact import Certified, make_index
from dynchamfer.oracles.protocol import Oracle
from dynchamfer.search import scan
from dynchamfer.search.boxes.index import BoxIndex
from dynchamfer.search.clouds import Cloud
from dynchamfer.search.nearest import SETUP_SECONDS
from dynchamfer.tracking.store import Changes, PointStore

_BATCH_BYTES = 1 << 26
_LISTING_SECONDS = 5e-10  # A slot, to find those of one set.


class IndexAdapter:
    """The built-in exact search, working on the tracker's own store in place of a copy."""

    def __init__(self, store: PointStore, side: int, eps: float, metric: Metric) -> None:
        self._store, self._side, self._metric = store, side, metric
        self._index, self.alpha = make_index(store, side, metric, eps), eps
        # Boxes first build a tree of the queries. Only exact answers are the same either way.
        self._may_scan = isinstance(self._index, BoxIndex) and not eps

    @classmethod
    def over(cls, store: PointStore, side: int, metric: Metric) -> Self:
        """An exact one that holds the side's present points."""
        adapter, slots = cls(store, side, 0.0, metric), store.slots(side)
        adapter._index.update(slots[:0], slots)
        return adapter

    def apply(self, changes: Changes) -> None:
        removed, added = changes.removed[self._side], changes.added[self._side]
        if len(removed) or len(added):
            self._index.update(removed, added)

    def measure(self, queries: Cloud) -> Floats:
        if self._may_scan:
            points, size = self._store.points, self._store.size(self._side)
            scanning = scan.seconds(len(queries.rows), size, points.shape[1], points.itemsize)
            if scanning + len(points) * _LISTING_SECONDS < SETUP_SECONDS:
                targets = Cloud(points, self._store.slots(self._side))
                matches = scan.search(queries, targets, self._metric.l1, scanning)
                return self._metric.distances(matches.costs)
        return self._metric.distances(self._index.nearest(queries).costs)


class OracleAdapter:
    """Any oracle, through its public methods. Its answers are checked, and measured here."""

    def __init__(self, store: PointStore, side: int, oracle: Oracle, metric: Metric) -> None:
        if not all(hasattr(oracle, name) for name in ("add", "remove", "nearest", "exact")):
            raise TypeError("an oracle must have add, remove, nearest and exact")
        self._store, self._side, self.oracle, self._metric = store, side, oracle, metric

    @property
    def alpha(self) -> float:
        return 0.0 if self.oracle.exact else math.inf

    def apply(self, changes: Changes) -> None:
        removed, added = changes.removed_ids[self._side], changes.added[self._side]
        if len(removed):
            self.oracle.remove(removed)
        if len(added):
            self.oracle.add(self._store.ids.take(added), self._store.points.take(added, axis=0))

    def measure(self, queries: Cloud) -> Floats:
        """Each point's distance to the neighbour that the oracle names."""
        points, slots = queries
        batch = max(_BATCH_BYTES // points.strides[0], 1)
        if len(slots) > batch:
            parts = (slots[start : start + batch] for start in range(0, len(slots), batch))
            return np.concatenate([self.measure(Cloud(points, part)) for part in parts])
        asked = points.take(slots, axis=0)
        if self._metric.unit:  # An anchor lies inside the sphere, perhaps at its centre.
            asked[~asked.any(axis=1), 0] = 1
            asked = self._metric.prepare(asked, "queries")
        ids = np.asarray(self.oracle.nearest(asked))
        if ids.shape != slots.shape or ids.dtype.kind not in "iu":
            raise ValueError(
                f"the oracle must give one integer id for each of {len(slots)} queries, "
                f"not {ids.dtype} of shape {ids.shape}"
            )
        try:
            neighbours = self._store.find(np.ascontiguousarray(ids, np.int64), self._side)
        except KeyError as error:
            raise ValueError(f"the oracle named no point of its set: {error.args[0]}") from None
        return self._metric.between(points, slots, self._store.points, neighbours)


Adapter = IndexAdapter | OracleAdapter


def make_oracles(
    store: PointStore, factory: OracleFactory, definition: Definition
) -> list[Adapter]:
    """For each direction, a new oracle over the set that it searches."""
    sides, metric = [1 - source for source in definition.sources], METRICS[definition.metric]
    if isinstance(factory, Certified):
        return [IndexAdapter(store, side, factory.eps, metric) for side in sides]
    oracles = [factory(store.dim, definition.metric) for _ in sides]
    if len(set(map(id, oracles))) < len(oracles):
        raise ValueError("the oracle factory must make a new oracle on each call")
    return [OracleAdapter(store, *each, metric) for each in zip(sides, oracles, strict=True)]
