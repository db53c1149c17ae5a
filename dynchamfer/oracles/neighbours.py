"""A tracker's search of one set: its oracle, and the exact search that backs an inexact one."""

import math

import numpy as np

from dynchamfer.core.definitions import Definition
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.oracles import OracleFactory
from dynchamfer.oracles.adapters import Adapter, IndexAdapter, OracleAdapter, make_oracles
from dynchamfer.oracles.faiss_oracles import FaissOracle
from dynchamfer.search.clouds import Cloud
from dynchamfer.tracking.store import Changes, PointStore

_AUDITED_SHARE, _FEWEST_AUDITED = 6, 32  # The largest sixth of the answers.
_SUSPECT_LENGTH = 8.0  # Times the median answer's.
_TOLERANCE = 0.01  # The relative errors found, over the number of answers.
_STALE_SHARE = 8  # A verdict lasts until one point in so many of either set has changed.


class Neighbours:
    """FAISS misses near copies and repeated rows by far, so its answers are *audited*.

    The largest are searched again exactly. If they were too far off, the exact search takes over
    until the sets have changed. An audit can only move an answer toward the truth.
    """

    def __init__(self, store: PointStore, side: int, oracle: Adapter, metric: Metric) -> None:
        self._store, self._side, self._oracle, self.metric = store, side, oracle, metric
        self._exact: IndexAdapter | None = None
        self.is_own = isinstance(oracle, OracleAdapter)
        self._audited = isinstance(oracle, OracleAdapter) and isinstance(oracle.oracle, FaissOracle)
        self.is_own &= not self._audited
        self._passed = self._failed = False
        self._changes = [0, 0]

    @property
    def alpha(self) -> float:
        """No answer is over 1 + alpha times the nearest distance. It is infinite if unknown."""
        return 0.0 if self._failed else self._oracle.alpha

    def apply(self, changes: Changes) -> None:
        self._oracle.apply(changes)
        if self._exact is not None:
            self._exact.apply(changes)
        if self._passed or self._failed:
            for side, size in enumerate(self._store.sizes()):
                self._changes[side] += len(changes.removed[side]) + len(changes.added[side])
                if self._changes[side] * _STALE_SHARE > size:
                    self._passed = self._failed = False

    def ask(self, queries: Cloud) -> Floats:
        """The distances of any points, with no audit."""
        return (self._exact_search() if self._failed else self._oracle).measure(queries)

    def measure(self, slots: Slots) -> Floats:
        """The distances of stored points."""
        if not len(slots):
            return np.empty(0)
        distances = self.ask(Cloud(self._store.points, slots))
        if self._audited and not self._failed:
            self._audit(slots, distances)
        return distances

    def measure_exactly(self, slots: Slots) -> Floats:
        if not len(slots):
            return np.empty(0)
        search = self._oracle if self._oracle.alpha == 0 else self._exact_search()
        return search.measure(Cloud(self._store.points, slots))

    def _exact_search(self) -> IndexAdapter:
        if self._exact is None:
            self._exact = IndexAdapter.over(self._store, self._side, self.metric)
        return self._exact

    def _audit(self, slots: Slots, distances: Floats) -> None:
        order = distances.argsort()
        usual = distances[order[len(order) // 2]] * _SUSPECT_LENGTH**self.metric.power
        count = int(np.count_nonzero(distances > usual))
        if not self._passed:
            count = max(count, _FEWEST_AUDITED, len(slots) // _AUDITED_SHARE)
        checked = order[max(len(order) - count, 0) :]
        answers, nearest = distances[checked], self.measure_exactly(slots[checked])
        distances[checked], wrong = nearest, answers > nearest
        if math.fsum(1 - nearest[wrong] / answers[wrong]) > _TOLERANCE * len(slots):
            distances[:] = self.measure_exactly(slots)
            self._changes, self._failed = [0, 0], True
        elif not self._passed and len(slots) >= _FEWEST_AUDITED:
            self._changes, self._passed = [0, 0], True


def make_neighbours(
    store: PointStore, factory: OracleFactory, definition: Definition
) -> list[Neighbours]:
    """For each direction, a search of the other set."""
    metric, oracles = METRICS[definition.metric], make_oracles(store, factory, definition)
    return [Neighbours(store, 1 - source, each, metric) for source, each in enumerate(oracles)]
