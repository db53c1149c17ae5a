"""Softmins over paths of one or two directed edges on the CPU, which is GeoCD's usual case.

A point's edges fill one vector, so a source's walks are a vector for itself and one for each relay.
The shortest to each end is kept, without a branch, so they give the same paths as `any_hops`.
"""

import math
from typing import NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.inputs import Floats, Slots
from geodesic.options import Settings

_LANES = 8
_UNREACHED = 0x7FF << 52  # The bits of infinity.
_MOST_EXPONENT = 500  # exp(-500) is well within float64, so the softmin needs no shift.


class Edges(NamedTuple):
    """Flat, with k for each point, and then a spare vector whose last length is `fill`."""

    heads: Slots
    lengths: Floats
    decays: Floats  # exp(-length / temperature), whose product is a path's term.
    k: int


class _Rows(NamedTuple):
    """Row 0 is the source, and the others its relays in ascending order. A lower row wins a tie."""

    relays: Slots
    ranks: Slots  # Of the source's edge to the relay.
    so_far: Floats
    decays: Floats
    across: Floats  # [row, lane]: the terms of the walks that end in the other cloud.
    within: Floats
    shortest: Floats  # By point: of the walks to it. Infinite between sources.


def takes(settings: Settings) -> bool:
    mild = settings.fill < _MOST_EXPONENT * settings.temperature
    return mild and settings.has_few_walks() and settings.k <= _LANES


def prepare(heads: Slots, lengths: Floats, settings: Settings) -> Edges:
    spare = np.zeros(_LANES, np.int32)
    flat = np.concatenate([lengths.ravel(), spare])
    flat[-1] = settings.fill
    decays = np.multiply(flat, -1 / settings.temperature)
    return Edges(np.append(heads, spare), flat, np.exp(decays, out=decays), heads.shape[1])


@inline
def _list_rows(edges: Edges, source: int, rows: _Rows, k: int) -> None:
    rows.relays[0], heads = source, simd.load(edges.heads, (source * k,), _LANES)
    for rank in range(k):
        edge = uint64(source * k + rank)
        row = uint64(1 + simd.count_bits(simd.bits(heads < edges.heads[edge]) & ((1 << k) - 1)))
        rows.relays[row], rows.ranks[row] = edges.heads[edge], rank
        rows.so_far[row], rows.decays[row] = edges.lengths[edge], edges.decays[edge]


@inline
def _offer_walks(edges: Edges, rows: _Rows, count: int, k: int) -> None:
    shortest = rows.shortest
    shortest[uint64(rows.relays[0])] = -1.0  # No walk back to the source counts.
    for row in range(count):
        first, so_far = uint64(rows.relays[row] * k), rows.so_far[row]
        for rank in range(k):
            end, total = (
                uint32(edges.heads[first + uint64(rank)]),
                edges.lengths[first + uint64(rank)] + so_far,
            )
            shortest[end] = total if total < shortest[end] else shortest[end]


@inline
def _take_best(edges: Edges, rows: _Rows, row: int, k: int) -> int:
    """The lanes of a row's walks that are shortest to their ends, where no later row then is."""
    first, so_far, lanes = uint64(rows.relays[row] * k), rows.so_far[row], 0
    marks = rows.shortest.view(np.int64)
    for rank in range(k):
        end, total = (
            uint32(edges.heads[first + uint64(rank)]),
            edges.lengths[first + uint64(rank)] + so_far,
        )
        known = marks[end]
        is_best = int64(simd.float_bits(total) == known)
        marks[end] = known + is_best * (_UNREACHED - known)
        lanes |= is_best << rank
    return lanes


@inline
def _is_masked(settings: Settings, split: int, rows: _Rows, k: int) -> bool:
    masked = False
    for row in range(1, k + 1):
        close = (rows.so_far[row] <= settings.mask) & (rows.so_far[row] < settings.fill)
        masked |= close & ((rows.relays[row] < split) != (rows.relays[0] < split))
    return masked


@inline
def _add_source(
    edges: Edges, settings: Settings, split: int, weight: float, rows: _Rows, pulls: Floats, k: int
) -> float:
    in_x, zeros = rows.relays[0] < split, simd.full(pulls, 0, _LANES)
    stays = settings.hops == 1 or (settings.mask >= 0 and _is_masked(settings, split, rows, k))
    count, reached, across, within = 1 if stays else k + 1, 0, zeros, zeros
    _offer_walks(edges, rows, count, k)
    for row in range(count):
        first = rows.relays[row] * k
        totals = simd.load(edges.lengths, (first,), _LANES) + rows.so_far[row]
        best = _take_best(edges, rows, row, k) & simd.bits(totals < settings.fill)
        crossing = simd.bits(simd.load(edges.heads, (first,), _LANES) < split) ^ -int64(in_x)
        terms = simd.load(edges.decays, (first,), _LANES) * rows.decays[row]
        far = simd.select(simd.mask_of(best & crossing, _LANES), terms, zeros)
        near = simd.select(simd.mask_of(best & ~crossing, _LANES), terms, zeros)
        simd.store(rows.across, (row,), far)
        simd.store(rows.within, (row,), near)
        across, within = across + far, within + near
        reached += simd.count_bits(best & crossing)
    rows.shortest[uint64(rows.relays[0])] = np.inf

    rest = 1 if settings.one_fill else split + in_x * (len(pulls) - 2 * split) - reached
    across_sum = simd.total(across) + rest * edges.decays[len(edges.decays) - 1]
    within_sum = 1 + simd.total(within)  # The source is 0 from itself.
    attraction, repulsion = weight / across_sum, settings.repulsion * weight / within_sum
    onward = zeros
    for row in range(count - 1, -1, -1):
        slopes = simd.load(rows.across, (row,), _LANES) * attraction
        slopes = slopes - simd.load(rows.within, (row,), _LANES) * repulsion
        if row:  # A walk of two hops pulls on its first edge too.
            lane = simd.mask_of(1 << rows.ranks[row], _LANES)
            onward = simd.select(lane, simd.total(slopes), onward)
        else:
            slopes = slopes + onward
        relay = rows.relays[row]
        simd.store(pulls, (relay,), simd.load(pulls, (relay,), _LANES) + slopes)
    repelled = settings.repulsion * math.log(within_sum) if settings.repulsion else 0.0
    return weight * settings.temperature * (repelled - math.log(across_sum))


@kernel
def _add_softmins(
    edges: Edges,
    settings: Settings,
    split: int,
    weights: Floats,
    sources: Slots,
    rows: _Rows,
    pulls: Floats,
) -> float:
    total = 0.0
    for source in sources:
        weight = weights[uint64(source >= split)]
        if edges.k == 5:  # The default gets its own unrolled copy.
            _list_rows(edges, source, rows, 5)
            total += _add_source(edges, settings, split, weight, rows, pulls, 5)
        else:
            _list_rows(edges, source, rows, edges.k)
            total += _add_source(edges, settings, split, weight, rows, pulls, edges.k)
    return total


def share_of(
    edges: Edges, settings: Settings, split: int, weights: Floats, sources: Slots
) -> tuple[float, Floats]:
    """As `any_hops.share_of`, with spare ranks."""
    size, count = (len(edges.heads) - _LANES) // edges.k, edges.k + 1
    room = simd.aligned_empty((size + 2 * count, _LANES), np.float64)
    room.fill(0)
    numbers, terms = np.empty((2, count), np.int32), (room[size:-count], room[-count:])
    rows = _Rows(
        numbers[0], numbers[1], np.zeros(count), np.ones(count), *terms, np.full(size, np.inf)
    )
    return _add_softmins(edges, settings, split, weights, sources, rows, room[:size]), room[:size]
