"""A point's distance from a subspace near which most points lie: one more axis for the tree.

In high dimensions a cell's side says little about a point's nearest distance, and this says much.
As the widest axis it leads the tree's order, and so the strata. Two points differ in it by at most
their distance, so near points still share small cells. It only steers the sampling.
"""

import math
from typing import NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.centre import robust_centre
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.dynamic.quadtree.embedding import GROUP, project

# About three halvings ahead of the projections. The error is much the same from 4 to 16.
WEIGHT = 8.0
# Fewer points do not repay the fit.
FEWEST_POINTS = 1024
_SAMPLE, _POWER_STEPS = 512, 3


class Subspace(NamedTuple):
    centre: Floats
    matrix: Floats  # The directions, as `project` takes them.
    image: Floats  # The centre's coordinates along them.


def fit(points: Points, slots: Slots) -> Floats:
    """Rows: a centre, and then GROUP orthonormal directions of large spread."""
    slots = slots[:: -(-len(slots) // _SAMPLE)]
    sample = points[slots] - (centre := robust_centre(points, slots)[0])
    # At equal lengths, no outlier takes a direction for itself.
    sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1e-100)
    directions = sample[:: len(sample) // GROUP][:GROUP].T
    for _ in range(_POWER_STEPS):
        directions = np.linalg.qr(sample.T @ (sample @ directions)).Q
    return np.vstack([centre, directions.T])


def prepare(basis: Floats) -> Subspace:
    matrix = simd.aligned_empty((1, basis.shape[1], GROUP), np.float64)
    matrix[0] = basis[1:].T
    # Not by BLAS, whose rounding can differ between this process and one that loads its state.
    return Subspace(basis[0].copy(), matrix, (basis[1:] * basis[0]).sum(axis=1))


@inline
def _square(point: Points, centre: Floats, scratch: Floats) -> float:
    """In a fixed order, so that a point gets the same value as float32 and as float64."""
    whole, sums = len(point) // GROUP * GROUP, simd.full(centre, 0.0, GROUP)
    for axis in range(0, whole, GROUP):
        offset = simd.to_float64(simd.load(point, (axis,), GROUP)) - simd.load(
            centre, (axis,), GROUP
        )
        sums = simd.multiply_add(offset, offset, sums)
    simd.store(scratch, (0,), sums)
    total = 0.0
    for lane in range(GROUP):
        total += scratch[lane]
    for axis in range(whole, len(point)):
        total += (point[axis] - centre[axis]) ** 2
    return total


@kernel
def project_with_distance(
    subspace: Subspace,
    points: Points,
    slots: Slots,
    matrix: Points,
    scratch: Floats,
    projected: Floats,
) -> None:
    """Like `project` for GROUP projections, with the weighted distance in one more column."""
    for start in range(0, len(slots), 4):
        few = slots[start : start + 4]
        project(points, few, subspace.matrix, scratch, projected)
        for slot in few:
            square = _square(points[slot], subspace.centre, scratch)
            for direction in range(GROUP):
                square -= (projected[slot, direction] - subspace.image[direction]) ** 2
            projected[slot, GROUP] = WEIGHT * math.sqrt(max(square, 0.0))
        project(points, few, matrix, scratch, projected)
