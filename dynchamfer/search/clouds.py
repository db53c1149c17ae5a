"""What every search takes and gives."""

from typing import NamedTuple

import numpy as np

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Ids, Points, Slots

_ROWS = np.arange(4096, dtype=np.int32)  # Shared by all small clouds, so never written to.


class Cloud(NamedTuple):
    """The points `points[rows]`. There is at least one."""

    points: Points
    rows: Slots


class Padded(NamedTuple):
    """Pairs of clouds. Their matches have a row for each pair: x's points, then any of y's."""

    x: Points  # [pair, point, axis]
    y: Points
    sizes: Ids  # [pair, x or y]


class Matches(NamedTuple):
    """For each query in turn: its neighbour's row, and the cost."""

    rows: Slots
    costs: Floats


def whole(points: Points) -> Cloud:
    size = len(points)
    return Cloud(points, _ROWS[:size] if size <= len(_ROWS) else np.arange(size, dtype=np.int32))


@kernel
def _counts_from_zero(rows: Slots) -> bool:
    counts = True
    for position in range(len(rows)):
        counts &= rows[position] == position
    return counts


def compact(cloud: Cloud) -> Cloud:
    """The same points, as the first rows of an array."""
    return cloud if _counts_from_zero(cloud.rows) else whole(cloud.points.take(cloud.rows, axis=0))


def room_for(queries: Cloud) -> Matches:
    return Matches(np.empty(len(queries.rows), np.int32), np.empty(len(queries.rows)))
