"""A cheap sort that makes the peers' trees faster. It needs only NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_TO_SORT = 2_000


def by_cell(points: NDArray[Any]) -> NDArray[Any]:
    """In the order of a grid's cells, which are few enough for NumPy's radix sort."""
    if len(points) < _FEWEST_TO_SORT:
        return points
    axes = points.T[:3]
    side, keys = int(2 ** (16 / len(axes))) - 1, np.zeros(len(points), np.uint16)
    for axis in axes:
        low, high = np.quantile(axis[:: len(axis) // 1000], [0.01, 0.99]).astype(axis.dtype)
        keys *= side
        keys += np.clip((axis - low) * (side / (high - low or 1)), 0, side - 1).astype(np.uint16)
    return points.take(keys.argsort(kind="stable"), axis=0)
