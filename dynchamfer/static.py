"""The exact Chamfer distance, and related measures, between two fixed clouds."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.comparison import Comparison, chamfer_of
from dynchamfer.compiled.threads import run_each
from dynchamfer.definitions import define
from dynchamfer.inputs import Points, as_cloud, as_floats
from dynchamfer.search.clouds import Matches, whole
from dynchamfer.search.nearest import find_nearest

Result = TypeVar("Result")

_POINT_SECONDS = 50e-9


def chamfer_distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    metric: str | None = None,
    symmetric: bool | None = None,
    reduction: str | None = None,
    convention: str | None = None,
) -> Any:
    """CH(A, B): by default the sum, over a in A, of the Euclidean distance to the nearest b in B.

    Args:
        a, b: Clouds of shape (n, dim) and (m, dim). Either may be a batch: an array of shape
            (clouds, n, dim), or a list of clouds of any sizes. One cloud meets each of a batch.
        metric: "euclidean" (the default), "sqeuclidean" or "cityblock".
        symmetric: Add the direction from B to A. False by default.
        reduction: "sum" (the default) or "mean", for each direction.
        convention: Another library's definition, such as "pytorch3d", in place of those three.

    Returns:
        A float, or for a batch an array with one value a pair.

    >>> chamfer_distance([[0, 0], [3, 4]], [[0, 0]])
    5.0
    >>> chamfer_distance([[0, 0], [3, 4]], [[0, 0]], convention="pytorch3d")
    12.5
    """
    definition = define(metric, symmetric, reduction, convention)

    def finish(found: list[Matches]) -> float:
        return chamfer_of([matches.costs for matches in found], definition)

    values, batched = _search_pairs(a, b, definition.metric, definition.symmetric, finish)
    return np.array(values, np.float64) if batched else values[0]


def compare(a: ArrayLike, b: ArrayLike, *, metric: str = "euclidean") -> Any:
    """Search once each way, for per-point distances, Chamfer, Hausdorff and F-score.

    Takes clouds as `chamfer_distance` does. Gives a `Comparison`, or for a batch a list of them.

    >>> comparison = compare([[0, 0], [3, 4]], [[0, 0]])
    >>> comparison.a_to_b, comparison.hausdorff(), comparison.precision(1.0)
    (array([0., 5.]), 5.0, 0.5)
    """
    metric = define(metric, None, None, None).metric
    results, batched = _search_pairs(a, b, metric, True, lambda found: Comparison(metric, *found))
    return results if batched else results[0]


def _as_clouds(values: Any, name: str) -> tuple[list[Points], bool]:
    """Give the clouds, and whether they came as a batch."""
    if isinstance(values, list | tuple):
        batched = len(values) > 0 and np.ndim(values[0]) == 2
    else:
        values = as_floats(values, name)
        batched = values.ndim == 3
    if batched:
        return [as_cloud(cloud, f"{name}[{index}]") for index, cloud in enumerate(values)], True
    return [as_cloud(values, name)], False


def _search_pairs(
    a: Any, b: Any, metric: str, both_ways: bool, finish: Callable[[list[Matches]], Result]
) -> tuple[list[Result], bool]:
    (firsts, batch_a), (seconds, batch_b) = _as_clouds(a, "a"), _as_clouds(b, "b")
    if batch_a and batch_b and len(firsts) != len(seconds):
        raise ValueError(f"a has {len(firsts)} clouds and b has {len(seconds)}")
    firsts, seconds = (
        firsts if batch_a else firsts * len(seconds),
        seconds if batch_b else seconds * len(firsts),
    )
    pairs, points = list(zip(firsts, seconds, strict=True)), 0
    for first, second in pairs:
        if first.shape[1] != second.shape[1]:
            raise ValueError(f"a has {first.shape[1]} coordinates a point, and b {second.shape[1]}")
        points += len(first) + len(second)

    def search(pair: tuple[Points, Points]) -> Result:
        return finish(find_nearest(whole(pair[0]), whole(pair[1]), metric, both_ways))

    return run_each(search, pairs, points * _POINT_SECONDS), batch_a or batch_b
