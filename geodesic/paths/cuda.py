"""GeoCD's paths, softmins and their derivatives in one Triton kernel, for up to two hops.

Each source lists every walk from it: walk 0 stays, and walk c is walk (c - 1) // k and one more
edge. A walk counts unless another to the same point is shorter, or as short with fewer hops or a
lower relay.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from geodesic.batches import Clouds
from geodesic.options import Settings
from geodesic.reductions import Summing
from geodesic.runtime.arithmetic import INFINITY, add_up, divide, length_of
from geodesic.runtime.launch import kernel
from geodesic.search.cuda import knn_graph

_SOURCES, _WARPS = 32, 1


@triton.jit
def _beaten_by(walks: tl.tuple, end: tl.tensor, length: tl.tensor, relay: tl.tensor) -> tl.tensor:
    ends, lengths, relays = walks
    length, relay = length[:, None], relay[:, None]
    ahead = (length < lengths) | ((length == lengths) & (relay < relays))
    return ahead & (end[:, None] == ends)


@triton.jit
def _softmin(
    lengths: tl.tensor, counted: tl.tensor, rest: tl.tensor, fill: tl.tensor, temperature: tl.tensor
) -> tl.tuple:
    """Over the counted walks and `rest` points at `fill`; and its derivative by each length."""
    lengths = tl.where(counted, lengths, INFINITY)
    least = tl.minimum(tl.min(lengths, axis=1), fill)
    terms = tl.exp((least[:, None] - lengths) / temperature)
    total = tl.sum(terms, axis=1) + rest * tl.exp((least - fill) / temperature)
    return least - temperature * tl.log(total), terms * divide(total * 0 + 1, total)[:, None]


@kernel()
def _softmins(
    heads: tl.tensor,
    lengths: tl.tensor,
    x_lengths: tl.tensor,
    y_lengths: tl.tensor,
    scales: tl.tensor,
    pulls: tl.tensor,
    parts: tl.tensor,
    by_scale: tl.tensor,
    n: tl.int32,
    m: tl.int32,
    mean: tl.int32,
    one_fill: tl.int32,
    factor: tl.float64,
    fill: tl.float64,
    temperature: tl.float64,
    mask: tl.float64,
    repulsion: tl.float64,
    K: tl.constexpr,
    HOPS: tl.constexpr,
    REPELS: tl.constexpr,
    WALKS: tl.constexpr,
    SOURCES: tl.constexpr,
) -> None:
    dtype: tl.constexpr = lengths.dtype.element_ty
    limit, warmth = tl.full((), fill, dtype), tl.full((), temperature, dtype)
    blocks = tl.cdiv(n + m, SOURCES)
    pair = (tl.program_id(0) // blocks).to(tl.int64)
    rows = tl.program_id(0) % blocks * SOURCES + tl.arange(0, SOURCES)
    sources = tl.minimum(rows, n + m - 1)
    heads, lengths = heads + pair * (n + m) * K, lengths + pair * (n + m) * K
    pulls += pair * (n + m) * K
    x_size, y_size = length_of(x_lengths, pair, n), length_of(y_lengths, pair, m)
    in_x = rows < n

    numbers = tl.arange(0, WALKS)[None, :]
    far = (numbers > K) & (numbers <= (K + K * K if HOPS == 2 else K))
    near = (numbers > 0) & (numbers <= K)
    last_rank = (numbers + K - 1) % K
    first_edges = sources[:, None] * K + tl.where(far, (numbers - 1) // K - 1, last_rank)
    firsts, first_lengths = tl.load(heads + first_edges), tl.load(lengths + first_edges)
    last_edges = firsts * K + last_rank
    ends = tl.where(far, tl.load(heads + last_edges), tl.where(near, firsts, sources[:, None]))
    totals = tl.where(far, first_lengths + tl.load(lengths + last_edges), first_lengths)
    totals = tl.where(near | far, totals, tl.where(numbers == 0, 0.0, INFINITY))
    crossing, live = (ends < n) != in_x[:, None], totals < limit

    if HOPS == 2:
        close = near & crossing & live & (totals <= tl.full((), mask, dtype))
        masked = tl.max(close.to(tl.int32), axis=1) > 0
        live = live & ~(far & (masked[:, None] | (ends == sources[:, None])))
        walks = (ends, totals, tl.where(far, firsts, -1))
        for rank in range(K):
            relay, so_far = (
                tl.load(heads + sources * K + rank),
                tl.load(lengths + sources * K + rank),
            )
            live = live & ~_beaten_by(walks, relay, so_far, relay * 0 - 1)
            so_far = tl.where(masked, INFINITY, so_far)
            for onward in range(K):
                edge = relay * K + onward
                length = so_far + tl.load(lengths + edge)
                live = live & ~_beaten_by(walks, tl.load(heads + edge), length, relay)

    reached = tl.sum((live & crossing).to(tl.int32), axis=1)
    rest = tl.where(one_fill != 0, 1, tl.maximum(tl.where(in_x, y_size, x_size), 1) - reached)
    values, slopes = _softmin(totals, live & crossing, rest, limit, warmth)
    if REPELS:
        within, own_slopes = _softmin(totals, live & ~crossing, 0, limit, warmth)
        strength = tl.full((), repulsion, dtype)
        values, slopes = values - strength * within, slopes - strength * own_slopes

    size = tl.where(in_x, x_size, y_size)
    share = tl.full((), factor, tl.float64) / tl.where(mean != 0, tl.maximum(size, 1), 1)
    # The search marks a spoiled pair by NaN lengths, which the least of 0 and them hands on.
    spoil = tl.minimum(tl.load(lengths + sources * K), 0.0, tl.PropagateNan.ALL)
    shares = tl.where(tl.where(in_x, rows, rows - n) < size, share, 0) + spoil
    tl.store(parts + tl.program_id(0), tl.sum(shares * values))

    slopes *= divide(shares.to(dtype), tl.load(scales + pair))[:, None]
    stretch = tl.sum(tl.where(live, slopes * totals, 0), axis=1)
    tl.store(by_scale + pair * (n + m) + rows, -stretch, rows < n + m)
    pulling = (slopes != 0) & (rows < n + m)[:, None]
    tl.atomic_add(pulls + first_edges, slopes, pulling & (near | far), sem="relaxed")
    tl.atomic_add(pulls + last_edges, slopes, pulling & far, sem="relaxed")


def softmins(
    x: Clouds, y: Clouds, scales: Tensor, settings: Settings, summing: Summing
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """As `ops.softmins`, for settings that `Settings.has_few_walks`."""
    (batch, n, _), m, k = x.points.shape, y.points.shape[1], settings.k
    heads, lengths = knn_graph(x, y, scales, k)
    walks = 1 << (k + k * k * (settings.hops - 1)).bit_length()
    sources = _SOURCES
    blocks = -(-(n + m) // sources)
    pulls, by_scale = torch.zeros_like(lengths), scales.new_empty((batch, n + m))
    parts = scales.new_empty(batch * blocks, dtype=torch.float64)
    values = scales.new_empty(summing.shape(batch, n + m))
    _softmins(
        batch * blocks,
        (heads, lengths, x.lengths, y.lengths, scales, pulls, parts, by_scale),
        (
            *(n, m, int(summing.points == "mean"), int(settings.one_fill), summing.share(batch)),
            *(settings.fill, settings.temperature, settings.mask, settings.repulsion),
        ),
        (k, settings.hops, settings.repulsion != 0, walks, sources),
        warps=max(walks // 32, 1) * _WARPS,
    )
    add_up(parts, values)
    return values, heads, pulls, by_scale
