"""Brute-force neighbours in plain torch operations, for any device. Memory stays bounded."""

from collections.abc import Callable

import torch
from torch import Tensor

Search = Callable[[Tensor, Tensor, Tensor, Tensor, int, bool, bool], tuple[Tensor, Tensor]]

_CHUNK_COSTS = 1 << 24
_MOST_PASSES = 16


def _costs(queries: Tensor, targets: Tensor, l1: bool) -> Tensor:
    """From differences, since `torch.cdist` takes matrix products that cancel."""
    costs = queries.new_zeros(*queries.shape[:2], targets.shape[1])
    for axis in range(queries.shape[2]):
        apart = queries[:, :, None, axis] - targets[:, None, :, axis]
        costs += apart.abs_() if l1 else apart.square_()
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


def k_nearest(
    queries: Tensor,
    queries_present: Tensor,
    targets: Tensor,
    targets_present: Tensor,
    k: int,
    l1: bool,
    own: bool,
) -> tuple[Tensor, Tensor]:
    """The (B, N, k) int32 indices and costs of the nearest present targets, by (cost, index).

    With `own` the targets are the queries, and a point is not its own neighbour. A missing
    neighbour has an infinite cost, and the query's index with `own` and 0 without.
    """
    batch, size, _ = queries.shape
    nearest = queries.new_empty((batch, size, k), dtype=torch.int32)
    lowest, absent = queries.new_empty((batch, size, k)), ~targets_present[:, None]
    step = max(_CHUNK_COSTS // (batch * targets.shape[1]), 1)
    for start in range(0, size, step):
        chunk = slice(start, start + step)
        costs = _costs(queries[:, chunk], targets, l1).masked_fill_(absent, torch.inf)
        if own:
            costs.diagonal(start, 1, 2).fill_(torch.inf)
        lowest[:, chunk], nearest[:, chunk] = _lowest(costs, k)
    missing = ~(lowest.isfinite() & queries_present[..., None])
    filler = torch.arange(size, dtype=torch.int32, device=queries.device)[:, None] * own
    return torch.where(missing, filler, nearest), lowest.masked_fill_(missing, torch.inf)
