"""The updates that `DynamicChamfer` and `ExactChamfer` share."""

import os
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.core.definitions import A, B, Definition
from dynchamfer.core.inputs import Floats, Ids, as_count, as_ids, as_rows
from dynchamfer.core.lock import Lock
from dynchamfer.core.metrics import METRICS
from dynchamfer.tracking import saving
from dynchamfer.tracking.store import Changes, PointStore

MAX_DIM = 2**16
_LARGEST_ID = 2**63 - 1


class Tracker(ABC):
    """Two changing point sets, A and B.

    An update is checked and recorded at once. The search structures take in all recorded updates
    together when a result is next asked for, or on `flush()`.

    >>> from dynchamfer import ExactChamfer
    >>> tracker = ExactChamfer(2)
    >>> ids = tracker.insert_a([[0, 0], [1, 1], [2, 2]])
    >>> tracker.insert_b([5, 5])
    3
    >>> tracker.delete_a(ids[0])
    >>> tracker.move(ids[1], [7, 8])
    >>> tracker.flush()
    >>> tracker.ids_a, tracker.size_b, tracker.points(ids[1])
    (array([1, 2]), 1, array([7., 8.]))
    """

    saved_as: ClassVar[str]  # The class that `load` makes.

    def __init__(self, dim: int, definition: Definition) -> None:
        self.dim = as_count(dim, "dim", 1, MAX_DIM)
        self.definition, self._metric = definition, METRICS[definition.metric]
        # Updates go to `_given`, and searches read `_store`. They differ only if the metric takes
        # unit vectors, and then `flush` brings `_store` up to date like any other index.
        self._given = self._store = PointStore(self.dim)
        self._lock = Lock()
        self._indexes_are_whole = False

    @abstractmethod
    def _clear_indexes(self) -> None:
        """Make the search structures those of two empty sets."""

    @abstractmethod
    def _apply(self, changes: Changes) -> None:
        """Bring the search structures up to date with the store."""

    def insert_a(self, points: ArrayLike) -> Any:
        """Add points to A. Shape (n, dim) gives n int64 ids, and shape (dim,) gives one int."""
        return self._insert(points, A)

    def insert_b(self, points: ArrayLike) -> Any:
        """Add points to B. Shape (n, dim) gives n int64 ids, and shape (dim,) gives one int."""
        return self._insert(points, B)

    def delete_a(self, ids: ArrayLike) -> None:
        """Remove one id, or a sequence of them, from A."""
        self._delete(ids, A)

    def delete_b(self, ids: ArrayLike) -> None:
        """Remove one id, or a sequence of them, from B."""
        self._delete(ids, B)

    def move(self, ids: ArrayLike, points: ArrayLike) -> None:
        """Give n ids of either set the coordinates `points`, of shape (n, dim). Ids stay."""
        ids, (rows, _) = as_ids(ids), as_rows(points, self.dim, "points")
        if len(ids) != len(rows):
            raise ValueError(f"move needs one point per id, not {len(rows)} for {len(ids)}")
        self._metric.check(rows, "points")
        with self._lock:
            self._given.overwrite(self._given.find(ids, distinct=True), rows)

    def points(self, ids: ArrayLike) -> Floats:
        """A float64 copy of the coordinates: (n, dim) for a sequence of ids, (dim,) for one."""
        with self._lock:
            slots = self._given.find(as_ids(ids))
            rows = self._given.points[slots].astype(np.float64, copy=False)
        return rows[0] if isinstance(ids, int | np.integer) else rows

    @property
    def size_a(self) -> int:
        """How many points A has."""
        return self._given.size(A)

    @property
    def size_b(self) -> int:
        """How many points B has."""
        return self._given.size(B)

    @property
    def ids_a(self) -> Ids:
        """The ids in A, oldest first."""
        return self._sorted_ids(A)

    @property
    def ids_b(self) -> Ids:
        """The ids in B, oldest first."""
        return self._sorted_ids(B)

    def flush(self) -> None:
        """Do the work of the recorded updates now, so that the next result does not wait for it."""
        with self._lock:
            if not self._indexes_are_whole:
                self._store = PointStore(self.dim) if self._metric.unit else self._given
                self._clear_indexes()
                changes = self._given.take_everything()
            elif self._given.has_changes:
                # If Ctrl-C or an oracle's error cuts this short, the next call starts afresh.
                self._indexes_are_whole = False
                changes = self._given.take_changes()
            else:
                return
            self._apply(changes if self._store is self._given else self._prepare(changes))
            self._indexes_are_whole = True

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the points, ids, options and random state, whole or not at all, for `load`."""
        saving.write(path, self.saved_as, self._saved_state())

    def _saved_state(self) -> dict[str, Any]:
        """The state as arrays and JSON."""
        return self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        """The search structures are left out, since they follow from the rest."""
        with self._lock:
            store = self._given
            state: dict[str, Any] = {
                "dim": self.dim,
                "definition": asdict(self.definition),
                "next_id": store.next_id,
            }
            for side, name in enumerate("ab"):
                slots = store.slots_by_id(side)
                state |= {f"ids_{name}": store.ids[slots], f"points_{name}": store.points[slots]}
            return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        Tracker.__init__(self, state["dim"], Definition(**state["definition"]))
        next_id = as_count(state["next_id"], "next_id", 0, _LARGEST_ID // 2)
        for side, name in enumerate("ab"):
            ids, (rows, _) = (
                as_ids(state[f"ids_{name}"]),
                as_rows(state[f"points_{name}"], self.dim, "points"),
            )
            if len(ids) != len(rows) or not ((ids >= 0) & (ids < next_id)).all():
                raise ValueError(f"the ids of {name.upper()} do not fit its points")
            self._metric.check(rows, "points")
            self._given.add(rows, side, ids)
        self._given.next_id = next_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} dim={self.dim} size_a={self.size_a} size_b={self.size_b}>"

    def _prepare(self, changes: Changes) -> Changes:
        """Repeat the changes of `_given` in `_store`, with prepared points."""
        given, store = self._given, self._store
        for side in (A, B):
            store.remove(changes.removed_ids[side], side)
        for side, slots in enumerate(changes.added):
            store.add(self._metric.prepare(given.points[slots], "points"), side, given.ids[slots])
        store.next_id = given.next_id
        return store.take_changes()

    def _prepare_result(self) -> list[int]:
        """Returns the sizes of A and B."""
        sizes = self._given.sizes()
        if 0 in sizes:
            empty = "A and B are" if sizes[A] == sizes[B] else "B is" if sizes[A] else "A is"
            raise ValueError(f"{empty} empty: the Chamfer distance needs a point in each set")
        self.flush()
        return sizes

    def _insert(self, points: ArrayLike, side: int) -> int | Ids:
        rows, single = as_rows(points, self.dim, "points")
        if self._metric.unit:
            self._metric.check(rows, "points")
        with self._lock:
            first = self._given.add(rows, side)
        return first if single else np.arange(first, first + len(rows), dtype=np.int64)

    def _delete(self, ids: Any, side: int) -> None:
        single = 0 <= ids <= _LARGEST_ID if type(ids) is int else type(ids) is np.int64
        with self._lock:
            if not (single and self._given.try_remove_one(ids, side)):
                self._given.remove(as_ids(ids), side)

    def _sorted_ids(self, side: int) -> Ids:
        with self._lock:
            return np.sort(self._given.ids[self._given.slots(side)])
