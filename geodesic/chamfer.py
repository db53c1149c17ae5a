"""Losses on each point's nearest neighbour in the other cloud."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dynchamfer.definitions import Definition, define
from dynchamfer.inputs import check_choice
from geodesic.batches import (
    Clouds,
    Lengths,
    Pair,
    as_pair,
    as_tensor,
    check_batch_reduction,
    reduce_batch,
)
from geodesic.options import check_not_negative, check_positive
from geodesic.search import ops

_DENSITY_GUARD = _NORMAL_GUARD = 1e-6
# None is a value of `point_reduction`, so "not given" needs another.
_NOT_GIVEN: Any = "mean, or the convention's"


class _Direction(NamedTuple):
    source: Clouds
    target: Clouds
    nearest: Tensor  # (B, N)

    def at_nearest(self, values: Tensor) -> Tensor:
        """The target's (B, M, D) values, as (B, N, D)."""
        return values.gather(1, self.nearest[..., None].expand(-1, -1, values.shape[2]))

    def distances(self, metric: str) -> Tensor:
        """(B, N), with 0 in the padding. The gradient at a distance of 0 is 0."""
        apart = self.source.points - self.at_nearest(self.target.points)
        if metric == "sqeuclidean":
            return self.source.zero_padding((apart * apart).sum(dim=2))
        order = 1 if metric == "cityblock" else 2
        return self.source.zero_padding(torch.linalg.vector_norm(apart, order, dim=2))


def _directions(pair: Pair, metric: str = "euclidean", symmetric: bool = True) -> list[_Direction]:
    in_y, in_x = ops.nearest(pair.x, pair.y, metric == "cityblock", symmetric)
    return [_Direction(pair.x, pair.y, in_y), _Direction(pair.y, pair.x, in_x)][: 1 + symmetric]


def rms_chamfer(pair: Pair) -> Tensor:
    """(B,): the root mean square of the nearest distances each way, added."""
    forward, backward = (
        torch.linalg.vector_norm(each.distances("euclidean"), dim=1)
        / each.source.sizes().to(pair.x.points).sqrt()
        for each in _directions(pair)
    )
    return forward + backward


def spacing(clouds: Clouds) -> Tensor:
    """(B,): the mean distance from a point to the nearest other one, or 0 if there is none."""
    return clouds.mean(_Direction(clouds, clouds, ops.nearest_other(clouds)).distances("euclidean"))


def resolve_definition(
    metric: str | None, symmetric: bool | None, point_reduction: str | None, convention: str | None
) -> tuple[Definition, str | None]:
    """The definition, and the point reduction, which may be one that no convention has."""
    given = point_reduction != _NOT_GIVEN
    if convention is not None:
        definition = define(metric, symmetric, "mean" if given else None, convention)
        return definition, definition.reduction
    if given and point_reduction is not None:
        check_choice(point_reduction, "point_reduction, unless it is None,", ("mean", "sum", "max"))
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
        metric: "sqeuclidean" (the default), "euclidean" or "cityblock".
        symmetric: Include the direction from y to x. True by default.
        point_reduction: "mean" (the default), "sum", or "max" for the Hausdorff distance. None
            gives each point's distance, as one tensor for each direction.
        convention: Another library's definition, in place of those three.
        batch_reduction: "mean", "sum", or None for one value a pair.
        weights: A factor for each pair. The batch mean divides by their sum.

    >>> chamfer_loss(torch.tensor([[0.0, 0.0], [3.0, 4.0]]), torch.zeros(1, 2))
    tensor(12.5000)
    """
    definition, reduction = resolve_definition(metric, symmetric, point_reduction, convention)
    check_batch_reduction(batch_reduction)
    if reduction is None and batch_reduction is not None:
        raise ValueError("point_reduction=None needs batch_reduction=None")
    pair = as_pair(x, y, x_lengths, y_lengths)
    parts = []
    for direction in _directions(pair, definition.metric, definition.symmetric):
        distances = direction.distances(definition.metric)
        if reduction is None:
            parts.append(reduce_batch(distances, pair, None, weights))
        elif reduction == "mean":
            parts.append(distances.sum(dim=1) / direction.source.sizes())
        else:
            parts.append(distances.amax(dim=1) if reduction == "max" else distances.sum(dim=1))
    if reduction is None:
        return tuple(parts) if definition.symmetric else parts[0]
    both = torch.stack(parts)
    values = both.amax(dim=0) if reduction == "max" else definition.factor * both.sum(dim=0)
    return reduce_batch(values, pair, batch_reduction, weights)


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
    batch_reduction: str | None = "mean",
    weights: Tensor | None = None,
) -> Tensor:
    """The mean of 1 - |cos| between a point's normal and its nearest neighbour's, each way.

    This is the second value that pytorch3d returns. `oriented` takes 1 - cos, so that a flipped
    normal counts as wrong. The other arguments are those of `chamfer_loss`.
    """
    check_batch_reduction(batch_reduction)
    pair, normals = as_pair(x, y, x_lengths, y_lengths), []
    for clouds, given, name in ((pair.x, x_normals, "x"), (pair.y, y_normals, "y")):
        tensor = as_tensor(given, f"{name}_normals").to(clouds.points.dtype)
        if tensor.shape != clouds.points.shape[pair.single :]:
            raise ValueError(f"{name}_normals must have {name}'s shape, not {tuple(tensor.shape)}")
        normals.append(clouds.zero_padding(tensor.reshape(clouds.points.shape)))
        if not torch.compiler.is_compiling():
            ops.check_values(Clouds(normals[-1], None), f"{name}_normals")
    values = []
    for side, direction in enumerate(_directions(pair, symmetric=symmetric)):
        others = direction.at_nearest(normals[1 - side])
        cosines = torch.cosine_similarity(normals[side], others, dim=2, eps=_NORMAL_GUARD)
        values.append(direction.source.mean(1 - (cosines if oriented else cosines.abs())))
    return reduce_batch(torch.stack(values).sum(dim=0), pair, batch_reduction, weights)


def dcd_loss(
    x: Tensor,
    y: Tensor,
    *,
    alpha: float = 1000.0,
    power: float = 1.0,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    batch_reduction: str | None = "mean",
) -> Tensor:
    """Density-aware Chamfer distance (Wu et al., 2021), whose `alpha` suits a unit box.

    From P to Q it is the mean of 1 - (|P| / |Q|) exp(-alpha d^2) / c^power, where c points of P
    share that neighbour. The two directions are averaged.
    """
    check_positive(alpha, "alpha")
    check_not_negative(power, "power")
    check_batch_reduction(batch_reduction)
    pair, values = as_pair(x, y, x_lengths, y_lengths), []
    for direction in _directions(pair):
        source, target, nearest = direction
        squares = direction.distances("sqeuclidean")
        claims = squares.new_zeros(target.points.shape[:2])
        claims = claims.scatter_add(1, nearest, source.present().to(claims)).gather(1, nearest)
        ratio = source.sizes().to(claims) / target.sizes()
        shares = ratio[:, None] / (claims**power + _DENSITY_GUARD)
        values.append(source.mean(1 - shares * torch.exp(-alpha * squares)))
    return reduce_batch((values[0] + values[1]) / 2, pair, batch_reduction)


def hypercd_loss(
    x: Tensor,
    y: Tensor,
    *,
    alpha: float = 1.0,
    x_lengths: Lengths = None,
    y_lengths: Lengths = None,
    batch_reduction: str | None = "mean",
) -> Tensor:
    """HyperCD (Lin et al., 2023): the mean of arcosh(1 + alpha d^2), each way."""
    check_positive(alpha, "alpha")
    check_batch_reduction(batch_reduction)
    pair = as_pair(x, y, x_lengths, y_lengths)
    # The same function, in a form that keeps its digits and its gradient near d = 0.
    forward, backward = (
        each.source.mean(2 * torch.asinh(each.distances("euclidean") * math.sqrt(alpha / 2)))
        for each in _directions(pair)
    )
    return reduce_batch(forward + backward, pair, batch_reduction)
