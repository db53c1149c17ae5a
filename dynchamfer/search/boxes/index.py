"""The tree of boxes as Python calls it: one-off searches, and an index that takes updates."""

import numpy as np
from numpy.typing import DTypeLike

from dynchamfer.compiled.threads import run_each, run_ranges
from dynchamfer.core.inputs import Slots
from dynchamfer.search import scan
from dynchamfer.search.boxes import updates
from dynchamfer.search.boxes.tree import LEAF, LEAVES, Boxes, build_tree
from dynchamfer.search.boxes.walk import search_leaves
from dynchamfer.search.clouds import Cloud, Matches, built_once, compact, room_for, unbuilt
from dynchamfer.tracking.store import PointStore, grown

BUILD_SECONDS, SEARCH_SECONDS = 20e-9, 50e-9  # A point, roughly.
# A larger share of changed points is cheaper to take in by building anew.
REBUILD_SHARE = 1 / 8
_TRIAL_LEAVES = 8
_TARGETS_A_VISIT = 50  # Opening a leaf takes about as long as scanning so many.


def build_seconds(dim: int) -> float:
    return BUILD_SECONDS * (0.7 + dim / 10)


def query_seconds(dim: int) -> float:
    return SEARCH_SECONDS * max(dim / 4, 0.7) ** 2


def search_seconds(queries: Boxes) -> float:
    return queries.used.item(LEAVES) * LEAF * query_seconds(queries.leaves.shape[1])


def beats(seconds: float, tree: Boxes, queries: Boxes, l1: bool, matches: Matches) -> bool:
    """Whether `search` should take less time. A trial counts work, so that every run agrees."""
    leaves = queries.used.item(LEAVES)
    visit = _TARGETS_A_VISIT * scan.target_seconds(tree.leaves.shape[1], tree.leaves.itemsize)
    allowed = seconds / visit * _TRIAL_LEAVES / leaves
    for trial in range(_TRIAL_LEAVES):
        leaf = (2 * trial + 1) * leaves // (2 * _TRIAL_LEAVES)
        allowed -= search_leaves(tree, queries, (leaf, leaf + 1), l1, 1.0, matches)
        if allowed < 0:
            return False
    return True


def search(tree: Boxes, queries: Boxes, l1: bool, matches: Matches, slack: float = 1.0) -> bool:
    """Fill `matches` at the queries' labels. False if float32 lacked the range."""

    def work(start: int, stop: int) -> int:
        return search_leaves(tree, queries, (start, stop), l1, slack, matches)

    return all(run_ranges(work, queries.used.item(LEAVES), search_seconds(queries)))


def tree_of(cloud: Cloud, dtype: DTypeLike) -> Boxes:
    return built_once(cloud, np.dtype(dtype), lambda: build_tree(*cloud, dtype))


def build_each(clouds: list[Cloud], dtype: DTypeLike) -> list[Boxes]:
    sizes = list(map(unbuilt, clouds))
    return run_each(
        lambda cloud: tree_of(cloud, dtype), clouds, 2 * (sum(sizes) - max(sizes)) * BUILD_SECONDS
    )


class BoxIndex:
    """A float64 tree over one side of a store, labelled by slot."""

    def __init__(self, store: PointStore, side: int, l1: bool, slack: float = 1.0) -> None:
        self._store, self._side, self._l1, self._slack = store, side, l1, slack
        self.places = np.empty(0, np.int32)
        self.rebuild()

    def rebuild(self) -> None:
        points, slots = self._store.points, self._store.slots(self._side)
        # Enough room for the updates to pay for the next build, and its scan of the store.
        spare = len(slots) // 8 + len(points) // 512 + 64
        self.tree = build_tree(points, slots, np.float64, spare)
        self.places = grown(self.places, len(points))
        updates.note_places(self.tree, 0, self.places)

    def update(self, removed: Slots, added: Slots) -> None:
        points = self._store.points
        if len(removed) + len(added) <= REBUILD_SHARE * self._store.size(self._side):
            self.places = grown(self.places, len(points))
            updates.remove(self.tree, removed, self.places)
            if updates.insert(self.tree, points, added, self.places):
                return
        self.rebuild()

    def nearest(self, queries: Cloud) -> Matches:
        blocks, matches = build_tree(*compact(queries), np.float64), room_for(queries)
        search(self.tree, blocks, self._l1, matches, self._slack)
        return matches
