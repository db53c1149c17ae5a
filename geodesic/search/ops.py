"""The searches as torch operators, each on its device's back end."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from geodesic.batches import Clouds, packed
from geodesic.options import MEASURE, Measure
from geodesic.reductions import SUMMING, Summing
from geodesic.runtime.backends import NUMBA, TENSORS, TRITON, backend, kernels
from geodesic.runtime.operators import CLOUDS, operator
from geodesic.search import chunked

_MOST_TRITON_NEIGHBOURS = 64


def _nearest_shapes(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    (x, _, y, _), measure = arguments[:4], Measure(*arguments[4:7])
    shape = x.shape[0], x.shape[1] + (y.shape[1] if measure.symmetric else 0)
    values = x.new_empty(Summing(*arguments[7:]).shape(*shape))
    return values, x.new_empty((*shape, 1), dtype=torch.int32), x.new_empty((*shape, 1))


@operator(f"nearest({CLOUDS}, {MEASURE}, {SUMMING}) -> (Tensor, Tensor, Tensor)", _nearest_shapes)
def nearest(x: Tensor, x_lengths: Any, y: Tensor, y_lengths: Any, *options: Any) -> Any:
    """The summed distances, and each source's (B, S, 1) neighbour and share of the sum."""
    search, clouds = kernels("search", x.device), (packed(x, x_lengths), packed(y, y_lengths))
    return search.nearest(*clouds, Measure(*options[:3]), Summing(*options[3:]))


@operator(
    f"neighbours({CLOUDS}, {MEASURE}) -> Tensor",
    lambda *arguments: _nearest_shapes(*arguments)[1],
    batched=True,
)
def neighbours(x: Tensor, x_lengths: Any, y: Tensor, y_lengths: Any, *measure: Any) -> Tensor:
    """As `chunked.neighbours`."""
    if backend(x.device) == TENSORS:
        return chunked.neighbours(Clouds(x, x_lengths), Clouds(y, y_lengths), Measure(*measure))
    return nearest(x, x_lengths, y, y_lengths, *measure, *Summing())[1]


@operator(
    "extremes(Tensor points) -> Tensor",
    lambda points: points.new_empty((points.shape[0], 2, points.shape[2]), dtype=torch.int64),
    batched=True,
)
def extremes(points: Tensor) -> Tensor:
    """On the CPU: the rows that are lowest and highest on each axis, of shape (B, 2, D)."""
    axes = points.numpy(force=True).swapaxes(1, 2).copy()
    return torch.from_numpy(np.stack([axes.argmin(axis=2), axes.argmax(axis=2)], axis=1))


def knn_graph(x: Clouds, y: Clouds, scales: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `chunked.knn_graph`, but for the order of a point's edges."""
    chosen = backend(scales.device)
    if chosen == NUMBA or (chosen == TRITON and k <= _MOST_TRITON_NEIGHBOURS):
        search = kernels("search", scales.device)
        return search.knn_graph(packed(*x), packed(*y), scales.contiguous(), k)
    return chunked.knn_graph(x, y, scales, k)
