"""The searches between two arguments of which one has a `Surface`."""

from collections.abc import Callable
from typing import Any

from dynchamfer.compiled.threads import run_each
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.search.clouds import Cloud, Matches, whole
from dynchamfer.search.nearest import find_nearest
from dynchamfer.static.arguments import as_argument
from dynchamfer.static.batches import check_dims
from dynchamfer.static.comparison import Surfaces
from dynchamfer.static.surface import Surface

_Shape = Surface | Cloud
_PAIR_SECONDS = 1e-3


def has_surface(values: Any) -> bool:
    if not isinstance(values, (list, tuple)):
        return isinstance(values, Surface)
    is_one_cloud = len(values) > 0 and _is_point(values[0])
    return not is_one_cloud and any(isinstance(each, Surface) for each in values)


def _is_point(value: Any) -> bool:
    """So that a long list of points is not looked through."""
    return (
        isinstance(value, (list, tuple)) and len(value) > 0 and isinstance(value[0], (int, float))
    )


def _shapes(values: Any, name: str, lengths: Any, metric: Metric) -> tuple[list[_Shape], bool]:
    """The surfaces and clouds in an argument, and whether it is a batch."""
    if not has_surface(values):
        argument = as_argument(values, name, lengths)
        each = argument.each(metric, 1)
        clouds = each if isinstance(each, list) else list(map(whole, each))
        for cloud in clouds:
            check_dims((name, "a surface"), cloud.points.shape[1], 3)
        return list(clouds), argument.is_batch
    if lengths is not None:
        raise ValueError(f"a surface has no padding, so it takes no {name}_lengths")
    if isinstance(values, Surface):
        return [values], False
    parts = [_shapes(each, f"{name}[{at}]", None, metric) for at, each in enumerate(values)]
    if any(is_batch for _, is_batch in parts):
        raise ValueError(f"{name} must be a list of surfaces and clouds, not of batches")
    return [shapes[0] for shapes, _ in parts], True


def _match(source: _Shape, target: _Shape, metric: Metric) -> Matches:
    queries = source.cloud if isinstance(source, Surface) else source
    if isinstance(target, Surface):
        return target.match(queries)
    return find_nearest(queries, target, metric, False)[0]


def search_surfaces[Result](
    arguments: tuple[Any, Any],
    lengths: tuple[Any, Any],
    metric: Metric,
    both_ways: bool,
    finish: Callable[[list[Matches], Surfaces], Result],
) -> Result | list[Result]:
    is_euclidean = metric.has_neighbours_of(METRICS["euclidean"])
    if not is_euclidean and (both_ways or has_surface(arguments[1])):
        raise ValueError(
            f"the distance to a surface is Euclidean, not {metric.words}: pass its `.points`"
        )
    if metric.unit:
        raise ValueError("a surface has no cosine distance: pass its `.points`")
    firsts, a_is_batch = _shapes(arguments[0], "a", lengths[0], metric)
    seconds, b_is_batch = _shapes(arguments[1], "b", lengths[1], metric)
    if a_is_batch and b_is_batch and len(firsts) != len(seconds):
        raise ValueError(f"a has {len(firsts)} clouds and b has {len(seconds)}")

    def search(at: int) -> Result:
        a, b = firsts[at if a_is_batch else 0], seconds[at if b_is_batch else 0]
        found = [_match(*way, metric) for way in ((a, b), (b, a))[: 1 + both_ways]]
        return finish(found, tuple(each if isinstance(each, Surface) else None for each in (a, b)))

    count = len(firsts if a_is_batch else seconds)
    results = run_each(search, range(count), count * _PAIR_SECONDS)
    return results if a_is_batch or b_is_batch else results[0]
