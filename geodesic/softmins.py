"""Mean softmins of geodesic distances, from the few entries of each row below `fill`."""

from typing import Any

import torch
from torch import Tensor

from geodesic.batches import Clouds, Pair
from geodesic.options import Settings
from geodesic.search import ops
from geodesic.search.graph import Paths, exact_unit


def mean_softmins(pair: Pair, scales: Tensor, settings: Settings) -> Tensor:
    """(B,): the mean over x plus the mean over y, with lengths divided by `scales`."""
    most = pair.x.points.shape[1] + pair.y.points.shape[1] - 1
    settings = Settings(int(min(settings.k, most)), int(min(settings.hops, most)), *settings[2:])
    arguments = *pair.x, *pair.y, scales, settings
    if ops.uses_numba(pair.x.points.device):
        return _Fused.apply(*arguments)
    return _by_tensors(*arguments)


def _by_tensors(*arguments: Any) -> Tensor:
    """Each pair's loss, with autograd through the gathered edge lengths."""
    x, y, (scales, settings) = Clouds(*arguments[:2]), Clouds(*arguments[2:4]), arguments[4:]
    neighbours, paths = ops.paths(x, y, scales, settings)
    edges = _edge_lengths(torch.cat([x.points, y.points], dim=1), neighbours, scales)
    n, m = x.points.shape[1], y.points.shape[1]
    others = torch.cat([y.sizes()[:, None].expand(-1, n), x.sizes()[:, None].expand(-1, m)], dim=1)
    rest = torch.ones_like(others) if settings.one_fill else others - paths.reached.view_as(others)
    across, within = _softmin(edges, paths, torch.stack([rest, torch.zeros_like(rest)]), settings)
    softmins = across - settings.repulsion * within
    return x.mean(softmins[:, :n]) + y.mean(softmins[:, n:])


class _Fused(torch.autograd.Function):
    """`_by_tensors` from one CPU kernel, which finds the gradient along with the value."""

    @staticmethod
    def forward(
        context: Any,
        x: Tensor,
        x_lengths: Any,
        y: Tensor,
        y_lengths: Any,
        scales: Tensor,
        settings: Settings,
    ) -> Tensor:
        values, *gradients = ops.fused_geocd(
            Clouds(x, x_lengths), Clouds(y, y_lengths), scales, settings
        )
        context.save_for_backward(*gradients, x, x_lengths, y, y_lengths, scales)
        context.settings = settings
        return values

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (by_x, by_y, by_scale, *inputs), factors = context.saved_tensors, upstream[0]
        if not torch.is_grad_enabled():
            each = factors[:, None, None]
            return by_x * each, None, by_y * each, None, by_scale * factors, None
        # The caller wants to differentiate the gradient, so it must come from autograd. A view
        # keeps y's part in the scale from being counted twice.
        x, y, scales = (each.view_as(each).requires_grad_() for each in inputs[::2])
        values = _by_tensors(x, inputs[1], y, inputs[3], scales, context.settings)
        by_x, by_y, by_scale = torch.autograd.grad(
            values, (x, y, scales), factors, create_graph=True
        )
        return by_x, None, by_y, None, by_scale, None


def _edge_lengths(points: Tensor, neighbours: Tensor, scales: Tensor) -> Tensor:
    """(B, N + M, k), over the scale. The gradient of an edge of length 0 is 0."""
    (batch, size, dim), unit = points.shape, exact_unit(scales.detach())
    points = points / unit[:, None, None]
    heads = points.gather(1, neighbours.view(batch, -1, 1).expand(-1, -1, dim))
    apart = heads.view(batch, size, -1, dim) - points[:, :, None]
    return torch.linalg.vector_norm(apart, dim=3) * (unit / scales)[:, None, None]


def _softmin(edges: Tensor, paths: Paths, rest: Tensor, settings: Settings) -> Tensor:
    """Equation 4 for every source, over its paths and `rest` points at `fill`."""
    fill, temperature = settings.fill, settings.temperature
    no_edge, no_path = edges.new_zeros(1), edges.new_full((1,), torch.inf)
    steps = torch.cat([edges.flatten(), no_edge, no_path]).index_select(0, paths.edges.flatten())
    lengths = steps.view(paths.edges.shape).sum(dim=0)
    least = edges.new_full((rest.numel(),), fill)
    least = least.scatter_reduce(0, paths.sources, lengths.detach(), "amin")
    terms = torch.exp((least.index_select(0, paths.sources) - lengths) / temperature)
    sums = (rest.flatten() * torch.exp((least - fill) / temperature)).index_add(
        0, paths.sources, terms
    )
    return (least - temperature * sums.log()).view(rest.shape)
