"""Keeps a matching exact through small changes in low dimensions, at the cost of what changed."""

import numpy as np

from dynchamfer.compiled.simd import aligned_empty
from dynchamfer.definitions import A, B, Definition
from dynchamfer.exact import local_kernels
from dynchamfer.exact.matching import NONE, Matching
from dynchamfer.inputs import Slots
from dynchamfer.search.box_index import BoxIndex
from dynchamfer.search.boxes import FANOUT
from dynchamfer.store import Changes, PointStore


class _Reach:
    """The largest cost under each child of a tree's nodes."""

    def __init__(self, index: BoxIndex) -> None:
        self.tree = index.tree
        self.values = aligned_empty((len(index.tree.links), FANOUT), np.float64)
        self.known = np.zeros(2, np.int64)


class LocalMender:
    """Made while the matching is right for the store, and of no use once `apply` gives False."""

    def __init__(self, store: PointStore, matching: Matching, definition: Definition) -> None:
        self._store, self._matching, self._sources = store, matching, definition.sources
        self._l1 = definition.metric == "cityblock"
        self._indexes = [BoxIndex(store, side, self._l1) for side in (A, B)]
        self._reaches = [_Reach(self._indexes[side]) for side in self._sources]
        self._lists = np.full((len(matching.costs), 3), NONE, np.int32)
        self._unmatched = np.empty((len(self._sources), len(matching.costs)), np.int32)
        local_kernels.link_all(self._lists, matching.neighbours)
        nothing = np.empty(0, np.int32)
        for side in self._sources:
            self._mend(side, nothing, nothing)

    def apply(self, changes: Changes) -> bool:
        """Take in changes, or give False and leave a matching that must be recomputed."""
        matching, lists, unmatched = self._matching, self._lists, []
        for side in self._sources:
            if len(changes.removed[side]):
                index, reach = self._indexes[side], self._reaches[side].values
                local_kernels.release_sources(
                    matching, lists, side, changes.removed[side], index.tree, index.places, reach
                )
        for side in self._sources:
            slots, added = self._unmatched[side], changes.added[side]
            orphans = local_kernels.release_targets(
                matching, lists, side, changes.removed[1 - side], slots
            )
            if len(added):
                slots[orphans : orphans + len(added)] = added
            unmatched.append(slots[: orphans + len(added)])
        for side in (A, B):
            if len(changes.removed[side]) or len(changes.added[side]):
                self._indexes[side].update(changes.removed[side], changes.added[side])
        return all(
            self._mend(side, changes.added[1 - side], unmatched[side]) for side in self._sources
        )

    def _mend(self, side: int, new_targets: Slots, unmatched: Slots) -> bool:
        index, reach = self._indexes[side], self._reaches[side]
        if reach.tree is not index.tree:
            reach = self._reaches[side] = _Reach(index)
        return local_kernels.mend(
            self._matching,
            self._lists,
            side,
            index.tree,
            self._indexes[1 - side].tree,
            index.places,
            reach.values,
            reach.known,
            self._store.points,
            new_targets,
            unmatched,
            self._l1,
        )
