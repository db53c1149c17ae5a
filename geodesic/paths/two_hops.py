"""Softmins over paths of one or two directed edges on the CPU, which is GeoCD's usual case.

A point's edges fill one vector, so a source's walks are a vector for itself and one for each relay.
They are compared with each other in registers, and give the same paths as `any_hops`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.inputs import Floats, Slots
from geodesic.options import Settings

_LANES = 8
_MOST_EXPONENT = 500  # exp(-500) is well within float64, so the softmin needs no shift.


class Edges(NamedTuple):
    """Flat, with k for each point, and then a spare vector whose last length is `fill`."""

    heads: Slots
    lengths: Floats
    decays: Floats  # exp(-length / temperature), whose product is a path's term.
    k: int


class _Walks(NamedTuple):
    """Row 0 is the source, and the others its relays in ascending order. A lower row wins a tie."""

    relays: Slots
    ranks: Slots  # Of the source's edge to each relay.
    so_far: Floats
    decays: Floats
    terms: Floats  # [row, lane]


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
def _lengths_to(ends: Any, edges: Edges, walks: _Walks, row: int, k: int) -> Any:
    """The length of a row's walk to each end, or infinity where it has none."""
    first, lengths = uint64(walks.relays[row] * k), simd.full(edges.lengths, np.inf, _LANES)
    for rank in range(k):
        edge = first + uint64(rank)
        lengths = simd.select(ends == edges.heads[edge], edges.lengths[edge], lengths)
    return lengths + walks.so_far[row]


@inline
def _terms(edges: Edges, walks: _Walks, row: int, rows: int, fill: float, k: int) -> Any:
    """Those of a row's walks: 0 for one that is too long, or not the best to its end."""
    relay, source = walks.relays[row], walks.relays[0]
    ends = simd.load(edges.heads, (relay * k,), _LANES)
    totals = simd.load(edges.lengths, (relay * k,), _LANES) + walks.so_far[row]
    terms = simd.load(edges.decays, (relay * k,), _LANES) * walks.decays[row]
    wins_ties = simd.full(edges.lengths, fill, _LANES)
    loses_ties = simd.full(edges.lengths, np.inf, _LANES)
    for other in range(rows):
        if other < row:
            wins_ties = simd.minimum(_lengths_to(ends, edges, walks, other, k), wins_ties)
        elif other > row:
            loses_ties = simd.minimum(_lengths_to(ends, edges, walks, other, k), loses_ties)
    kept = simd.bits(totals < wins_ties) & simd.bits(totals <= loses_ties)
    kept &= ~simd.bits(ends == source) & ((1 << k) - 1)
    return simd.select(simd.mask_of(kept, _LANES), terms, simd.full(edges.decays, 0, _LANES))


@inline
def _add_source(
    edges: Edges,
    settings: Settings,
    split: int,
    weight: float,
    walks: _Walks,
    pulls: Floats,
    k: int,
) -> float:
    source, fill, masked = walks.relays[0], settings.fill, settings.hops == 1
    in_x, zeros = source < split, simd.full(pulls, 0, _LANES)
    heads = simd.load(edges.heads, (source * k,), _LANES)
    for rank in range(k):
        edge = uint64(source * k + rank)
        head, length = edges.heads[edge], edges.lengths[edge]
        row = uint64(1 + simd.count_bits(simd.bits(heads < head) & ((1 << k) - 1)))
        walks.relays[row], walks.ranks[row] = head, rank
        walks.so_far[row], walks.decays[row] = length, edges.decays[edge]
        masked |= ((head < split) != in_x) & (length <= settings.mask) & (length < fill)
    rows, to_x, to_y, x_reached, y_reached = 1 if masked else k + 1, zeros, zeros, zeros, zeros
    for row in range(rows):
        # With a constant count the compiler unrolls the comparisons.
        terms = (
            _terms(edges, walks, row, 1, fill, k)
            if masked
            else _terms(edges, walks, row, k + 1, fill, k)
        )
        simd.store(walks.terms, (row,), terms)
        ends_in_x = simd.load(edges.heads, (walks.relays[row] * k,), _LANES) < split
        ones = simd.select(zeros < terms, 1.0, zeros)
        to_x, to_y = (
            to_x + simd.select(ends_in_x, terms, zeros),
            to_y + simd.select(ends_in_x, zeros, terms),
        )
        x_reached = x_reached + simd.select(ends_in_x, ones, zeros)
        y_reached = y_reached + simd.select(ends_in_x, zeros, ones)

    others = len(pulls) - split - simd.total(y_reached) if in_x else split - simd.total(x_reached)
    rest = (1.0 if settings.one_fill else others) * edges.decays[len(edges.decays) - 1]
    across, within = (
        simd.total(to_y if in_x else to_x) + rest,
        1 + simd.total(to_x if in_x else to_y),
    )
    pull_across, pull_within = weight / across, -settings.repulsion * weight / within
    by_x, by_y = (pull_within, pull_across) if in_x else (pull_across, pull_within)
    onward = zeros
    for row in range(rows - 1, -1, -1):
        relay = walks.relays[row]
        ends_in_x = simd.load(edges.heads, (relay * k,), _LANES) < split
        slopes = simd.load(walks.terms, (row,), _LANES) * simd.select(ends_in_x, by_x, zeros + by_y)
        if row:
            onward = simd.select(
                simd.mask_of(1 << walks.ranks[row], _LANES), simd.total(slopes), onward
            )
        else:
            slopes = slopes + onward
        simd.store(pulls, (relay,), simd.load(pulls, (relay,), _LANES) + slopes)
    repelled = settings.repulsion * math.log(within) if settings.repulsion else 0.0
    return weight * settings.temperature * (repelled - math.log(across))


@kernel
def _add_softmins(
    edges: Edges,
    settings: Settings,
    split: int,
    weights: tuple[float, float],
    sources: Slots,
    walks: _Walks,
    pulls: Floats,
) -> float:
    total = 0.0
    for source in sources:
        walks.relays[0], weight = source, weights[0] if source < split else weights[1]
        if edges.k == 5:  # The default gets its own unrolled copy.
            total += _add_source(edges, settings, split, weight, walks, pulls, 5)
        else:
            total += _add_source(edges, settings, split, weight, walks, pulls, edges.k)
    return total


def share_of(
    edges: Edges, settings: Settings, split: int, weights: tuple[float, float], sources: Slots
) -> tuple[float, Floats]:
    """As `any_hops.share_of`."""
    pulls = simd.aligned_empty(((len(edges.heads) - _LANES) // edges.k, _LANES), np.float64)
    pulls.fill(0)
    rows = _LANES + 1
    walks = _Walks(
        *np.empty((2, rows), np.int32),
        np.zeros(rows),
        np.ones(rows),
        simd.aligned_empty((rows, _LANES), np.float64),
    )
    return _add_softmins(edges, settings, split, weights, sources, walks, pulls), pulls
