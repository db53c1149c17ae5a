"""Brute-force neighbours in plain torch operations, for any device. Memory stays bounded."""

import torch
from torch import Tensor

from dynchamfer.core.metrics import METRICS
from geodesic.batches import Clouds, joined
from geodesic.options import Measure
from geodesic.paths.graph import exact_unit

_CHUNK_COSTS = 1 << 24
_MOST_PASSES = 16


def _costs(queries: Tensor, targets: Tensor, l1: bool) -> Tensor:
    """From differences, since `torch.cdist` takes matrix products that cancel."""
    costs = queries.new_zeros(*queries.shape[:2], targets.shape[1])
    for axis in range(queries.shape[2]):
        difference = queries[:, :, None, axis] - targets[:, None, :, axis]
        costs += difference.abs_() if l1 else difference.square_()
    return costs


def _lowest(costs: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk` leaves the order of ties open, while `min` and a stable sort take the first."""
    if k > _MOST_PASSES:
        values, columns = costs.sort(dim=2, stable=True)
        return values[..., :k], columns[..., :k]
    found = []
    for _ in range(k):
        found.append(costs.min(dim=2, keepdim=True))
        costs.scatter_(2, found[-1].indices, torch.inf)
    return torch.cat([each.values for each in found], 2), torch.cat(
        [each.indices for each in found], 2
    )


def _k_nearest(
    queries: Tensor, targets: Tensor, present: Tensor, k: int, l1: bool
) -> tuple[Tensor, Tensor]:
    """The (B, N, k) rows and costs of the nearest present targets, by (cost, row).

    A point is not its own neighbour, and a missing one has a cost that is not finite.
    """
    batch, size, _ = queries.shape
    nearest = queries.new_empty((batch, size, k), dtype=torch.int32)
    lowest, absent = queries.new_empty((batch, size, k)), ~present[:, None]
    step = max(_CHUNK_COSTS // (batch * targets.shape[1]), 1)
    for start in range(0, size, step):
        chunk = slice(start, start + step)
        costs = _costs(queries[:, chunk], targets, l1).masked_fill_(absent, torch.inf)
        if queries is targets:
            costs.diagonal(start, 1, 2).fill_(torch.inf)
        lowest[:, chunk], nearest[:, chunk] = _lowest(costs, k)
    return nearest, lowest


def _or_itself(heads: Tensor, found: Tensor) -> Tensor:
    rows = torch.arange(heads.shape[1], dtype=heads.dtype, device=heads.device)
    return torch.where(found, heads, rows[:, None])


def _own_neighbours(points: Tensor, present: Tensor, k: int, l1: bool) -> tuple[Tensor, Tensor]:
    heads, costs = _k_nearest(points, points, present, k, l1)
    found = costs.isfinite() & present[..., None]
    return _or_itself(heads, found), costs.masked_fill_(~found, torch.inf)


def neighbours(x: Clouds, y: Clouds, measure: Measure) -> Tensor:
    """(B, S, 1): each source's nearest point. Padding, and a point with none, get themselves."""
    l1, x_present, y_present = METRICS[measure.metric].l1, x.present(), y.present()
    if measure.own:
        return _own_neighbours(x.points, x_present, 1, l1)[0]
    first, second = x.points.detach(), y.points.detach()  # Two objects, even for one cloud.
    heads, present = _k_nearest(first, second, y_present, 1, l1)[0] + first.shape[1], x_present
    if measure.symmetric:
        heads = torch.cat([heads, _k_nearest(second, first, x_present, 1, l1)[0]], dim=1)
        present = torch.cat([x_present, y_present], dim=1)
    return _or_itself(heads, present[..., None])


def knn_graph(x: Clouds, y: Clouds, scales: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The (B, N + M, k) heads of each point's edges, and their lengths over the scale.

    A missing edge is infinitely long, and leads to the point itself.
    """
    unit, present = exact_unit(scales), torch.cat([x.present(), y.present()], dim=1)
    heads, squares = _own_neighbours(joined(x, y) / unit[:, None, None], present, k, False)
    return heads, squares.sqrt_().div_((scales / unit)[:, None, None])
