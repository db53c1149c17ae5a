"""Padded batches of clouds: how they come in, and how values are reduced over them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from dynchamfer.inputs import as_floats, check_choice

Lengths = Tensor | list[int] | tuple[int, ...] | int | None


class Clouds(NamedTuple):
    """Points of shape (B, N, D), with 0 in the padding. `lengths` is None if there is none."""

    points: Tensor
    lengths: Tensor | None

    def present(self) -> Tensor:
        """(B, N): which points are not padding."""
        batch, size, _ = self.points.shape
        positions = torch.arange(size, device=self.points.device)
        return positions < self.sizes().to(torch.int64).view(batch, 1)

    def sizes(self) -> Tensor:
        """(B,): the number of points in each cloud."""
        batch, size, _ = self.points.shape
        if self.lengths is None:
            return torch.full((batch,), size, device=self.points.device)
        return self.lengths.to(self.points.device)

    def zero_padding(self, values: Tensor) -> Tensor:
        """`values` has shape (B, N, ...). A NaN in the padding reaches no value and no gradient."""
        if self.lengths is None:
            return values
        return torch.where(
            self.present().view(*values.shape[:2], *[1] * (values.ndim - 2)), values, 0
        )

    def mean(self, values: Tensor) -> Tensor:
        """(B, N) to (B,)."""
        return self.zero_padding(values).sum(dim=1) / self.sizes()


class Pair(NamedTuple):
    x: Clouds
    y: Clouds
    single: bool  # Whether they came without a batch axis.


def as_tensor(values: Any, name: str) -> Tensor:
    """At least float32: half precision overflows at a distance of 256, and integers wrap."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(as_floats(values, name))
    if tensor.is_complex():
        raise TypeError(f"{name} must hold real numbers, not {tensor.dtype}")
    wide = tensor.dtype != torch.float32 and tensor.dtype.itemsize >= 4
    return tensor.to(torch.float64 if wide else torch.float32)


def _as_clouds(points: Tensor, lengths: Lengths, name: str) -> Clouds:
    if points.shape[1] == 0 or points.shape[0] == 0:
        raise ValueError(f"{name} is empty: the loss needs a point in each cloud")
    if lengths is None:
        return Clouds(points, None)
    counts = torch.atleast_1d(torch.as_tensor(lengths))
    if counts.is_floating_point() or counts.is_complex() or counts.dtype == torch.bool:
        raise TypeError(f"{name}_lengths must be integers, not {counts.dtype}")
    if counts.shape != points.shape[:1]:
        raise ValueError(
            f"{name}_lengths must have shape ({len(points)},), not {tuple(counts.shape)}"
        )
    clouds = Clouds(points, counts.to(torch.int64))
    return Clouds(clouds.zero_padding(points), clouds.lengths)


def as_pair(x: Any, y: Any, x_lengths: Lengths, y_lengths: Lengths) -> Pair:
    """Check shapes and types. The searches check values, so that torch.compile can trace this."""
    x, y = as_tensor(x, "x"), as_tensor(y, "y")
    shapes_fit = x.ndim == y.ndim and x.ndim in (2, 3) and x.shape[:-2] == y.shape[:-2]
    if not shapes_fit or x.shape[-1] != y.shape[-1] or x.shape[-1] == 0:
        raise ValueError(
            "x and y must have shapes (B, N, D) and (B, M, D), or (N, D) and (M, D); "
            f"not {tuple(x.shape)} and {tuple(y.shape)}"
        )
    if x.device != y.device:
        raise ValueError(f"x is on {x.device} and y on {y.device}")
    single, dtype = x.ndim == 2, torch.promote_types(x.dtype, y.dtype)
    x, y = ((points[None] if single else points).to(dtype) for points in (x, y))
    return Pair(_as_clouds(x, x_lengths, "x"), _as_clouds(y, y_lengths, "y"), single)


def check_batch_reduction(batch_reduction: str | None) -> None:
    if batch_reduction is not None:
        check_choice(batch_reduction, "batch_reduction, unless it is None,", ("mean", "sum"))


def _as_weights(weights: Any, like: Tensor) -> Tensor:
    tensor = torch.atleast_1d(as_tensor(weights, "weights"))
    if tensor.shape != like.shape[:1]:
        raise ValueError(f"weights must have shape ({len(like)},), not {tuple(tensor.shape)}")
    if not torch.compiler.is_compiling() and not ((tensor >= 0) & tensor.isfinite()).all():
        raise ValueError("weights must be finite and not negative")
    return tensor.to(like)


def reduce_batch(
    values: Tensor, pair: Pair, batch_reduction: str | None, weights: Any = None
) -> Tensor:
    """Finish values of shape (B,), or of shape (B, N) if there is no reduction."""
    per_cloud = (-1, *[1] * (values.ndim - 1))
    if values.device.type != "cpu":
        # Raising on a NaN would make the host wait for the device, so it spreads to the loss.
        spoiled = sum((clouds.points.detach() * 0).sum(dim=(1, 2)) for clouds in (pair.x, pair.y))
        values = values + torch.as_tensor(spoiled).view(per_cloud)
    total: Any = len(values)
    if weights is not None:
        weights = _as_weights(weights, values)
        values, total = values * weights.view(per_cloud), weights.sum()
        total = torch.where(total > 0, total, 1)
    if batch_reduction is None:
        return values[0] if pair.single else values
    return values.sum() / total if batch_reduction == "mean" else values.sum()
