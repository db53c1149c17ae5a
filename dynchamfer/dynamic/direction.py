"""One direction of the distance, as the estimators see it."""

from dynchamfer.core.inputs import Ids, Slots
from dynchamfer.dynamic import node_sampler
from dynchamfer.dynamic.quadtree.tree import Quadtree
from dynchamfer.oracles.adapters import Adapter


class Direction:
    """The points of one set in tree order, and an oracle over the other set.

    A point's *position* counts through the levels from the highest down, and through each level in
    tree order. Those that coincide with a point of the other set come last.
    """

    def __init__(self, tree: Quadtree, source: int, size: int, oracle: Adapter, power: int) -> None:
        self._tree, self._source = tree, source
        self.size, self.measure, self.power = size, oracle.measure, power
        self.levels, self.counts = tree.levels(source)
        self.noncoincident = sum(self.counts.tolist())

    def select(self, positions: Ids) -> Slots:
        """The Node-Sampler: the points at sorted positions."""
        return node_sampler.select(self._tree, self._source, self.levels, positions)

    def far_points(self, first: int) -> Slots:
        """Outliers hidden in the levels from the `first`-th on."""
        return self._tree.far_points(self._source, self.levels.item(first) + 1)
