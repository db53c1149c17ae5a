"""Softmins of geodesic distances, from the few entries of each row below `fill`."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from geodesic.batches import Clouds, joined, soundness
from geodesic.distances import edge_lengths
from geodesic.gradients.function import Forms, evaluate
from geodesic.options import Settings
from geodesic.paths import ops
from geodesic.paths.graph import Paths, exact_unit
from geodesic.reductions import Summing, by_point
from geodesic.runtime.backends import NUMBA, backend

MAX_EDGES = 2**28


def softmins(x: Clouds, y: Clouds, scales: Tensor, settings: Settings, summing: Summing) -> Tensor:
    """Each point's softmin over the other cloud, summed. Lengths are divided by `scales`."""
    batch, size = scales.shape[0], x.points.shape[1] + y.points.shape[1]
    k, hops = (count if count < size else size - 1 for count in settings[:2])
    if (edges := batch * size * k) > MAX_EDGES:
        raise ValueError(f"B * (N + M) * k is {edges:,}, past the limit of {MAX_EDGES:,} edges")
    settings = Settings(k, hops, *settings[2:])
    if summing.points is None or not (backend(scales.device) == NUMBA or settings.has_few_walks()):
        return _by_tensors(x, y, scales, settings, summing)[0]
    forms = Forms(_by_kernels, _by_tensors, (settings, summing), "euclidean")
    return evaluate(forms, x, y, scales)[0]


def _by_kernels(
    x: Clouds, y: Clouds, scales: Tensor, settings: Settings, summing: Summing
) -> tuple[Tensor, ...]:
    return ops.softmins(*x, *y, scales, *settings, *summing)


def _by_tensors(
    x: Clouds, y: Clouds, scales: Tensor, settings: Settings, summing: Summing
) -> tuple[Tensor, Tensor]:
    heads, *found = ops.paths(*x.detach(), *y.detach(), scales.detach(), *settings)
    paths, sound = Paths(*found), soundness(x, y)
    unit = (exact_unit(scales.detach())[:, None] * sound)[..., None]
    edges = edge_lengths(joined(x, y) / unit, heads, "euclidean") * (unit / scales[:, None, None])
    rest = by_point(y.sizes(), x.sizes(), paths.reached, x.points.shape[1]) - paths.reached
    rest = torch.ones_like(rest) if settings.one_fill else rest
    across, within = _softmin(edges, paths, pad(rest, (0, rest.shape[1])), settings).chunk(2, dim=1)
    return summing.apply((across - settings.repulsion * within) * sound, x, y), heads


def _softmin(edges: Tensor, paths: Paths, rest: Tensor, settings: Settings) -> Tensor:
    """Equation 4 for every source, over its paths and `rest` points at `fill`."""
    fill, temperature = settings.fill, settings.temperature
    steps = pad(pad(edges.flatten(1), (0, 1)), (0, 1), value=torch.inf)
    lengths = steps[:, None].expand(-1, paths.edges.shape[1], -1).gather(2, paths.edges).sum(dim=1)
    least = torch.full_like(rest, fill, dtype=edges.dtype)
    least = least.scatter_reduce(1, paths.sources, lengths.detach(), "amin")
    terms = torch.exp((least.gather(1, paths.sources) - lengths) / temperature)
    sums = (rest * torch.exp((least - fill) / temperature)).scatter_add(1, paths.sources, terms)
    return least - temperature * sums.log()
