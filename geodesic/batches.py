"""Padded batches of clouds, and the checks on what users pass in."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dynchamfer.core.directions import check_directions
from dynchamfer.core.inputs import MAX_POINTS, as_floats, check_channels_last, check_coordinates
from dynchamfer.core.names import paired_by_name
from geodesic.runtime.backends import NUMBA, backend
from geodesic.runtime.operators import operator

Lengths = Tensor | list[int] | tuple[int, ...] | int | None


class Clouds(NamedTuple):
    """Points of shape (B, N, D). The padding holds anything, and `lengths` is None without any."""

    points: Tensor
    lengths: Tensor | None

    def present(self) -> Tensor:
        """(B, N): which points are not padding."""
        positions = torch.arange(self.points.shape[1], device=self.points.device)
        return positions < self.sizes()[:, None]

    def sizes(self) -> Tensor:
        """(B,): the number of points in each cloud."""
        batch, size, _ = self.points.shape
        if self.lengths is None:
            return torch.full((batch,), size, device=self.points.device)
        return self.lengths

    def fill_padding(self, values: Tensor, filler: float = 0) -> Tensor:
        """`values` has shape (B, N, ...). A NaN in the padding reaches no value and no gradient."""
        if self.lengths is None:
            return values
        return torch.where(self.present()[(..., *[None] * (values.ndim - 2))], values, filler)

    def detach(self) -> "Clouds":
        return Clouds(self.points.detach(), self.lengths)


class Pair(NamedTuple):
    x: Clouds
    y: Clouds
    single: bool  # Whether they came without a batch axis.


def joined(x: Clouds, y: Clouds) -> Tensor:
    """(B, N + M, D): each pair's points, with 0 in the padding."""
    return torch.cat([x.fill_padding(x.points), y.fill_padding(y.points)], dim=1)


def soundness(x: Clouds, y: Clouds) -> Tensor:
    """(B, 1): NaN for a pair with a bad coordinate or length, and otherwise 1.

    To raise, the host would have to wait for the device. The CPU's search has raised already.
    """
    factors = x.points.new_ones(x.points.shape[0])
    if backend(factors.device) != NUMBA:
        factors = factors + (joined(x.detach(), y.detach()) * 0).sum(dim=(1, 2))
        for points, lengths in (x, y):
            if lengths is not None:
                factors = factors.masked_fill((lengths < 1) | (lengths > points.shape[1]), math.nan)
    return factors[:, None]


@operator(
    "check(Tensor values, str name, int most) -> Tensor",
    lambda values, name, most: torch.empty_like(values),
    batched=True,
)
def _check(values: Tensor, name: str, most: int) -> Tensor:
    """Raises, or gives zeros."""
    if name.endswith("lengths"):
        for index, length in enumerate(values.tolist()):
            if not 1 <= length <= most:
                raise ValueError(f"{name}[{index}] must be from 1 to {most}, not {length}")
    elif name == "weights":
        if not all(0 <= weight < math.inf for weight in values.tolist()):
            raise ValueError("weights must be finite and not negative")
    else:
        check_coordinates(values.numpy(force=True), name)
        if name in ("x", "y"):  # The searches check these, unless they come as unit vectors.
            check_directions(values.numpy(force=True), name)
    return torch.zeros_like(values)


def checked_on(device: torch.device, values: Tensor, name: str, most: int = 0) -> Tensor:
    """Move lengths, weights or normals without a wait. If they pass the host, it checks them."""
    if values.is_cpu or device.type == "cpu":
        # The sum keeps torch.compile from dropping the check as unused.
        values = values + _check(values.detach(), name, most)
    if values.is_cpu and device.type == "cuda" and not torch.compiler.is_compiling():
        if torch.cuda.is_current_stream_capturing():
            raise ValueError(f"in a CUDA graph, {name} must be a tensor on {device}")
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)


def unit_vectors(clouds: Clouds, name: str) -> Clouds:
    """A zero vector raises on the CPU, and elsewhere becomes NaN."""
    points = checked_on(clouds.points.device, clouds.fill_padding(clouds.points, 1), name)
    points = points / points.detach().abs().amax(2, keepdim=True)  # So no square leaves the range.
    return Clouds(points * points.square().sum(2, keepdim=True).rsqrt(), clouds.lengths)


def as_tensor(values: Any, name: str) -> Tensor:
    """At least float32: half precision overflows at a distance of 256, and integers wrap."""
    if isinstance(values, (list, tuple)) and values and isinstance(values[0], Tensor):
        if any(each.shape != values[0].shape for each in values):
            raise ValueError(f"the tensors in {name} differ in shape: pad them, and give lengths")
        values = torch.stack(list(values))
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(as_floats(values, name))
    dtype = tensor.dtype
    if dtype in (torch.float32, torch.float64):
        return tensor
    if dtype.is_complex:
        raise TypeError(f"{name} must hold real numbers, not {dtype}")
    return tensor.to(torch.float64 if dtype.itemsize >= 4 else torch.float32)


def _as_clouds(points: Tensor, lengths: Lengths, name: str) -> Clouds:
    batch, size, _ = points.shape
    if batch == 0 or size == 0:
        raise ValueError(f"{name} is empty: the loss needs a point in each cloud")
    if batch * size >= MAX_POINTS:
        raise ValueError(f"{name} must have fewer points than the limit of {MAX_POINTS:,}")
    if lengths is None:
        return Clouds(points, None)
    counts = lengths if isinstance(lengths, Tensor) else torch.tensor(lengths, device="cpu")
    counts, name = counts if counts.ndim else counts[None], f"{name}_lengths"
    if counts.is_floating_point() or counts.is_complex() or counts.dtype == torch.bool:
        raise TypeError(f"{name} must be integers, not {counts.dtype}")
    if counts.shape != (batch,):
        raise ValueError(f"{name} must have shape ({batch},), not {tuple(counts.shape)}")
    return Clouds(points, checked_on(points.device, counts.long(), name, size))


def as_pair(x: Any, y: Any, x_lengths: Lengths, y_lengths: Lengths) -> Pair:
    """Check shapes and types. The searches check coordinates, so torch.compile can trace this."""
    if not (isinstance(x, Tensor) or isinstance(y, Tensor)):
        x, y = paired_by_name(x, y)
    if x_lengths is None and y_lengths is None:
        check_channels_last(getattr(x, "shape", ()), getattr(y, "shape", ()), "xy")
    x, y = as_tensor(x, "x"), as_tensor(y, "y")
    x_shape, y_shape = tuple(x.shape), tuple(y.shape)
    shapes_fit = len(x_shape) == len(y_shape) in (2, 3) and x_shape[:-2] == y_shape[:-2]
    if not shapes_fit or x_shape[-1] != y_shape[-1] or x_shape[-1] == 0:
        raise ValueError(
            "x and y must have shapes (B, N, D) and (B, M, D), or (N, D) and (M, D); "
            f"not {x_shape} and {y_shape}"
        )
    if x.device != y.device:
        raise ValueError(f"x is on {x.device} and y on {y.device}")
    if x.dtype != y.dtype:
        x, y = x.double(), y.double()
    if single := len(x_shape) == 2:
        x, y = x[None], y[None]
    return Pair(_as_clouds(x, x_lengths, "x"), _as_clouds(y, y_lengths, "y"), single)


def packed(points: Tensor, lengths: Tensor | None) -> Clouds:
    """As kernels read them."""
    return Clouds(points.contiguous(), None if lengths is None else lengths.contiguous())
