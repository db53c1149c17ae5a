"""Each point's distance to its nearest neighbour, with gradients."""

from torch import Tensor

from dynchamfer.core.metrics import METRICS
from geodesic.batches import Clouds, joined, soundness
from geodesic.gradients.function import Forms, evaluate
from geodesic.options import Measure
from geodesic.reductions import Summing
from geodesic.runtime.backends import NUMBA, backend
from geodesic.search import ops


def root(squares: Tensor) -> Tensor:
    """The square root, with every derivative 0 at 0."""
    zero = squares == 0
    return squares.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def at_heads(values: Tensor, heads: Tensor) -> Tensor:
    """(B, N + M, D) values at the (B, S, k) heads of edges, as (B, S, k, D)."""
    places = heads.flatten(1).long()[..., None].expand(-1, -1, values.shape[2])
    return values.gather(1, places).unflatten(1, heads.shape[1:])


def edge_lengths(points: Tensor, heads: Tensor, metric: str) -> Tensor:
    """(B, S, k)"""
    difference = points[:, : heads.shape[1], None] - at_heads(points, heads)
    if METRICS[metric].l1:
        return difference.abs().sum(dim=3)
    squares = (difference * difference).sum(dim=3)
    return root(squares) if METRICS[metric].rooted else squares


def _by_kernels(
    x: Clouds, y: Clouds, _: None, measure: Measure, summing: Summing
) -> tuple[Tensor, ...]:
    return ops.nearest(*x, *y, *measure, *summing)


def _by_tensors(
    x: Clouds, y: Clouds, _: None, measure: Measure, summing: Summing
) -> tuple[Tensor, Tensor]:
    heads = ops.neighbours(*x.detach(), *y.detach(), *measure)
    distances = edge_lengths(joined(x, y), heads, measure.metric).squeeze(2)
    return summing.apply(distances * soundness(x, y), x, y), heads


def nearest_distances(
    x: Clouds, y: Clouds, measure: Measure, summing: Summing
) -> tuple[Tensor, Tensor]:
    """The summed distances, and the (B, S, 1) neighbours. Padding is its own neighbour."""
    return evaluate(Forms(_by_kernels, _by_tensors, (measure, summing), measure.metric), x, y)


def spacing(clouds: Clouds) -> Tensor:
    """(B,): the mean distance from a point to the nearest other one, or 0 if there is none."""
    measure = Measure("euclidean", symmetric=False, own=True)
    return nearest_distances(clouds, clouds.detach(), measure, Summing("mean"))[0]


def box_sides(points: Tensor) -> Tensor:
    """Of each cloud's bounding box, with shape (B, D)."""
    if backend(points.device) == NUMBA:  # torch would leave its threads spinning during the search.
        low, high = points.gather(1, ops.extremes(points.detach())).unbind(1)
        return high - low
    axes = points.transpose(1, 2).contiguous()
    return axes.max(dim=2).values - axes.min(dim=2).values
