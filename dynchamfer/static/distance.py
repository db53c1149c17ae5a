"""The exact Chamfer distance, and related measures, between two fixed clouds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.core.definitions import define
from dynchamfer.core.inputs import Points
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.search.clouds import Matches, whole
from dynchamfer.search.nearest import find_nearest, find_nearest_each
from dynchamfer.static.batches import Clouds, as_pair
from dynchamfer.static.comparison import Comparison, chamfer_of


def chamfer_distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    metric: str | None = None,
    symmetric: bool | None = None,
    reduction: str | None = None,
    convention: str | None = None,
    a_lengths: ArrayLike | None = None,
    b_lengths: ArrayLike | None = None,
) -> Any:
    """CH(A, B): by default the sum, over a in A, of the Euclidean distance to the nearest b in B.

    Args:
        a, b: Clouds of shape (n, dim) and (m, dim). Either may be a batch: an array of shape
            (clouds, n, dim), or a list of clouds of any sizes. One cloud meets each of a batch.
        metric: "euclidean" (the default), "sqeuclidean", "cityblock" or "cosine".
        symmetric: Add the direction from B to A. False by default.
        reduction: "sum" (the default) or "mean", for each direction.
        convention: Another library's definition, such as "pytorch3d", in place of those three.
        a_lengths, b_lengths: Each cloud's number of points in a padded batch.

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

    pair = as_pair(a, b, a_lengths, b_lengths)
    values = _search_pairs(pair, definition.metric, definition.symmetric, finish)
    return values if type(values) is float else np.array(values, np.float64)


def compare(
    a: ArrayLike,
    b: ArrayLike,
    *,
    metric: str = "euclidean",
    a_lengths: ArrayLike | None = None,
    b_lengths: ArrayLike | None = None,
) -> Any:
    """Search once each way, for per-point distances, Chamfer, Hausdorff and F-score.

    Takes clouds as `chamfer_distance` does. Gives a `Comparison`, or for a batch a list of them.

    >>> comparison = compare([[0, 0], [3, 4]], [[0, 0]])
    >>> comparison.a_to_b, comparison.hausdorff(), comparison.precision(1.0)
    (array([0., 5.]), 5.0, 0.5)
    """
    metric = define(metric, None, None, None).metric
    pair = as_pair(a, b, a_lengths, b_lengths)
    return _search_pairs(pair, metric, True, lambda found: Comparison(metric, *found))


def _prepared(clouds: Any, name: str, metric: Metric) -> Any:
    if isinstance(clouds, list):
        return [metric.prepare(cloud, f"{name}[{index}]") for index, cloud in enumerate(clouds)]
    return metric.prepare(clouds, name)


def _check_dims(first: Points, second: Points) -> None:
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"a has {first.shape[1]} coordinates a point, and b {second.shape[1]}")


def _search_pairs[Result](
    pair: tuple[Clouds, Clouds],
    metric: str,
    both_ways: bool,
    finish: Callable[[list[Matches]], Result],
) -> Result | list[Result]:
    (a, batch_a), (b, batch_b) = pair
    if METRICS[metric].unit:
        a, b = _prepared(a, "a", METRICS[metric]), _prepared(b, "b", METRICS[metric])
    if not (batch_a or batch_b):
        _check_dims(a, b)
        return finish(find_nearest(whole(a), whole(b), METRICS[metric], both_ways))
    if batch_a and batch_b and len(a) != len(b):
        raise ValueError(f"a has {len(a)} clouds and b has {len(b)}")
    firsts, seconds = a if batch_a else [a] * len(b), b if batch_b else [b] * len(a)
    for first, second in zip(firsts, seconds, strict=True):
        _check_dims(first, second)
    return find_nearest_each(firsts, seconds, METRICS[metric], both_ways, finish)
