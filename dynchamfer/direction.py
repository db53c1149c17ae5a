"""One direction of the distance, as the estimators see it."""

from dynchamfer.inputs import Ids, Slots
from dynchamfer.oracles.link import Link
from dynchamfer.quadtree.tree import Quadtree


class Direction:
    """The points of one set in tree order, and an oracle over the other set.

    A point's *position* counts through the levels from the highest down, and through each level in
    tree order. Coincident points come last.
    """

    def __init__(self, tree: Quadtree, source: int, size: int, link: Link, power: int) -> None:
        self._tree, self._source = tree, source
        self.size, self.measure, self.power = size, link.measure, power
        self.levels, self.counts = tree.levels(source)
        self.apart = sum(self.counts.tolist())  # The points that coincide with no other-set point.

    def select(self, positions: Ids) -> Slots:
        return self._tree.select(self._source, self.levels, positions)

    def far_points(self, first: int) -> Slots:
        """Outliers hidden in the levels from the `first`-th on."""
        return self._tree.far_points(self._source, self.levels.item(first) + 1)
