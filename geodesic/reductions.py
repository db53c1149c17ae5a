"""From a term for each point to the loss, in the same way for every loss.

Terms have shape (B, S): those of x's points, and then those of y's if both directions count.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dynchamfer.core.inputs import check_choice
from geodesic.batches import Clouds, Pair, as_tensor, checked_on

SUMMING = "str? points, str? pairs, float factor"


class Summing(NamedTuple):
    """The part of a reduction that is a weighted sum, which kernels do as they go."""

    points: str | None = None  # "mean", "sum", or None to keep each term, with 0 in the padding.
    pairs: str | None = None  # Likewise, if `points` is not None.
    factor: float = 1.0

    def shape(self, batch: int, sources: int) -> tuple[int, ...]:
        return (batch, sources) if self.points is None else () if self.pairs else (batch,)

    def share(self, batch: int) -> float:
        """What each pair's terms are multiplied by."""
        return self.factor / batch if self.pairs == "mean" else self.factor

    def apply(self, terms: Tensor, x: Clouds, y: Clouds) -> Tensor:
        (batch, sources), n = terms.shape, x.points.shape[1]
        values, count = _fill_padding(terms, x, y, 0), 1
        if self.points == "mean" and x.lengths is y.lengths is None and sources in (n, 2 * n):
            count = n  # One division serves every cloud.
        elif self.points == "mean":
            sides = zip(values.tensor_split([n], dim=1), (x, y), strict=True)
            values = torch.stack([side.sum(dim=1) / clouds.sizes() for side, clouds in sides], 1)
        if self.points is not None:
            values = values.sum() if self.pairs else values.sum(dim=1)
        divisor = (count * batch if self.pairs == "mean" else count) / self.factor
        return values if divisor == 1 else values / divisor


def by_point(of_x: Tensor, of_y: Tensor, terms: Tensor, n: int) -> Tensor:
    """Two values of shape (B,), spread to the shape of the terms."""
    in_x = torch.arange(terms.shape[1], device=terms.device) < n
    return torch.where(in_x, of_x[:, None], of_y[:, None])


def _fill_padding(terms: Tensor, x: Clouds, y: Clouds, filler: float) -> Tensor:
    if x.lengths is None and y.lengths is None:
        return terms
    present = torch.cat([x.present(), y.present()], dim=1)[:, : terms.shape[1]]
    # A cloud whose length is 0 is all padding, and its NaN must still reach the loss.
    return torch.where(present | terms.isnan(), terms, filler)


class Reduction(NamedTuple):
    points: str | None
    pairs: str | None
    weights: Any

    def summing(self, factor: float = 1.0) -> Summing:
        if self.points in (None, "max"):
            return Summing(None, None, factor)
        return Summing(self.points, self.pairs if self.weights is None else None, factor)

    def finish(self, values: Tensor, pair: Pair) -> Any:
        """What is left to do after `summing`."""
        if values.ndim == 0:
            return values
        if self.points == "max":
            values = _fill_padding(values, pair.x, pair.y, -math.inf).amax(dim=1)
        total: Any = values.shape[0]
        if self.weights is not None:
            weights = _as_weights(self.weights, values)
            values = values * (weights if values.ndim == 1 else weights[:, None])
            total = weights.sum()
            total = torch.where(total > 0, total, 1)
        if self.pairs is not None:
            return values.sum() / total if self.pairs == "mean" else values.sum()
        values, n = values[0] if pair.single else values, pair.x.points.shape[1]
        if self.points is None and values.shape[-1] > n:
            return values[..., :n].contiguous(), values[..., n:].contiguous()
        return values

    def apply(self, terms: Tensor, pair: Pair, factor: float = 1.0) -> Any:
        return self.finish(self.summing(factor).apply(terms, pair.x, pair.y), pair)


def as_reduction(points: str | None, pairs: str | None, weights: Any) -> Reduction:
    if points is not None:
        check_choice(points, "point_reduction, unless it is None,", ("mean", "sum", "max"))
    if pairs is not None:
        check_choice(pairs, "batch_reduction, unless it is None,", ("mean", "sum"))
        if points is None:
            raise ValueError("point_reduction=None needs batch_reduction=None")
    return Reduction(points, pairs, weights)


def _as_weights(weights: Any, like: Tensor) -> Tensor:
    tensor = torch.atleast_1d(as_tensor(weights, "weights"))
    if tensor.shape != like.shape[:1]:
        raise ValueError(f"weights must have shape ({len(like)},), not {tuple(tensor.shape)}")
    tensor = checked_on(like.device, tensor, "weights").to(like.dtype)
    return tensor * torch.where((tensor >= 0) & (tensor < math.inf), 1, math.nan)
