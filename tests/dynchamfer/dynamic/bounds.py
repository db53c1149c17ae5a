"""Checks U against each point's true distance."""

import numpy as np
import pytest

from dynchamfer.dynamic import estimators, tree_sampler
from dynchamfer.dynamic.bounds.by_anchors import AnchorBounds
from dynchamfer.dynamic.bounds.by_cells import CellBounds


def assert_bounds_hold(direction):
    """For each kind of bound: NN <= U at every point, and the sums are those of the points."""
    if not direction.noncoincident:
        return
    kinds = [AnchorBounds(direction, samples, with_far=False) for samples in (1, 200)]
    if not direction.tree.is_projected:
        kinds.append(CellBounds(direction, 200))
    slots = direction.select(np.arange(direction.noncoincident))
    indexes = np.arange(len(direction.levels)).repeat(direction.counts)
    shares, table = tree_sampler.shares(direction, 1.0), np.empty((2, len(slots)))
    for bounds in kinds:
        sums = bounds.sums(0, slots[:0], shares)
        bounds.fill(slots, indexes, table)
        assert (estimators.measure_all(direction) <= table[0]).all()
        assert table.sum(axis=1) == pytest.approx(sums[:2], rel=1e-9, abs=0)
        assert (table[1] / shares[indexes]).max() <= sums.ceiling * (1 + 1e-12)
