"""The searches as torch operators, which torch.compile calls without looking inside."""

import importlib.util
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dynchamfer.inputs import Points, check_coordinates
from geodesic import fused
from geodesic.batches import Clouds
from geodesic.options import Settings
from geodesic.search import chunked, cpu, tensor_paths
from geodesic.search.graph import Paths, exact_unit, make_graph

MAX_EDGES = 2**28

_CLOUDS = "Tensor x, Tensor? x_lengths, Tensor y, Tensor? y_lengths"
_SETTINGS = (
    "SymInt k, SymInt hops, float fill, float temperature, float mask, bool undirected, "
    "bool one_fill, float repulsion"
)
_library = torch.library.Library("geodesic", "DEF")
_library.define(f"nearest({_CLOUDS}, bool l1, bool symmetric) -> (Tensor, Tensor)")
_library.define("nearest_other(Tensor y, Tensor? y_lengths) -> Tensor")
for _name in ("paths", "fused_geocd"):
    _library.define(
        f"{_name}({_CLOUDS}, Tensor scales, {_SETTINGS}) -> (Tensor, Tensor, Tensor, Tensor)"
    )


def nearest(x: Clouds, y: Clouds, l1: bool, symmetric: bool) -> tuple[Tensor, Tensor]:
    """Each point's nearest in the other cloud, and 0 for padding. Ties go to the lower index."""
    return torch.ops.geodesic.nearest(*_untracked(x, y), l1, symmetric)


def nearest_other(clouds: Clouds) -> Tensor:
    """Each point's nearest in its own cloud. Padding and a lone point get themselves."""
    return torch.ops.geodesic.nearest_other(clouds.points.detach(), clouds.lengths)


def paths(x: Clouds, y: Clouds, scales: Tensor, settings: Settings) -> tuple[Tensor, Paths]:
    """The (B, N + M, k) neighbours, and the paths. A missing neighbour is the point itself."""
    found = torch.ops.geodesic.paths(*_untracked(x, y), scales.detach(), *settings)
    return found[0], Paths(*found[1:])


def fused_geocd(x: Clouds, y: Clouds, scales: Tensor, settings: Settings) -> tuple[Tensor, ...]:
    """On the CPU: each pair's loss, and its derivatives by x, by y and by the scale."""
    return torch.ops.geodesic.fused_geocd(*_untracked(x, y), scales.detach(), *settings)


def _untracked(x: Clouds, y: Clouds) -> tuple[Tensor | None, ...]:
    return x.points.detach(), x.lengths, y.points.detach(), y.lengths


def check_values(clouds: Clouds, name: str) -> None:
    size = clouds.points.shape[1]
    for index, length in enumerate([] if clouds.lengths is None else clouds.lengths.tolist()):
        if not 1 <= length <= size:
            raise ValueError(f"{name}_lengths[{index}] must be from 1 to {size}, not {length}")
    if clouds.points.device.type == "cpu":
        check_coordinates(clouds.points.detach().contiguous().numpy(), name)


def _checked(arguments: tuple[Any, ...], k: int = 0) -> tuple[Clouds, Clouds]:
    x, y = Clouds(*arguments[:2]), Clouds(*arguments[2:4])
    if (edges := len(x.points) * (x.points.shape[1] + y.points.shape[1]) * k) > MAX_EDGES:
        raise ValueError(f"B * (N + M) * k is {edges:,}, past the limit of {MAX_EDGES:,} edges")
    check_values(x, "x")
    check_values(y, "y")
    return x, y


@cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def device_search(device: torch.device, k: int) -> chunked.Search:
    """The search for a device other than the CPU."""
    if device.type == "cuda" and _has_triton():
        from geodesic.search import triton_search

        if k <= triton_search.MOST_NEIGHBOURS:
            return triton_search.k_nearest
    return chunked.k_nearest


def uses_numba(device: torch.device) -> bool:
    return device.type == "cpu"


def _nearest(*arguments: Any) -> tuple[Tensor, Tensor]:
    (x, y), (l1, symmetric) = _checked(arguments), arguments[4:]
    if uses_numba(x.points.device):
        found = cpu.nearest(x, y, l1, symmetric)
    else:
        search, ends = device_search(x.points.device, 1), [(c.points, c.present()) for c in (x, y)]
        found = [
            search(*ends[side], *ends[1 - side], 1, l1, False)[0].squeeze(2).long()
            for side in range(1 + symmetric)
        ]
    return found[0], found[1] if symmetric else found[0].new_empty(0)


def _k_nearest_own(points: Tensor, present: Tensor, k: int) -> tuple[Tensor, Tensor]:
    if uses_numba(points.device):
        return cpu.k_nearest_own(points, present, k)
    return device_search(points.device, k)(points, present, points, present, k, False, True)


def _nearest_other(y: Tensor, y_lengths: Tensor | None) -> Tensor:
    check_values(clouds := Clouds(y, y_lengths), "y")
    return _k_nearest_own(y, clouds.present(), 1)[0].squeeze(2).long()


def _paths(*arguments: Any) -> tuple[Tensor, ...]:
    scales, settings = arguments[4], Settings(*arguments[5:])
    (x, y), unit = _checked(arguments, settings.k), exact_unit(scales)
    points = torch.cat([x.points, y.points], dim=1) / unit[:, None, None]
    present = torch.cat([x.present(), y.present()], dim=1)
    neighbours, squares = _k_nearest_own(points, present, settings.k)
    lengths = squares.sqrt_().div_((scales / unit)[:, None, None])
    graph = make_graph(neighbours, lengths, x.points.shape[1], settings.undirected)
    return neighbours.long(), *tensor_paths.shortest_paths(graph, settings)


def _fused_geocd(*arguments: Any) -> tuple[Tensor, ...]:
    scales, settings = arguments[4].numpy(), Settings(*arguments[5:])
    x, y = _checked(arguments, settings.k)
    shapes = scales.shape, x.points.shape, y.points.shape, scales.shape
    values, by_x, by_y, by_scale = results = [np.zeros(shape, scales.dtype) for shape in shapes]

    def work(index: int, first: Points, second: Points) -> None:
        values[index], gradient, by_scale[index] = fused.geocd(
            first, second, scales.item(index), settings
        )
        by_x[index, : len(first)], by_y[index, : len(second)] = (
            gradient[: len(first)],
            gradient[len(first) :],
        )

    cpu.each_pair(work, x, y)
    return tuple(map(torch.from_numpy, results))


def _nearest_shapes(*arguments: Any) -> tuple[Tensor, Tensor]:
    x, _, y, _, _, symmetric = arguments
    backward = y.shape[:2] if symmetric else (0,)
    return x.new_empty(x.shape[:2], dtype=torch.int64), y.new_empty(backward, dtype=torch.int64)


def _paths_shapes(*arguments: Any) -> tuple[Tensor, ...]:
    x, _, y, _, _, k, *_ = arguments
    context, batch, size = torch.library.get_ctx(), x.shape[0], x.shape[1] + y.shape[1]
    hops, count = context.new_dynamic_size(min=1), context.new_dynamic_size()
    return (
        x.new_empty((batch, size, k), dtype=torch.int64),
        x.new_empty((count,), dtype=torch.int64),
        x.new_empty((hops, count), dtype=torch.int32),
        x.new_empty((batch * size,), dtype=torch.int32),
    )


def _fused_geocd_shapes(*arguments: Any) -> tuple[Tensor, ...]:
    x, _, y, _, scales, *_ = arguments
    return tuple(x.new_empty(like.shape) for like in (scales, x, y, scales))


for _name, _function, _shapes in (
    ("nearest", _nearest, _nearest_shapes),
    ("nearest_other", _nearest_other, lambda y, _: y.new_empty(y.shape[:2], dtype=torch.int64)),
    ("paths", _paths, _paths_shapes),
    ("fused_geocd", _fused_geocd, _fused_geocd_shapes),
):
    _library.impl(_name, _function, "CompositeExplicitAutograd")
    torch.library.register_fake(f"geodesic::{_name}", _shapes, lib=_library)
