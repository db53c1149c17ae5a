"""Keeps the costs exact through small changes in low dimensions, at the cost of what changed."""

import numpy as np

from dynchamfer.compiled.internals import FixedTypes
from dynchamfer.compiled.jit import interpreted
from dynchamfer.compiled.simd import aligned_empty
from dynchamfer.core.definitions import A, B, Definition
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.core.metrics import METRICS
from dynchamfer.exact import local_kernels, matching
from dynchamfer.exact.local_kernels import Reach
from dynchamfer.exact.matching import Matching
from dynchamfer.search.boxes.index import BoxIndex
from dynchamfer.search.boxes.tree import DEEPEST, FANOUT, LEAF
from dynchamfer.search.boxes.walk import new_walk
from dynchamfer.tracking.store import Changes, PointStore

_new_walk = interpreted(new_walk)


class LocalMender:
    """Made while the costs are right. It lasts until the store grows or `apply` gives False."""

    def __init__(self, store: PointStore, current: Matching, definition: Definition) -> None:
        self.points, self._matching, self._sources = store.points, current, definition.sources
        self._l1 = METRICS[definition.metric].l1
        self._restructure = FixedTypes(local_kernels.restructure)
        self._mend_kernel = FixedTypes(local_kernels.mend)
        self._indexes = [BoxIndex(store, side, self._l1) for side in (A, B)]
        self._reaches = [self._new_reach(side) for side in (A, B)]
        self._block, self._walk = np.zeros((store.dim + 1, LEAF)), _new_walk(self._indexes[B].tree)
        self._nowhere, nothing = np.empty((0, store.dim)), np.empty(0, np.int32)
        for side in self._sources:
            self._mend(side, self._nowhere, nothing, nothing)

    def apply(self, changes: Changes) -> bool:
        """Take in changes, or give False and leave costs that must all be found again."""
        removed, added, _ = changes
        for side in self._sources:  # All first, because a slot can have changed sides.
            if len(removed[side]):
                matching.unmatch(self._matching, side, removed[side])
        departed = (
            self._update_tree(A, removed[A], added[A]),
            self._update_tree(B, removed[B], added[B]),
        )
        for side in self._sources:
            if not self._mend(side, departed[1 - side], added[1 - side], added[side]):
                return False
        return True

    def _new_reach(self, side: int) -> Reach:
        tree, used = self._indexes[side].tree, side in self._sources
        if used:
            room = max(each.tree.labels.size for each in self._indexes)
            self._scratch = np.empty((2, room), np.int32)
        nodes = aligned_empty((used * len(tree.links), FANOUT), np.float64)
        leaves = aligned_empty((used * len(tree.leaves), LEAF), np.float64)
        return Reach(nodes, leaves, np.zeros(2, np.int64))

    def _update_tree(self, side: int, removed: Slots, added: Slots) -> Floats:
        """Returns where the removed points were."""
        if not (len(removed) or len(added)):
            return self._nowhere
        index, departed = self._indexes[side], np.empty((len(removed), self.points.shape[1]))
        state = index.tree, index.places, self._reaches[side], self._matching.costs, self.points
        if not self._restructure(*state, removed, added, departed):
            index.rebuild()
            self._reaches[side] = self._new_reach(side)
        return departed

    def _mend(self, side: int, departed: Floats, new_targets: Slots, new_sources: Slots) -> bool:
        index = self._indexes[side]
        targets = self._indexes[1 - side].tree
        if targets.used.item(DEEPEST) >= len(self._walk.path):
            self._walk = _new_walk(targets)
        return self._mend_kernel(
            self._matching,
            side,
            index.tree,
            index.places,
            self._reaches[side],
            targets,
            self.points,
            departed,
            new_targets,
            new_sources,
            self._scratch,
            self._block,
            self._walk,
            self._l1,
        )
