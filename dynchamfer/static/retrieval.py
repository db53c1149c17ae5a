"""`nearest_clouds`: the lowest entries in each row of `pairwise`, without the matrix."""

from typing import Any

from dynchamfer.core.definitions import define
from dynchamfer.core.inputs import Floats, Ids, as_count
from dynchamfer.core.metrics import METRICS
from dynchamfer.core.progress import progress
from dynchamfer.search.many.nearest import Searcher
from dynchamfer.static.arguments import as_collections, as_pair, default_metric


def nearest_clouds(
    queries: Any,
    clouds: Any,
    k: int = 1,
    *,
    metric: str | None = None,
    symmetric: bool | None = None,
    reduction: str | None = None,
    convention: str | None = None,
) -> tuple[Floats, Ids]:
    """For each query, the `k` clouds with the lowest CH(query, cloud).

    The result is that of a stable sort of each row of `pairwise(queries, clouds)`, bit for bit. In
    up to 8 dimensions, lower bounds rule out most pairs unmeasured. Blocks of clouds run wherever
    `joblib.parallel_config` says.

    Args:
        queries, clouds: As for `pairwise`. One cloud counts as a batch of one.
        k: From 1 to the number of clouds.
        metric, symmetric, reduction, convention: As for `chamfer_distance`.

    Returns:
        The values and the clouds' rows, each of shape (queries, k), with the nearest first.

    >>> nearest_clouds([[[3, 4]]], [[[0, 0]], [[3, 3]], [[3, 5]]], k=2)
    (array([[1., 1.]]), array([[1, 2]]))
    """
    metric = default_metric(metric, convention, queries, clouds)
    definition = define(metric, symmetric, reduction, convention)
    pair = as_pair(queries, clouds, names=("queries", "clouds"))
    first, second = as_collections(*pair, METRICS[definition.metric])
    k = as_count(k, "k", 1, len(second))
    with progress(len(first) * len(second), " pairs") as advance:
        values, rows = Searcher([first, second], definition, advance).nearest(first, second, k)
    return values, rows
