"""`pairwise`: the Chamfer distance between every two clouds."""

from typing import Any

import numpy as np

from dynchamfer.core.definitions import Definition, define
from dynchamfer.core.inputs import Floats
from dynchamfer.core.metrics import METRICS
from dynchamfer.core.progress import progress
from dynchamfer.search.many.blocks import Collection
from dynchamfer.search.many.totals import all_values
from dynchamfer.static.arguments import as_collections, as_pair, default_metric


def pairwise(
    clouds_a: Any,
    clouds_b: Any = None,
    *,
    metric: str | None = None,
    symmetric: bool | None = None,
    reduction: str | None = None,
    convention: str | None = None,
) -> Floats:
    """The matrix whose entry [i, j] is CH(clouds_a[i], clouds_b[j]).

    Each cloud is prepared once. A long call shows a progress bar if it is on a terminal.

    Args:
        clouds_a, clouds_b: Arrays of shape (clouds, n, dim), lists of clouds of any sizes, or an
            `Index` of either. `clouds_b` is `clouds_a` by default.
        metric, symmetric, reduction, convention: As for `chamfer_distance`.

    >>> pairwise([[[0, 0]], [[0, 0], [3, 4]]])
    array([[0., 0.],
           [5., 0.]])
    """
    clouds_b = clouds_a if clouds_b is None else clouds_b
    metric = default_metric(metric, convention, clouds_a, clouds_b)
    definition = define(metric, symmetric, reduction, convention)
    pair = as_pair(clouds_a, clouds_b, names=("clouds_a", "clouds_b"))
    return matrix(*as_collections(*pair, METRICS[definition.metric]), definition)


def matrix(first: Collection, second: Collection, definition: Definition) -> Floats:
    values, mirrored = np.empty((len(first), len(second))), definition.symmetric and first is second
    directions = 1 if mirrored else len(definition.sources)
    # The side with fewer blocks is kept, and the other passes by.
    swapped = first.block_count < second.block_count
    kept = list((first if swapped else second).blocks())
    with progress(values.size * directions, " searches") as advance:
        for passing in kept if first is second else (second if swapped else first).blocks():
            for held in kept:
                a, b = (held, passing) if swapped else (passing, held)
                if mirrored and b.first < a.first:
                    values[a.rows, b.rows] = values[b.rows, a.rows].T
                else:
                    values[a.rows, b.rows] = all_values(a, b, definition, advance)
    return values
