"""The GeoCD loss, exact from the few entries of each row that lie below `fill`."""

from typing import Any

import torch
from torch import Tensor

from geodesic.batches import Clouds, Lengths, as_pair, check_batch_reduction, reduce_batch
from geodesic.options import Scale, Settings, check_options
from geodesic.search import ops
from geodesic.search.graph import Paths, exact_unit


def geocd_loss(
    x: Tensor,
    y: Tensor,
    *,
    k: int = 5,
    hops: int = 2,
    fill: float = 1.0,
    scale: Scale = "auto",
    temperature: float = 1.0,
    mask: float | None = None,
    undirected: bool = False,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    batch_reduction: str | None = "mean",
) -> Tensor:
    """The mean softmin of the geodesic distances from x to y, plus that from y to x.

    A geodesic distance is the shortest path of at most `hops` edges in the k-nearest-neighbour
    graph over both clouds. The value is that of `reference.geocd`, and is usually negative.

    Args:
        x, y: The prediction and the target, of shapes (B, N, D) and (B, M, D), or one pair.
        fill: The distance of a pair with no path, and the cap on every other.
        scale: Lengths are divided by this. "auto" is the longest side of the target's box.
        temperature: T in the softmin, -T log sum exp(-d / T).
        mask: The paper's masking. A point with an edge at most this long to the other cloud
            takes no second hop, but still relays other points' paths.
        undirected: Let paths follow edges both ways, as the authors' code does.
        x_lengths, y_lengths: Each cloud's number of points. The rest is padding.
        batch_reduction: "mean", "sum", or None for one value a pair.

    >>> geocd_loss(torch.zeros(1, 2), torch.tensor([[0.3, 0.4]]), scale=1.0)
    tensor(1.)
    """
    check_options(k, hops, fill, scale, temperature, mask)
    check_batch_reduction(batch_reduction)
    pair = as_pair(x, y, x_lengths, y_lengths)
    most = pair.x.points.shape[1] + pair.y.points.shape[1] - 1
    settings = Settings(
        *(int(min(k, most)), int(min(hops, most)), float(fill), float(temperature)),
        *(-1.0 if mask is None else float(mask), bool(undirected)),
    )
    arguments = *pair.x, *pair.y, _scales(pair.y, scale), settings
    values = (
        _Fused.apply(*arguments)
        if ops.uses_numba(pair.x.points.device)
        else _by_tensors(*arguments)
    )
    return reduce_batch(values, pair, batch_reduction)


def _by_tensors(*arguments: Any) -> Tensor:
    """Each pair's loss, with autograd through the gathered edge lengths."""
    x, y, (scales, settings) = Clouds(*arguments[:2]), Clouds(*arguments[2:4]), arguments[4:]
    neighbours, paths = ops.paths(x, y, scales, settings)
    edges = _edge_lengths(torch.cat([x.points, y.points], dim=1), neighbours, scales)
    n, m = x.points.shape[1], y.points.shape[1]
    others = torch.cat([y.sizes()[:, None].expand(-1, n), x.sizes()[:, None].expand(-1, m)], dim=1)
    softmins = _softmin(edges, paths, others, settings.fill, settings.temperature)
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


def _scales(target: Clouds, scale: Scale) -> Tensor:
    points = target.points
    if scale != "auto":
        return points.new_full(points.shape[:1], scale)
    if target.lengths is not None:
        points = torch.where(target.present()[..., None], points, points[:, :1].detach())
    axes = points.transpose(1, 2).contiguous()
    longest = (axes.max(dim=2).values - axes.min(dim=2).values).amax(dim=1)
    return torch.where(longest == 0, 1, longest)


def _edge_lengths(points: Tensor, neighbours: Tensor, scales: Tensor) -> Tensor:
    """(B, N + M, k), over the scale. The gradient of an edge of length 0 is 0."""
    (batch, size, dim), unit = points.shape, exact_unit(scales.detach())
    points = points / unit[:, None, None]
    heads = points.gather(1, neighbours.view(batch, -1, 1).expand(-1, -1, dim))
    apart = heads.view(batch, size, -1, dim) - points[:, :, None]
    return torch.linalg.vector_norm(apart, dim=3) * (unit / scales)[:, None, None]


def _softmin(
    edges: Tensor, paths: Paths, others: Tensor, fill: float, temperature: float
) -> Tensor:
    """Equation 4 for every point. `others` is the size of the cloud that it is compared with."""
    no_edge, no_path = edges.new_zeros(1), edges.new_full((1,), torch.inf)
    steps = torch.cat([edges.flatten(), no_edge, no_path]).index_select(0, paths.edges.flatten())
    lengths = steps.view(paths.edges.shape).sum(dim=0)
    least = edges.new_full(paths.reached.shape, fill)
    least = least.scatter_reduce(0, paths.sources, lengths.detach(), "amin")
    terms = torch.exp((least.index_select(0, paths.sources) - lengths) / temperature)
    # Every point that no path reaches lies at `fill`, so together they make one term.
    rest = (others.flatten() - paths.reached) * torch.exp((least - fill) / temperature)
    return (least - temperature * rest.index_add(0, paths.sources, terms).log()).view(others.shape)
