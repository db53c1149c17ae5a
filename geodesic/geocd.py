"""The GeoCD loss, and a variant that trains from random weights."""

from typing import Any

import torch
from torch import Tensor

from geodesic.batches import Clouds, Lengths, Pair, as_pair
from geodesic.distances import box_sides, nearest_distances, root, spacing
from geodesic.options import Measure, Scale, Settings, check_anchored_options, check_options
from geodesic.paths.softmins import softmins
from geodesic.reductions import Summing, as_reduction, by_point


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
    point_reduction: str | None = "mean",
    batch_reduction: str | None = "mean",
    weights: Tensor | None = None,
) -> Any:
    """The mean softmin of the geodesic distances from x to y, plus that from y to x.

    A geodesic distance is the shortest path of at most `hops` edges in the k-nearest-neighbour
    graph over both clouds. The value is that of `reference.geocd`, and is usually negative.
    With T the temperature, a point's softmin is -T log sum exp(-d / T) over the other cloud.

    Args:
        x, y: The prediction and the target, of shapes (B, N, D) and (B, M, D), or one pair.
        fill: The distance of a pair with no path, and the cap on every other.
        scale: Lengths are divided by this. "auto" is the longest side of the target's box.
        temperature: T in the softmin.
        mask: The paper's masking. A point with an edge at most this long to the other cloud
            takes no second hop, but still relays other points' paths.
        undirected: Let paths follow edges both ways, as the authors' code does.

    The other arguments are those of `chamfer_loss`.

    >>> geocd_loss(torch.zeros(1, 2), torch.tensor([[0.3, 0.4]]), scale=1.0)
    tensor(1.)
    """
    check_options(k, hops, fill, scale, temperature, mask)
    reduction = as_reduction(point_reduction, batch_reduction, weights)
    pair = as_pair(x, y, x_lengths, y_lengths)
    masking = -1.0 if mask is None else float(mask)
    settings = Settings(
        int(k), int(hops), float(fill), float(temperature), masking, bool(undirected)
    )
    values = softmins(pair.x, pair.y, _scales(pair.y, scale), settings, reduction.summing())
    return reduction.finish(values, pair)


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
    point_reduction: str | None = "mean",
    batch_reduction: str | None = "mean",
    weights: Tensor | None = None,
) -> Any:
    """A GeoCD that trains from random weights. Its value is that of `reference.anchored_geocd`.

    A direction adds: RMS nearest distance + weight * spacing * mean(across - repulsion * within),
    where `across` and `within` are a point's softmins over the other cloud and over its own.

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

    The other arguments are those of `geocd_loss`. A point's term of the anchor is its squared
    distance over the root mean square.

    >>> anchored_geocd_loss(torch.zeros(1, 2), torch.tensor([[3.0, 4.0]]))
    tensor(10.)
    """
    check_anchored_options(k, hops, fill, temperature, repulsion, weight)
    reduction = as_reduction(point_reduction, batch_reduction, weights)
    pair = as_pair(x, y, x_lengths, y_lengths)
    summing = Summing(reduction.summing().points)
    values = _anchor(pair, summing)
    if weight:
        settings = Settings(
            int(k),
            int(hops),
            float(fill),
            float(temperature),
            one_fill=True,
            repulsion=float(repulsion),
        )
        spacings = spacing(pair.y)
        scales = spacings.masked_fill(spacings == 0, 1)
        terms = softmins(
            pair.x, pair.y, scales, settings, Summing(summing.points, None, float(weight))
        )
        values = values.addcmul(terms, spacings if summing.points else spacings[:, None])
    return reduction.finish(values, pair)


def _anchor(pair: Pair, summing: Summing) -> Tensor:
    """Terms whose mean is each direction's root mean square nearest distance, summed."""
    (x, y, _), n = pair, pair.x.points.shape[1]
    squares, _ = nearest_distances(x, y, Measure("sqeuclidean"), Summing())
    sides = zip(squares.split([n, y.points.shape[1]], dim=1), (x, y), strict=True)
    means = [
        side.mean(dim=1) if clouds.lengths is None else side.sum(dim=1) / clouds.lengths
        for side, clouds in sides
    ]
    roots = root(torch.stack(means))
    if summing.points == "mean":
        return roots.sum(dim=0)
    of_x, of_y = roots.masked_fill(roots == 0, 1)
    return summing.apply(squares / by_point(of_x, of_y, squares, n), x, y)


def _scales(target: Clouds, scale: Scale) -> Tensor:
    points = target.points
    if scale != "auto":
        return points.new_full(points.shape[:1], scale)
    if target.lengths is not None:
        points = torch.where(target.present()[..., None], points, points[:, :1].detach())
    longest = box_sides(points).amax(dim=1)
    return longest.masked_fill(longest == 0, 1)
