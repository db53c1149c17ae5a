"""One direction of the distance, as the estimators see it."""

import math
import sys

import numpy as np

from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.dynamic import node_sampler
from dynchamfer.dynamic.bounds.anchors import Anchors
from dynchamfer.dynamic.bounds.labels import AN_OCTAVE, ANCHORS, RADII
from dynchamfer.dynamic.quadtree.grid import LOWEST_LEVEL
from dynchamfer.dynamic.quadtree.tree import Quadtree
from dynchamfer.oracles.neighbours import Neighbours
from dynchamfer.search.clouds import whole


class Direction:
    """The points of one set in tree order, their anchors, and a search of the other set.

    A point's *position* counts through the levels from the highest down, and through each level in
    tree order. Those that coincide with a point of the other set come last.
    """

    def __init__(self, tree: Quadtree, source: int, anchors: Anchors, oracle: Neighbours) -> None:
        self.tree, self.source, self.anchors, self.oracle = tree, source, anchors, oracle
        self.metric, self.store = oracle.metric, tree.store
        self.size, self.dim = tree.store.size(source), tree.store.dim
        self.labels, self.label_counts = tree.labels, tree.label_counts[source]
        self.levels, self.counts = tree.levels(source)
        self.noncoincident = sum(self.counts.tolist())

    def select(self, positions: Ids) -> Slots:
        """The Node-Sampler: the points at those positions."""
        return node_sampler.select(self.tree, self.source, self.levels, positions)

    def rooted_levels(self) -> Ids:
        """`levels` in a tree with a root: as in the paper's code, 4 times the longest distance.

        Grids with no top can part an outlier from the rest far above that, and it then takes
        nearly every draw.
        """
        octave = np.flatnonzero(self.anchors.octave_sizes)[-1] * AN_OCTAVE
        label = octave + np.flatnonzero(self.label_counts[octave : octave + AN_OCTAVE])[-1]
        longest = RADII[label // ANCHORS] + self.lengths_to_any(self.anchors.as_queries()).max()
        longest = max(longest, sys.float_info.min)  # Tiny distances may round to 0.
        return np.minimum(self.levels, round(math.log2(4 * longest)) - LOWEST_LEVEL)

    def lengths_to_nearest(self, points: Points) -> Floats:
        """The length from each of any points to the neighbour that the oracle names."""
        return self.metric.lengths(self.oracle.ask(whole(points)))

    def lengths_to_any(self, points: Points) -> Floats:
        """As `lengths_to_nearest`, but to one point of the other set, with no oracle call."""
        others = np.repeat(self.tree.spread(1 - self.source, 1), len(points))
        return self.metric.lengths(self.metric.between(*whole(points), self.store.points, others))
