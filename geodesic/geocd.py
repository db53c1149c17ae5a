"""The GeoCD loss, and a variant that trains from random weights."""

import torch
from torch import Tensor

from geodesic.batches import Clouds, Lengths, as_pair, check_batch_reduction, reduce_batch
from geodesic.chamfer import rms_chamfer, spacing
from geodesic.options import Scale, Settings, check_anchored_options, check_options
from geodesic.softmins import mean_softmins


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
    masking = -1.0 if mask is None else float(mask)
    settings = Settings(k, hops, float(fill), float(temperature), masking, bool(undirected))
    values = mean_softmins(pair, _scales(pair.y, scale), settings)
    return reduce_batch(values, pair, batch_reduction)


def anchored_geocd_loss(
    x: Tensor,
    y: Tensor,
    *,
    k: int = 5,
    hops: int = 2,
    fill: float = 3.0,
    temperature: float = 1.0,
    repulsion: float = 0.75,
    weight: float = 0.5,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    batch_reduction: str | None = "mean",
) -> Tensor:
    """A GeoCD that trains from random weights. Its value is that of `reference.anchored_geocd`.

    The anchor, each direction's root mean square nearest distance, pulls on every point. The
    geodesic term acts within a few spacings, where a spacing is the mean distance from a target
    point to its nearest neighbour. The loss is in the clouds' unit of length, and may be negative.

    Args:
        x, y: The prediction and the target, of shapes (B, N, D) and (B, M, D), or one pair.
        fill: In spacings. Longer paths are left out, and one point is taken to lie this far off.
        temperature: In spacings.
        repulsion: The share of the softmin over a point's own cloud that is taken off, so that
            points gain less by crowding together.
        weight: Of the geodesic term. 0 leaves the anchor alone, and builds no graph.

    The other arguments are those of `geocd_loss`.

    >>> anchored_geocd_loss(torch.zeros(1, 2), torch.tensor([[3.0, 4.0]]))
    tensor(10.)
    """
    check_anchored_options(k, hops, fill, temperature, repulsion, weight)
    check_batch_reduction(batch_reduction)
    pair = as_pair(x, y, x_lengths, y_lengths)
    values = rms_chamfer(pair)
    if weight:
        settings = Settings(
            k, hops, float(fill), float(temperature), one_fill=True, repulsion=float(repulsion)
        )
        spacings = spacing(pair.y)
        softmins = mean_softmins(pair, torch.where(spacings == 0, 1, spacings), settings)
        values = values + weight * spacings * softmins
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
