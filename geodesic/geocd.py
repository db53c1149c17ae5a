"""The GeoCD loss, exact from the few entries of each row that lie below `fill`."""

import torch
from torch import Tensor

from geodesic.batches import Clouds, Lengths, as_pair, check_batch_reduction, reduce_batch
from geodesic.options import Scale, check_options
from geodesic.search import ops
from geodesic.search.graph import Limits, Paths, exact_unit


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
    scales = _scales(pair.y, scale)
    n, m = pair.x.points.shape[1], pair.y.points.shape[1]
    limits = Limits(int(min(hops, n + m - 1)), float(fill), -1.0 if mask is None else float(mask))
    neighbours, paths = ops.paths(
        pair.x, pair.y, scales, int(min(k, n + m - 1)), limits, undirected
    )

    edges = _edge_lengths(torch.cat([pair.x.points, pair.y.points], dim=1), neighbours, scales)
    others = [pair.y.sizes()[:, None].expand(-1, n), pair.x.sizes()[:, None].expand(-1, m)]
    softmins = _softmin(edges, paths, torch.cat(others, dim=1), fill, temperature)
    values = pair.x.mean(softmins[:, :n]) + pair.y.mean(softmins[:, n:])
    return reduce_batch(values, pair, batch_reduction)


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
