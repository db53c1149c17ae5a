"""GeoCD's softmins and their derivatives on the CPU, in float64."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dynchamfer.compiled.casts import uint64
from dynchamfer.compiled.jit import kernel
from dynchamfer.compiled.threads import run_each, thread_count
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.search.boxes.k_nearest import Found
from geodesic.batches import Clouds
from geodesic.options import Settings
from geodesic.paths import any_hops, two_hops
from geodesic.reductions import Summing
from geodesic.runtime.arrays import as_arrays, each_pair
from geodesic.search.cpu import graph_of

_SOURCE_SECONDS, _SOURCES_WORTH_A_PIECE = 100e-9, 8192
_LONGEST = 1e300  # An edge whose length overflowed has no pull, and must not give a NaN.


@kernel
def _hand_over(
    found: Found,
    pulls: Floats,
    split: int,
    n: int,
    scale: float,
    results: tuple[Slots, Points, Points],
) -> None:
    """Write a pair's edges where its points stand in the padded batch, with y from row n on."""
    (all_heads, all_pulls, by_scale), inverse, gap = results, 1 / scale, n - split
    for tail in range(uint64(len(pulls))):
        row, stretch = tail + uint64(gap * (tail >= split)), 0.0
        for rank in range(uint64(found.costs.shape[1])):
            head, pull = found.nearest[tail, rank], pulls[tail, rank] * inverse
            all_heads[row, rank], all_pulls[row, rank] = head + gap * (head >= split), pull
            stretch += pull * min(found.costs[tail, rank], _LONGEST)
        by_scale[row] = -stretch


def softmins(
    x: Clouds, y: Clouds, scales: Tensor, settings: Settings, summing: Summing
) -> tuple[Tensor, ...]:
    """As `ops.softmins`."""
    arrays, divisors = as_arrays(x, y), scales.tolist()
    (batch, n, _), dtype = arrays.x.shape, arrays.x.dtype
    shape, share, values = (
        (batch, n + arrays.y.shape[1], settings.k),
        summing.share(batch),
        np.empty(batch),
    )
    results = np.zeros(shape, np.int32), np.zeros(shape, dtype), np.zeros(shape[:2], dtype)
    method: Any = two_hops if two_hops.takes(settings) else any_hops

    def work(pair: int, first: Points, second: Points) -> None:
        # In tree order, a source's paths run through points that are still in the cache.
        found, order = graph_of(np.concatenate([first, second]), settings.k)
        lengths = np.divide(np.sqrt(found.costs, out=found.costs), divisors[pair], out=found.costs)
        edges = method.prepare(found.nearest, lengths, settings)
        mean = summing.points == "mean"
        weights = share / arrays.sizes[pair] if mean else np.full(2, share)
        pieces = min(thread_count(), len(order) // _SOURCES_WORTH_A_PIECE + 1)
        (value, pulls), *others = run_each(
            lambda sources: method.share_of(edges, settings, len(first), weights, sources),
            np.array_split(order, pieces) if pieces > 1 else [order],
            len(order) * _SOURCE_SECONDS,
        )
        for more_value, more_pulls in others:
            value += more_value
            pulls += more_pulls
        values[pair], own = value, tuple(each[pair] for each in results)
        _hand_over(found, pulls, len(first), n, divisors[pair], own)

    each_pair(work, arrays)
    summed = np.asarray(values.sum()) if summing.pairs else values
    return torch.from_numpy(summed).to(scales.dtype), *map(torch.from_numpy, results)
