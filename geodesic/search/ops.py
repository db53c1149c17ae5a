"""The searches as torch operators, which torch.compile calls without looking inside."""

import importlib.util
from functools import cache
from typing import Any

import torch
from torch import Tensor

from dynchamfer.compiled.threads import at_most
from dynchamfer.inputs import check_coordinates
from geodesic.batches import Clouds
from geodesic.search import chunked, cpu, cpu_paths, tensor_paths
from geodesic.search.graph import Limits, Paths, exact_unit, make_graph

MAX_EDGES = 2**29

_CLOUDS = "Tensor x, Tensor? x_lengths, Tensor y, Tensor? y_lengths"
_library = torch.library.Library("geodesic", "DEF")
_library.define(f"nearest({_CLOUDS}, bool l1, bool symmetric) -> (Tensor, Tensor)")
_library.define(
    f"paths({_CLOUDS}, Tensor scales, SymInt k, SymInt hops, float fill, float mask, "
    "bool undirected) -> (Tensor, Tensor, Tensor, Tensor)"
)


def nearest(x: Clouds, y: Clouds, l1: bool, symmetric: bool) -> tuple[Tensor, Tensor]:
    """Each point's nearest in the other cloud, and 0 for padding. Ties go to the lower index."""
    return torch.ops.geodesic.nearest(*_untracked(x, y), l1, symmetric)


def paths(
    x: Clouds, y: Clouds, scales: Tensor, k: int, limits: Limits, undirected: bool
) -> tuple[Tensor, Paths]:
    """The (B, N + M, k) neighbours, and the paths. A missing neighbour is the point itself."""
    found = torch.ops.geodesic.paths(*_untracked(x, y), scales.detach(), k, *limits, undirected)
    return found[0], Paths(*found[1:])


def _untracked(x: Clouds, y: Clouds) -> tuple[Tensor | None, ...]:
    return x.points.detach(), x.lengths, y.points.detach(), y.lengths


def check_values(clouds: Clouds, name: str) -> None:
    size = clouds.points.shape[1]
    for index, length in enumerate([] if clouds.lengths is None else clouds.lengths.tolist()):
        if not 1 <= length <= size:
            raise ValueError(f"{name}_lengths[{index}] must be from 1 to {size}, not {length}")
    if clouds.points.device.type == "cpu":
        check_coordinates(clouds.points.detach().contiguous().numpy(), name)


def _checked(*arguments: Any) -> tuple[Clouds, Clouds]:
    x, y = Clouds(*arguments[:2]), Clouds(*arguments[2:])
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
    (x, y), (l1, symmetric) = _checked(*arguments[:4]), arguments[4:]
    if uses_numba(x.points.device):
        with at_most(torch.get_num_threads()):
            found = cpu.nearest(x, y, l1, symmetric)
    else:
        search, ends = device_search(x.points.device, 1), [(c.points, c.present()) for c in (x, y)]
        found = [
            search(*ends[side], *ends[1 - side], 1, l1, False)[0].squeeze(2)
            for side in range(1 + symmetric)
        ]
    return found[0].long(), found[1].long() if symmetric else found[0].new_empty(0).long()


def _paths(*arguments: Any) -> tuple[Tensor, ...]:
    (x, y), (scales, k, *limits, undirected) = _checked(*arguments[:4]), arguments[4:]
    points, split = torch.cat([x.points, y.points], dim=1), x.points.shape[1]
    if (edges := points.shape[0] * points.shape[1] * k) > MAX_EDGES:
        raise ValueError(f"B * (N + M) * k is {edges:,}, past the limit of {MAX_EDGES:,} edges")
    present = torch.cat([x.present(), y.present()], dim=1)
    with at_most(torch.get_num_threads()):
        if uses_numba(points.device):
            neighbours, squares = cpu.graph(points, present, k)
            find_paths = cpu_paths.shortest_paths
        else:
            unit = exact_unit(scales)
            points, scales = points / unit[:, None, None], scales / unit
            search = device_search(points.device, k)
            neighbours, squares = search(points, present, points, present, k, False, True)
            find_paths = tensor_paths.shortest_paths
        graph = make_graph(
            neighbours, squares.sqrt_().div_(scales[:, None, None]), split, undirected
        )
        return neighbours.long(), *find_paths(graph, Limits(*limits))


_library.impl("nearest", _nearest, "CompositeExplicitAutograd")
_library.impl("paths", _paths, "CompositeExplicitAutograd")


@torch.library.register_fake("geodesic::nearest", lib=_library)
def _nearest_shapes(*arguments: Any) -> tuple[Tensor, Tensor]:
    x, _, y, _, _, symmetric = arguments
    backward = y.shape[:2] if symmetric else (0,)
    return x.new_empty(x.shape[:2], dtype=torch.int64), y.new_empty(backward, dtype=torch.int64)


@torch.library.register_fake("geodesic::paths", lib=_library)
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
