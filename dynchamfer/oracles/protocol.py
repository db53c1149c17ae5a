"""What a tracker asks of an oracle, and the bookkeeping that the built-in ones share."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.core.definitions import B
from dynchamfer.core.inputs import (
    Ids,
    Points,
    Slots,
    as_count,
    as_ids,
    as_rows,
    check_choice,
    check_coordinates,
)
from dynchamfer.core.metrics import METRICS
from dynchamfer.tracking.store import PointStore


@runtime_checkable
class Oracle(Protocol):
    """Finds near points in a changing set. The tracker measures the distances itself.

    Every batch is non-empty, and the oracle may keep the arrays. A moved point is removed and
    then added under the same id. `DynamicChamfer` takes a factory `(dim, metric) -> Oracle`.
    For "cosine" it passes unit vectors, so a Euclidean search finds the right ones.

    >>> from dynchamfer import ExactOracle
    >>> isinstance(ExactOracle(3, "euclidean"), Oracle)
    True
    """

    @property
    def exact(self) -> bool:
        """Whether `nearest` always gives a nearest point."""

    def add(self, ids: Ids, points: Points) -> None:
        """Take in n points, of shape (n, dim), under n ids that are not in use."""

    def remove(self, ids: Ids) -> None:
        """Forget the points with these ids."""

    def nearest(self, queries: Points) -> Ids:
        """For queries of shape (n, dim), the ids of n present points."""


class StoredOracle(ABC):
    """An oracle that keeps its points in a store, and searches them by slot."""

    def __init__(self, dim: int, metric: str) -> None:
        check_choice(metric, "metric", METRICS)
        self.dim, self.metric = as_count(dim, "dim", 1), metric
        self._metric = METRICS[metric]
        self._store = PointStore(self.dim)
        self._index_is_whole = True

    @abstractmethod
    def _clear_index(self) -> None:
        """Make the next `_update` start from an empty set."""

    @abstractmethod
    def _update(self, removed: Slots, added: Slots) -> None: ...

    @abstractmethod
    def _nearest(self, queries: Points) -> Slots: ...

    def add(self, ids: ArrayLike, points: ArrayLike) -> None:
        """As `Oracle.add`."""
        ids, (rows, _) = as_ids(ids), as_rows(points, self.dim, "points")
        if len(ids) != len(rows):
            raise ValueError(f"add needs one point per id, not {len(rows)} for {len(ids)}")
        check_coordinates(rows, "points")
        self._store.add(self._metric.prepare(rows, "points"), B, ids)
        self._catch_up()

    def remove(self, ids: ArrayLike) -> None:
        """The index catches up on the next call, which in a sliding window is an `add`."""
        self._store.remove(as_ids(ids), B)

    def nearest(self, queries: ArrayLike) -> Ids:
        """As `Oracle.nearest`."""
        rows, _ = as_rows(queries, self.dim, "queries")
        check_coordinates(rows, "queries")
        if not self._store.size(B):
            raise ValueError("the oracle is empty, so nothing is nearest")
        if not len(rows):
            return np.empty(0, np.int64)
        self._catch_up()
        return self._store.ids.take(self._nearest(self._metric.prepare(rows, "queries")))

    def _catch_up(self) -> None:
        if not self._index_is_whole:
            self._clear_index()
            changes = self._store.take_everything()
        elif self._store.has_changes:
            self._index_is_whole = False  # If Ctrl-C cuts this short, the next call starts afresh.
            changes = self._store.take_changes()
        else:
            return
        self._update(changes.removed[B], changes.added[B])
        self._index_is_whole = True
