"""Connects an oracle to one side of a tracker's store."""

import numpy as np

from dynchamfer.core.definitions import Definition
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.oracles import OracleFactory
from dynchamfer.oracles.exact import Certified, make_index
from dynchamfer.oracles.protocol import Oracle
from dynchamfer.search.clouds import Cloud
from dynchamfer.tracking.store import Changes, PointStore

_BATCH_BYTES = 1 << 26


class IndexAdapter:
    """The built-in exact search, working on the tracker's own store in place of a copy."""

    def __init__(self, store: PointStore, side: int, eps: float, metric: Metric) -> None:
        self._store, self._side, self._metric = store, side, metric
        self._index, self.exact = make_index(store, side, metric, eps), eps == 0

    def apply(self, changes: Changes) -> None:
        removed, added = changes.removed[self._side], changes.added[self._side]
        if len(removed) or len(added):
            self._index.update(removed, added)

    def measure(self, slots: Slots) -> Floats:
        if not len(slots):
            return np.empty(0)
        matches = self._index.nearest(Cloud(self._store.points, slots))
        return self._metric.distances(matches.costs)


class OracleAdapter:
    """Any oracle, through its public methods. Its answers are checked, and measured here."""

    def __init__(self, store: PointStore, side: int, oracle: Oracle, metric: Metric) -> None:
        if not all(hasattr(oracle, name) for name in ("add", "remove", "nearest", "exact")):
            raise TypeError("an oracle must have add, remove, nearest and exact")
        self._store, self._side, self.oracle, self._metric = store, side, oracle, metric

    @property
    def exact(self) -> bool:
        return bool(self.oracle.exact)

    def apply(self, changes: Changes) -> None:
        removed, added = changes.removed_ids[self._side], changes.added[self._side]
        if len(removed):
            self.oracle.remove(removed)
        if len(added):
            self.oracle.add(self._store.ids.take(added), self._store.points.take(added, axis=0))

    def measure(self, slots: Slots) -> Floats:
        """Each point's distance to the neighbour that the oracle names."""
        points = self._store.points
        batch = max(_BATCH_BYTES // points.strides[0], 1)
        if len(slots) > batch:
            starts = range(0, len(slots), batch)
            return np.concatenate([self.measure(slots[start : start + batch]) for start in starts])
        if not len(slots):
            return np.empty(0)
        ids = np.asarray(self.oracle.nearest(points.take(slots, axis=0)))
        if ids.shape != slots.shape or ids.dtype.kind not in "iu":
            raise ValueError(
                f"the oracle must give one integer id for each of {len(slots)} queries, "
                f"not {ids.dtype} of shape {ids.shape}"
            )
        try:
            neighbours = self._store.find(np.ascontiguousarray(ids, np.int64), self._side)
        except KeyError as error:
            raise ValueError(f"the oracle named no point of its set: {error.args[0]}") from None
        return self._metric.between(points, slots, points, neighbours)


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
