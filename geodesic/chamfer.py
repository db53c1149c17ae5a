"""Losses on each point's nearest neighbour in the other cloud."""

import math
from typing import Any

import torch
from torch import Tensor

from dynchamfer.core.definitions import Definition, define
from dynchamfer.core.metrics import METRICS
from geodesic.batches import Clouds, Lengths, as_pair, as_tensor, checked_on, joined, unit_vectors
from geodesic.distances import at_heads, nearest_distances
from geodesic.options import Measure, check_not_negative, check_positive
from geodesic.reductions import Summing, as_reduction, by_point

_DENSITY_GUARD = _NORMAL_GUARD = 1e-6
# None is a value of `point_reduction`, so "not given" needs another.
_NOT_GIVEN: Any = "mean, or the convention's"


def resolve_definition(
    metric: str | None, symmetric: bool | None, point_reduction: str | None, convention: str | None
) -> tuple[Definition, str | None]:
    """The definition, and the point reduction, which may be one that no convention has."""
    given = point_reduction != _NOT_GIVEN
    if convention is not None:
        definition = define(metric, symmetric, "mean" if given else None, convention)
        return definition, definition.reduction
    metric = "sqeuclidean" if metric is None else metric
    definition = define(metric, True if symmetric is None else symmetric, None, None)
    return definition, point_reduction if given else "mean"


def chamfer_loss(
    x: Tensor,
    y: Tensor,
    *,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    metric: str | None = None,
    symmetric: bool | None = None,
    point_reduction: str | None = _NOT_GIVEN,
    convention: str | None = None,
    batch_reduction: str | None = "mean",
    weights: Tensor | None = None,
) -> Any:
    """By default the mean squared nearest distance from x to y, plus that from y to x.

    That is equation 1 of the GeoCD paper, and pytorch3d's default.

    Args:
        x, y: Shapes (B, N, D) and (B, M, D), or one pair of shapes (N, D) and (M, D).
        x_lengths, y_lengths: Each cloud's number of points. The rest is padding.
        metric: "sqeuclidean" (the default), "euclidean", "cityblock" or "cosine".
        symmetric: Include the direction from y to x. True by default.
        point_reduction: "mean" (the default), "sum", or "max" for the Hausdorff distance. None
            gives each point's distance, as one tensor for each direction.
        convention: Another library's definition, in place of those three.
        batch_reduction: "mean", "sum", or None for one value a pair.
        weights: A factor for each pair. The batch mean divides by their sum.

    >>> chamfer_loss(torch.tensor([[0.0, 0.0], [3.0, 4.0]]), torch.zeros(1, 2))
    tensor(12.5000)
    """
    definition, points = resolve_definition(metric, symmetric, point_reduction, convention)
    reduction, pair = (
        as_reduction(points, batch_reduction, weights),
        as_pair(x, y, x_lengths, y_lengths),
    )
    chosen, clouds = METRICS[definition.metric], (pair.x, pair.y)
    measure = Measure(definition.metric, definition.symmetric)
    if chosen.unit:
        clouds = unit_vectors(pair.x, "x"), unit_vectors(pair.y, "y")
        measure = Measure("sqeuclidean", definition.symmetric)
    summing = reduction.summing(definition.factor * chosen.factor)
    values, _ = nearest_distances(*clouds, measure, summing)
    return reduction.finish(values, pair)


def normals_loss(
    x: Tensor,
    y: Tensor,
    x_normals: Tensor,
    y_normals: Tensor,
    *,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    symmetric: bool = True,
    oriented: bool = False,
    point_reduction: str | None = "mean",
    batch_reduction: str | None = "mean",
    weights: Tensor | None = None,
) -> Any:
    """The mean of 1 - |cos| between a point's normal and its nearest neighbour's, each way.

    This is the second value that pytorch3d returns. `oriented` takes 1 - cos, so that a flipped
    normal counts as wrong. The other arguments are those of `chamfer_loss`.

    >>> points, up, aside = torch.zeros(1, 2), torch.eye(2)[1:], torch.eye(2)[:1]
    >>> normals_loss(points, points, up, aside)
    tensor(2.)
    """
    reduction = as_reduction(point_reduction, batch_reduction, weights)
    pair, given = as_pair(x, y, x_lengths, y_lengths), []
    for clouds, values, name in ((pair.x, x_normals, "x"), (pair.y, y_normals, "y")):
        tensor, like = as_tensor(values, f"{name}_normals"), clouds.points
        if tensor.shape != like.shape[pair.single :]:
            raise ValueError(f"{name}_normals must have {name}'s shape, not {tuple(tensor.shape)}")
        tensor = clouds.fill_padding(tensor.reshape(like.shape).to(like))
        given.append(Clouds(checked_on(like.device, tensor, f"{name}_normals"), None))
    normals = joined(*given)
    normals = normals * normals.square().sum(2, keepdim=True).clamp(min=_NORMAL_GUARD**2).rsqrt()
    measure = Measure("euclidean", bool(symmetric))
    distances, heads = nearest_distances(pair.x.detach(), pair.y.detach(), measure, Summing())
    cosines = (normals[:, : heads.shape[1]] * at_heads(normals, heads).squeeze(2)).sum(dim=2)
    terms = 1 - (cosines if oriented else cosines.abs())
    return reduction.apply(terms * torch.where(distances.isnan(), distances, 1), pair)


def dcd_loss(
    x: Tensor,
    y: Tensor,
    *,
    alpha: float = 1000.0,
    power: float = 1.0,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    point_reduction: str | None = "mean",
    batch_reduction: str | None = "mean",
    weights: Tensor | None = None,
) -> Any:
    """Density-aware Chamfer distance (Wu et al., 2021), whose `alpha` suits a unit box.

    From P to Q it is the mean of 1 - (|P| / |Q|) exp(-alpha d^2) / c^power, where c points of P
    share that neighbour. The two directions are averaged, so each point's term is half of that.
    If the clouds differ in size a term can be negative, and with a `power` below 1 so can the mean.
    The other arguments are those of `chamfer_loss`.

    >>> dcd_loss(torch.zeros(1, 3), torch.ones(1, 3))
    tensor(1.)
    """
    check_positive(alpha, "alpha")
    check_not_negative(power, "power")
    reduction = as_reduction(point_reduction, batch_reduction, weights)
    pair = as_pair(x, y, x_lengths, y_lengths)
    squares, heads = nearest_distances(pair.x, pair.y, Measure("sqeuclidean"), Summing())
    nearest, ones = heads.squeeze(2).long(), torch.ones_like(squares)
    claims = torch.zeros_like(squares).scatter_add(1, nearest, ones).gather(1, nearest)
    ratio = pair.x.sizes().to(claims) / pair.y.sizes()
    ratios = by_point(ratio, 1 / ratio, squares, pair.x.points.shape[1])
    shares = ratios / (claims**power + _DENSITY_GUARD)
    return reduction.apply(1 - shares * torch.exp(-alpha * squares), pair, 0.5)


def hypercd_loss(
    x: Tensor,
    y: Tensor,
    *,
    alpha: float = 1.0,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    point_reduction: str | None = "mean",
    batch_reduction: str | None = "mean",
    weights: Tensor | None = None,
) -> Any:
    """HyperCD (Lin et al., 2023): the mean of arcosh(1 + alpha d^2), each way.

    The other arguments are those of `chamfer_loss`.

    >>> hypercd_loss(torch.zeros(1, 2), torch.tensor([[3.0, 4.0]]))
    tensor(7.9017)
    """
    check_positive(alpha, "alpha")
    reduction = as_reduction(point_reduction, batch_reduction, weights)
    pair, summing = as_pair(x, y, x_lengths, y_lengths), Summing(factor=math.sqrt(alpha / 2))
    # 2 asinh(d sqrt(alpha / 2)) is the same, and keeps its digits and its gradient near d = 0.
    distances, _ = nearest_distances(pair.x, pair.y, Measure("euclidean"), summing)
    return reduction.apply(distances.asinh(), pair, 2.0)
