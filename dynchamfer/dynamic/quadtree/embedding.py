"""Gaussian projections, which carry l2 distances into l1. They only steer the sampling."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Points, Slots, as_count, check_choice
from dynchamfer.core.metrics import Metric

Projections = int | Literal["auto", "full"]

GROUP = 16
# Keeps every distance among as many points as a tracker can hold within a factor 1 +- 1/2,
# except with probability 2**60 * 2 exp(-FULL / (4 pi)) < 1e-3. See docs/algorithm.md.
FULL = 640
_MOST = 2**16


def projection_count(projections: Projections, dim: int, metric: Metric) -> int:
    """Resolve the option. 0 builds the tree on the coordinates themselves."""
    if not isinstance(projections, str):
        return as_count(projections, "projections", 0, _MOST)
    check_choice(projections, "projections", ("auto", "full"))
    if projections == "full":
        return FULL
    return GROUP if dim > GROUP and not metric.l1 else 0


def gaussian_matrix(dim: int, count: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Shaped [group, axis, projection], and scaled so that E|Gx|_1 = |x|_2."""
    matrix = simd.aligned_empty((-(-count // GROUP), dim, GROUP), np.float32)
    matrix[:] = rng.standard_normal(matrix.shape) * (math.sqrt(math.pi / 2) / max(count, 1))
    return matrix


@kernel
def project(
    points: Points, slots: Slots, matrix: Points, scratch: Floats, projected: Floats
) -> None:
    """Project with a fixed order of operations, so that equal points get equal images."""
    dim, width = points.shape[1], projected.shape[1]
    last = len(slots) - 1
    for group in range(len(matrix)):
        weights = matrix[group]
        # Four points at a time share each load, and hide the latency of the additions.
        for start in range(0, len(slots), 4):
            row0, row1 = points[slots[start]], points[slots[min(start + 1, last)]]
            row2, row3 = points[slots[min(start + 2, last)]], points[slots[min(start + 3, last)]]
            sum0 = sum1 = sum2 = sum3 = simd.full(projected, 0.0, GROUP)
            for axis in range(dim):
                column = simd.to_float64(simd.load(weights, (axis,), GROUP))
                sum0 = simd.multiply_add(column, row0[axis], sum0)
                sum1 = simd.multiply_add(column, row1[axis], sum1)
                sum2 = simd.multiply_add(column, row2[axis], sum2)
                sum3 = simd.multiply_add(column, row3[axis], sum3)
            for offset, total in enumerate((sum0, sum1, sum2, sum3)):
                simd.store(scratch, (0,), total)
                image = projected[slots[min(start + offset, last)], group * GROUP :]
                for lane in range(min(GROUP, width - group * GROUP)):
                    image[lane] = scratch[lane]
