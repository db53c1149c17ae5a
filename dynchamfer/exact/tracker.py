"""`ExactChamfer`: the exact distance under inserts, deletes and moves."""

from typing import NamedTuple

import numpy as np

from dynchamfer.core.definitions import A, B, define
from dynchamfer.core.inputs import Floats, Ids, Slots, as_count
from dynchamfer.exact import matching
from dynchamfer.exact.local import LocalUpdater
from dynchamfer.search.boxes.index import REBUILD_SHARE
from dynchamfer.search.clouds import Cloud
from dynchamfer.search.nearest import MOST_BOX_DIMS, find_nearest
from dynchamfer.tracking.store import Changes
from dynchamfer.tracking.tracker import Tracker


class Farthest(NamedTuple):
    """Points and their nearest distances, the largest contribution first."""

    ids: Ids
    distances: Floats


class ExactChamfer(Tracker):
    """Maintains CH(A, B), the sum over a in A of the distance to the nearest b in B, exactly.

    In up to 8 dimensions an update costs about as much as the number of points whose neighbour it
    changes. Above that, the updates since the last reading are settled by matrix products.

    Args:
        dim: Coordinates a point.
        metric, symmetric, reduction, convention: As for `chamfer_distance`.

    >>> tracker = ExactChamfer(2)
    >>> a = tracker.insert_a([[0, 0], [3, 4]])
    >>> b = tracker.insert_b([0, 0])
    >>> tracker.value()
    5.0
    >>> tracker.move(b, [3, 0])
    >>> tracker.farthest(1)
    Farthest(ids=array([1]), distances=array([4.]))
    """

    saved_as = "ExactChamfer"

    def __init__(
        self,
        dim: int,
        *,
        metric: str | None = None,
        symmetric: bool | None = None,
        reduction: str | None = None,
        convention: str | None = None,
    ) -> None:
        super().__init__(dim, define(metric, symmetric, reduction, convention))

    def value(self) -> float:
        """The Chamfer distance."""
        with self._lock:
            value, sizes = 0.0, self._prepare_result()
            for side in self.definition.sources:
                total = self._metric.factor * matching.total(self._matching.limbs, side)
                value += self.definition.weight(sizes[side]) * total
            return value

    def farthest(self, k: int = 10) -> Farthest:
        """The `k` points that add the most: of A, or of both sets if the distance is symmetric."""
        k = as_count(k, "k", 0, 2**62)
        with self._lock:
            self._prepare_result()
            sides = [self._members(side) for side in self.definition.sources]
            slots = np.concatenate(sides)
            ids = self._store.ids[slots]
            distances = self._metric.distances(self._matching.costs[slots])
        sizes = [len(side) for side in sides]
        shares = distances * np.repeat([self.definition.weight(size) for size in sizes], sizes)
        least = np.partition(shares, -k)[-k] if 0 < k < len(shares) else 0.0
        top = np.flatnonzero(shares >= least)
        top = top[np.lexsort((ids[top], -shares[top]))[:k]]
        return Farthest(ids[top], distances[top])

    def _clear_indexes(self) -> None:
        self._matching = matching.empty_matching(self._metric)
        self._local: LocalUpdater | None = None
        self._known_members: dict[int, Slots] = {}

    def _apply(self, changes: Changes) -> None:
        (removed, added, _), sizes = changes, self._store.sizes()
        changed = [len(removed[A]) + len(added[A]), len(removed[B]) + len(added[B])]
        for side in (A, B):
            if changed[side]:
                self._known_members.pop(side, None)
        if 0 in sizes:
            self._clear_indexes()
            return
        local = self.dim <= MOST_BOX_DIMS and self._are_few(changed, *sizes)
        if local and self._local is not None and self._local.points is self._store.points:
            if not self._local.apply(changes):
                self._local = None
                self._match_all()
            return
        self._matching = matching.with_capacity(self._matching, len(self._store.points))
        self._settle_in_bulk(changes, changed)
        self._local = LocalUpdater(self._store, self._matching, self.definition) if local else None

    def _are_few(self, changed: list[int], size_a: int, size_b: int) -> bool:
        """Whether updating the matching point by point beats searching afresh."""
        most_a = size_a if self.definition.symmetric else size_a + size_b
        return changed[A] <= REBUILD_SHARE * most_a and changed[B] <= REBUILD_SHARE * size_b

    def _members(self, side: int) -> Slots:
        if side not in self._known_members:
            self._known_members[side] = self._store.slots(side)
        return self._known_members[side]

    def _settle_in_bulk(self, changes: Changes, changed: list[int]) -> None:
        sources, current = self.definition.sources, self._matching
        for side in sources:
            matching.unmatch(current, side, changes.removed[side])
        # A tree finds the nearest of all targets about as fast as the nearest of the new ones.
        if self.dim <= MOST_BOX_DIMS and any(changed[1 - side] for side in sources):
            self._match_all()
            return
        for side in sources:
            unmatched, new_targets = changes.added[side], changes.added[1 - side]
            if changed[1 - side]:
                gone = np.zeros(len(current.costs) + 1, bool)
                gone[changes.removed[1 - side]] = gone[matching.NONE] = True
                members = self._members(side)
                lost = gone[current.neighbours[members]]
                unmatched = members[lost]
                self._match(side, members[~lost], new_targets, only_nearer=True)
            self._match(side, unmatched, self._members(1 - side), only_nearer=False)

    def _match(self, side: int, sources: Slots, targets: Slots, only_nearer: bool) -> None:
        if len(sources) and len(targets):
            points, metric = self._store.points, self._metric
            (found,) = find_nearest(Cloud(points, sources), Cloud(points, targets), metric, False)
            matching.assign(self._matching, side, sources, *found, only_nearer)

    def _match_all(self) -> None:
        a, b = (Cloud(self._store.points, self._members(side)) for side in (A, B))
        found = find_nearest(a, b, self._metric, self.definition.symmetric)
        for side, matches in enumerate(found):
            matching.assign(self._matching, side, self._members(side), *matches, False)
