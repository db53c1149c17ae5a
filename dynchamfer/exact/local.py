"""Keeps the costs exact through small changes in low dimensions, at the cost of what changed."""

import numpy as np

from dynchamfer.compiled.internals import FixedTypes
from dynchamfer.compiled.jit import interpreted
from dynchamfer.compiled.simd import aligned_empty
from dynchamfer.core.definitions import A, B, Definition
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.core.metrics import METRICS
from dynchamfer.exact import local_kernels, matching
from dynchamfer.exact.local_kernels import News, Radii, Scratch, Side
from dynchamfer.exact.matching import Matching
from dynchamfer.search.boxes.index import BoxIndex
from dynchamfer.search.boxes.tree import DEEPEST, FANOUT, LEAF
from dynchamfer.search.boxes.walk import new_walk
from dynchamfer.tracking.store import Changes, PointStore

_new_walk = interpreted(new_walk)


class LocalUpdater:
    """Made while the costs are right. It lasts until the store grows or `apply` gives False."""

    def __init__(self, store: PointStore, current: Matching, definition: Definition) -> None:
        self.points, self._matching, self._sources = store.points, current, definition.sources
        self._l1 = METRICS[definition.metric].l1
        self._restructure = FixedTypes(local_kernels.restructure)
        self._update_costs = FixedTypes(local_kernels.update_costs)
        self._indexes = [BoxIndex(store, side, self._l1) for side in (A, B)]
        self._sides = [self._new_side(side) for side in (A, B)]
        self._nowhere, nothing = np.empty((0, store.dim)), np.empty(0, np.int32)
        for side in self._sources:
            self._update_direction(side, News(self.points, self._nowhere, nothing, nothing))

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
            news = News(self.points, departed[1 - side], added[1 - side], added[side])
            if not self._update_direction(side, news):
                return False
        return True

    def _new_side(self, side: int) -> Side:
        index, used, dim = self._indexes[side], side in self._sources, self.points.shape[1]
        if used:
            room = max(each.tree.labels.size for each in self._indexes)
            queue, found = np.empty((2, room), np.int32)
            walk = _new_walk(self._indexes[1 - side].tree, 1.0)
            self._scratch = Scratch(queue, found, np.zeros((dim, LEAF)), np.empty(dim), walk)
        nodes = aligned_empty((used * len(index.tree.children), FANOUT), np.float64)
        leaves = aligned_empty((used * len(index.tree.leaves), LEAF), np.float64)
        return Side(index.tree, index.places, Radii(nodes, leaves, np.zeros(2, np.int64)))

    def _update_tree(self, side: int, removed: Slots, added: Slots) -> Floats:
        """Returns where the removed points were."""
        if not (len(removed) or len(added)):
            return self._nowhere
        departed = np.empty((len(removed), self.points.shape[1]))
        state = self._sides[side], self._matching.costs, self.points
        if not self._restructure(*state, removed, added, departed):
            self._indexes[side].rebuild()
            self._sides[side] = self._new_side(side)
        return departed

    def _update_direction(self, side: int, news: News) -> bool:
        own, targets = self._sides[side], self._sides[1 - side].tree
        if targets.used.item(DEEPEST) >= len(self._scratch.walk.path):
            self._scratch = self._scratch._replace(walk=_new_walk(targets, 1.0))
        return self._update_costs(self._matching, side, own, targets, news, self._scratch, self._l1)
