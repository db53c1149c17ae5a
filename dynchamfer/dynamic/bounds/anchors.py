"""Keeps one set's anchors fitted, and its points labelled."""

from typing import NamedTuple

import numpy as np

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.dynamic.bounds import clustering, labels
from dynchamfer.dynamic.bounds.labels import AN_OCTAVE, OCTAVES
from dynchamfer.dynamic.quadtree.tree import Quadtree
from dynchamfer.tracking.store import PointStore, grown

_SAMPLE = 512
_LEAST_WAIT = 256  # Inserts and moves, which pay for a fit.
# New anchors mean a pass over the set, so they must shorten the radii by this much.
_GAIN = 0.95

_END = -1
_NEXT, _PREVIOUS = 0, 1  # Columns of `links`.


class Fit(NamedTuple):
    """All that a saved tracker holds of a set's anchors."""

    anchors: Floats  # No rows before the first point.
    set_size: int  # When they were last checked.
    due: int  # The count of writes at which they are checked again.


@kernel
def _link(slots: Slots, point_labels: Slots, links: Slots, heads: Slots, sizes: Slots) -> None:
    for slot in slots:
        octave = point_labels[slot] // AN_OCTAVE
        links[slot, _NEXT], links[slot, _PREVIOUS] = heads[octave], _END
        if heads[octave] != _END:
            links[heads[octave], _PREVIOUS] = slot
        heads[octave] = slot
        sizes[octave] += 1


@kernel
def _unlink(slots: Slots, point_labels: Slots, links: Slots, heads: Slots, sizes: Slots) -> None:
    for slot in slots:
        octave = point_labels[slot] // AN_OCTAVE
        after, before = links[slot, _NEXT], links[slot, _PREVIOUS]
        if after != _END:
            links[after, _PREVIOUS] = before
        if before != _END:
            links[before, _NEXT] = after
        else:
            heads[octave] = after
        sizes[octave] -= 1


@kernel
def _list(links: Slots, heads: Slots, found: Slots) -> None:
    total = 0
    for slot in heads:
        while slot != _END:
            found[total], slot = slot, links[slot, _NEXT]
            total += 1


class Anchors:
    """The points of each octave are in a linked list, so that far ones are found at once."""

    fit: Fit

    def __init__(self, store: PointStore, tree: Quadtree, side: int, l1: bool, fit: Fit) -> None:
        self._store, self._tree, self._side, self._l1 = store, tree, side, l1
        self._links = np.empty((0, 2), np.int32)
        self._start(fit)

    def remove(self, slots: Slots) -> None:
        _unlink(slots, self._tree.labels, self._links, self._heads, self.octave_sizes)

    def add(self, slots: Slots) -> None:
        """Label points, which the tree must not hold yet."""
        if len(self.fit.anchors):
            self._links = grown(self._links, len(self._store.points))
            labels.fill(self._axes, self._store.points, slots, self._l1, self._tree.labels)
            _link(slots, self._tree.labels, self._links, self._heads, self.octave_sizes)

    def refit_if_due(self, writes: int) -> None:
        """`writes` counts the set's inserts and moves."""
        store, side, (old, old_size, due) = self._store, self._side, self.fit
        size = store.size(side)
        if not size or (writes < due and (old_size >= _SAMPLE or size < 2 * old_size)):
            return
        sample = store.points[self._tree.spread(side, min(size, _SAMPLE))]
        fit = Fit(clustering.k_means(sample, self._l1), size, writes + max(size, _LEAST_WAIT))
        if len(old):
            new, present = (
                clustering.spread_around(each, sample, self._l1) for each in (fit.anchors, old)
            )
            if new >= _GAIN * present:
                self.fit = fit._replace(anchors=old)
                return
        self._tree.count_labels(side, slots := store.slots(side), -1)
        self._start(fit)
        self.add(slots)
        self._tree.count_labels(side, slots, 1)

    def as_queries(self) -> Points:
        """In the points' own precision if that loses nothing, to share their compiled search."""
        return self._narrowed if self._store.points.itemsize == 4 else self.fit.anchors

    def from_octave(self, octave: int, count: int) -> Slots:
        """The `count` points in that octave or a higher one, oldest first."""
        found = np.empty(count, np.int32)
        _list(self._links, self._heads[octave:], found)
        return found[self._store.ids[found].argsort()]

    def _start(self, fit: Fit) -> None:
        self._heads = np.full(OCTAVES, _END, np.int32)
        self.octave_sizes = np.zeros(OCTAVES, np.int32)
        if len(fit.anchors):
            self._axes = labels.by_axis(fit.anchors)
            with np.errstate(over="ignore"):
                narrowed = fit.anchors.astype(np.float32)
            self._narrowed = narrowed if (narrowed == fit.anchors).all() else fit.anchors
        self.fit = fit
