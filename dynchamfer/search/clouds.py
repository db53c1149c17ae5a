"""What every search takes and gives."""

from typing import NamedTuple

import numpy as np

from dynchamfer.inputs import Floats, Points, Slots


class Cloud(NamedTuple):
    """The points `points[rows]`. There is at least one."""

    points: Points
    rows: Slots


class Matches(NamedTuple):
    """For each query in turn: its neighbour's row, and the cost."""

    rows: Slots
    costs: Floats


def whole(points: Points) -> Cloud:
    return Cloud(points, np.arange(len(points), dtype=np.int32))


def compact(cloud: Cloud) -> Cloud:
    """The same points, in an array of their own if they are not one already."""
    points, rows = cloud
    if len(rows) == len(points) and (rows[:-1] < rows[1:]).all():
        return cloud
    return whole(points.take(rows, axis=0))


def room_for(queries: Cloud) -> Matches:
    return Matches(np.empty(len(queries.rows), np.int32), np.empty(len(queries.rows)))
