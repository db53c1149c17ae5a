"""The paths and the softmins as torch operators, each on its device's back end."""

from typing import Any

import torch
from torch import Tensor

from geodesic.batches import Clouds, packed
from geodesic.options import SETTINGS, Settings
from geodesic.paths.graph import make_graph
from geodesic.paths.tensors import shortest_paths
from geodesic.reductions import SUMMING, Summing
from geodesic.runtime.backends import kernels
from geodesic.runtime.operators import CLOUDS, operator
from geodesic.search.ops import knn_graph

_FOUR = "(Tensor, Tensor, Tensor, Tensor)"


def _paths_shapes(x: Tensor, _: Any, y: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    context, batch, size = torch.library.get_ctx(), x.shape[0], x.shape[1] + y.shape[1]
    hops, count = context.new_dynamic_size(min=1), context.new_dynamic_size(min=2)
    shapes = (batch, count), (batch, hops, count), (batch, size)
    heads = x.new_empty((batch, size, Settings(*arguments[2:]).k), dtype=torch.int32)
    return heads, *(x.new_empty(shape, dtype=torch.int64) for shape in shapes)


@operator(
    f"paths({CLOUDS}, Tensor scales, {SETTINGS}) -> {_FOUR}",
    _paths_shapes,
    batched=True,
    waits=True,
)
def paths(
    x: Tensor, x_lengths: Any, y: Tensor, y_lengths: Any, scales: Tensor, *options: Any
) -> Any:
    """The (B, N + M, k) heads of the kNN graph, and the fields of `Paths`."""
    settings = Settings(*options)
    heads, lengths = knn_graph(Clouds(x, x_lengths), Clouds(y, y_lengths), scales, settings.k)
    graph = make_graph(heads, lengths, x.shape[1], settings.undirected)
    return heads, *shortest_paths(graph, settings)


def _softmins_shapes(x: Tensor, _: Any, y: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    shape = x.shape[0], x.shape[1] + y.shape[1], Settings(*arguments[2:-3]).k
    values = x.new_empty(Summing(*arguments[-3:]).shape(*shape[:2]))
    return values, x.new_empty(shape, dtype=torch.int32), x.new_empty(shape), x.new_empty(shape[:2])


@operator(f"softmins({CLOUDS}, Tensor scales, {SETTINGS}, {SUMMING}) -> {_FOUR}", _softmins_shapes)
def softmins(
    x: Tensor, x_lengths: Any, y: Tensor, y_lengths: Any, scales: Tensor, *options: Any
) -> Any:
    """The summed softmins, the graph's heads, and derivatives by each edge's length and the scale.

    The last is in (B, N + M) parts. The sum must be over points at least.
    """
    clouds, settings = (packed(x, x_lengths), packed(y, y_lengths)), Settings(*options[:-3])
    return kernels("paths", x.device).softmins(
        *clouds, scales.contiguous(), settings, Summing(*options[-3:])
    )
