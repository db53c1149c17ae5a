"""The exact Chamfer distance, and related measures, between two fixed clouds."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.core.definitions import define
from dynchamfer.core.inputs import Floats, Points
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.search.clouds import Cloud, Matches
from dynchamfer.search.nearest import MOST_BOX_DIMS, find_nearest, find_nearest_each
from dynchamfer.static.arguments import Argument, as_collections, as_pair, default_metric
from dynchamfer.static.batches import check_dims
from dynchamfer.static.comparison import Comparison, Surfaces, chamfer_of, for_sources
from dynchamfer.static.index import Index
from dynchamfer.static.matrix import matrix
from dynchamfer.static.surface import Surface
from dynchamfer.static.surface_pairs import has_surface, search_surfaces

# A type checker takes an array of unknown shape for one cloud.
type _OneCloud = np.ndarray[tuple[int, int], Any] | Sequence[Sequence[float]] | Surface
type _Input = ArrayLike | Surface | Sequence[ArrayLike | Surface]


@overload
def chamfer_distance(a: _OneCloud, b: _OneCloud, **options: Any) -> float: ...
@overload
def chamfer_distance(a: _Input, b: _Input, **options: Any) -> float | Floats: ...
def chamfer_distance(  # type: ignore[misc]
    a: _Input,
    b: _Input,
    *,
    metric: str | None = None,
    symmetric: bool | None = None,
    reduction: str | None = None,
    convention: str | None = None,
    a_lengths: ArrayLike | None = None,
    b_lengths: ArrayLike | None = None,
) -> float | Floats:
    """CH(A, B): by default the sum, over a in A, of the Euclidean distance to the nearest b in B.

    Args:
        a, b: Clouds of shape (n, dim) and (m, dim). Either may be a batch: an array of shape
            (clouds, n, dim), or a list of clouds of any sizes. One cloud meets each of a batch.
            An `Index` stands for its cloud or batch. A `Surface` may stand for any cloud.
        metric: "euclidean" (the default), "sqeuclidean", "cityblock" or "cosine".
        symmetric: Add the direction from B to A. False by default.
        reduction: "sum" (the default) or "mean", for each direction. Where a surface's samples
            are a source, the default is the mean.
        convention: Another library's definition, such as "pytorch3d", in place of those three.
        a_lengths, b_lengths: Each cloud's number of points in a padded batch.

    Returns:
        A float, or for a batch an array with one value a pair.

    >>> chamfer_distance([[0, 0], [3, 4]], [[0, 0]])
    5.0
    >>> chamfer_distance([[0, 0], [3, 4]], [[0, 0]], convention="pytorch3d")
    12.5
    """
    definition = define(default_metric(metric, convention, a, b), symmetric, reduction, convention)
    chosen, lengths = METRICS[definition.metric], (a_lengths, b_lengths)
    if has_surface(a) or has_surface(b):

        def total(found: list[Matches], surfaces: Surfaces) -> float:
            own = for_sources(definition, not (reduction or convention), surfaces)
            return chamfer_of([matches.costs for matches in found], own)

        return _as_result(search_surfaces((a, b), lengths, chosen, definition.symmetric, total))
    first, second = as_pair(a, b, lengths)
    if first.is_batch != second.is_batch and (
        _suits_matrix(first, second) or _suits_matrix(second, first)
    ):
        return matrix(*as_collections(first, second, chosen), definition).ravel()

    def finish(found: list[Matches]) -> float:
        return chamfer_of([matches.costs for matches in found], definition)

    return _as_result(_search_pairs(first, second, chosen, definition.symmetric, finish))


def _as_result(values: float | list[float]) -> float | Floats:
    return values if type(values) is float else np.array(values, np.float64)


@overload
def compare(a: _OneCloud, b: _OneCloud, **options: Any) -> Comparison: ...
@overload
def compare(a: _Input, b: _Input, **options: Any) -> Comparison | list[Comparison]: ...
def compare(  # type: ignore[misc]
    a: _Input,
    b: _Input,
    *,
    metric: str | None = None,
    a_lengths: ArrayLike | None = None,
    b_lengths: ArrayLike | None = None,
) -> Comparison | list[Comparison]:
    """Search once each way, for per-point distances, Chamfer, Hausdorff and F-score.

    Args:
        a, b, metric, a_lengths, b_lengths: As for `chamfer_distance`.

    Returns:
        A `Comparison`, or for a batch a list of them.

    >>> comparison = compare([[0, 0], [3, 4]], [[0, 0]])
    >>> comparison.a_to_b, comparison.hausdorff(), comparison.precision(1.0)
    (array([0., 5.]), 5.0, 0.5)
    """
    name = define(default_metric(metric, None, a, b), None, None, None).metric
    lengths = a_lengths, b_lengths

    def finish(found: list[Matches], surfaces: Surfaces = (None, None)) -> Comparison:
        return Comparison(name, found[0], found[1], surfaces)

    if has_surface(a) or has_surface(b):
        return search_surfaces((a, b), lengths, METRICS[name], True, finish)
    return _search_pairs(*as_pair(a, b, lengths), METRICS[name], True, finish)


def _search_pairs[Result](
    a: Argument,
    b: Argument,
    metric: Metric,
    both_ways: bool,
    finish: Callable[[list[Matches]], Result],
) -> Result | list[Result]:
    if not (a.is_batch or b.is_batch):
        first, second = a.cloud(metric), b.cloud(metric)
        check_dims(("a", "b"), first.points.shape[1], second.points.shape[1])
        return finish(find_nearest(first, second, metric, both_ways))
    if a.is_batch and b.is_batch and len(a.clouds) != len(b.clouds):
        raise ValueError(f"a has {len(a.clouds)} clouds and b has {len(b.clouds)}")
    count = len(a.clouds if a.is_batch else b.clouds)
    firsts, seconds = a.each(metric, count), b.each(metric, count)
    for dims in zip(_dims(firsts), _dims(seconds), strict=True):
        check_dims(("a", "b"), *dims)
    return find_nearest_each(firsts, seconds, metric, both_ways, finish)


def _dims(clouds: Points | list[Cloud]) -> list[int]:
    if isinstance(clouds, np.ndarray):
        return [clouds.shape[2]] * len(clouds)
    return [cloud.points.shape[1] for cloud in clouds]


def _suits_matrix(one: Argument, many: Argument) -> bool:
    """Whether one cloud had best meet a batch as `pairwise` would have it."""
    if one.is_batch or not many.is_batch or len(many.clouds) == 0:
        return False
    return isinstance(many.clouds, Index) or many.clouds[0].shape[1] > MOST_BOX_DIMS
