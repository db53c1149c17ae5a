"""What every search takes and gives."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Ids, Points, Slots

_ROWS = np.arange(4096, dtype=np.int32)  # Shared by all small clouds, so never written to.


class Cloud(NamedTuple):
    """The points `points[rows]`. There is at least one."""

    points: Points
    rows: Slots


class Kept(Cloud):
    """A whole cloud that keeps what is built from it, so its points must never change."""

    @cached_property
    def built(self) -> dict[Any, Any]:
        return {}


def built_once[Built](cloud: Cloud, key: Any, build: Callable[[], Built]) -> Built:
    """Two threads may both build, which does no harm."""
    if not isinstance(cloud, Kept):
        return build()
    return cloud.built[key] if key in cloud.built else cloud.built.setdefault(key, build())


def unbuilt(cloud: Cloud) -> int:
    """How many points count toward the time that building takes."""
    return 0 if isinstance(cloud, Kept) else len(cloud.rows)


class Joined(NamedTuple):
    """Clouds end to end: cloud i is `points[starts[i] : starts[i + 1]]`."""

    points: Points
    starts: Ids

    def part(self, first: int, stop: int) -> "Joined":
        starts = self.starts[first : stop + 1]
        return Joined(self.points[starts[0] : starts[-1]], starts - starts[0])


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


def join(clouds: Points | list[Points]) -> Joined:
    """A stack is not copied."""
    if isinstance(clouds, np.ndarray):
        count, size, dim = clouds.shape
        return Joined(clouds.reshape(-1, dim), size * np.arange(count + 1))
    return Joined(np.concatenate(clouds), np.cumsum([0, *map(len, clouds)]))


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
