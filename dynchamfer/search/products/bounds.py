"""Exact l2 search by matrix products, which only nominate candidates.

Each centred point is scaled to length 32767 and rounded to int16. The integer products are twice
as fast as float32 ones, and have no rounding of their own, so they give hard bounds on every
distance. Each point that the bounds cannot rule out is measured from its coordinates.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import inline, kernel, subroutine, summing_kernel
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.core.metrics import pair_cost
from dynchamfer.search.clouds import Cloud, Matches
from dynchamfer.search.products.tile import LANES, ROWS, multiply_tile

_LENGTH = 32767.0
ROUNDING = 1e-9  # Covers float64's share of the error, at any legal dimension.
_CHUNK_BYTES = 1 << 19
_CANDIDATES = 4096
GROUP = 256

SCALE, SQUARE = 0, 1  # Columns of `terms`: what a unit of the code is worth, and |point|^2.
_CEILING = 2  # A further row of `Scratch.terms`: the best cost can be at most this + |query|^2.


class Codes(NamedTuple):
    pairs: NDArray[np.int32]  # Two int16 each. ROWS spare rows let the last tile overrun.
    terms: Floats
    labels: Slots
    centre: Floats


class Scratch(NamedTuple):
    """One thread's space for a group of queries."""

    panels: NDArray[np.int32]  # [panel, pair, lane]
    codes: NDArray[np.int32]  # [lane, pair]
    terms: Floats  # [SCALE, SQUARE or _CEILING, query]
    tile: NDArray[np.int32]
    floors: Floats
    candidates: Slots  # [candidate, (query, row)]
    candidate_floors: Floats


def new_scratch(dim: int) -> Scratch:
    panels, pairs = GROUP // LANES, -(-dim // (2 * simd.SQUARE)) * simd.SQUARE
    return Scratch(
        simd.aligned_empty((panels, pairs, LANES), np.int32),
        np.empty((LANES, pairs), np.int32),
        simd.aligned_empty((3, GROUP), np.float64),
        simd.aligned_empty((ROWS, LANES), np.int32),
        simd.aligned_empty((ROWS, LANES), np.float64),
        np.empty((_CANDIDATES, 2), np.int32),
        np.empty(_CANDIDATES),
    )


@summing_kernel
def _square(point: Points, centre: Floats) -> float:
    total = 0.0
    for axis in range(len(point)):
        total += (point[axis] - centre[axis]) ** 2
    return total


@subroutine
def _encode(point: Points, centre: Floats, pairs: NDArray[np.int32]) -> tuple[float, float]:
    square = _square(point, centre)
    # A smaller square has lost digits, so its code is shorter and its bounds are looser.
    scale = math.sqrt(max(square, 1e-300)) / _LENGTH
    inverse = 1 / scale
    pairs[(len(point) - 1) // 2] = 0
    code = pairs.view(np.int16)
    for axis in range(len(point)):
        code[axis] = np.int32(np.rint((point[axis] - centre[axis]) * inverse))
    return scale, square


@kernel
def encode(points: Points, codes: Codes, start: int, stop: int) -> None:
    """Encode the points that `codes.labels[start:stop]` name."""
    for row in range(start, stop):
        scale, square = _encode(points[codes.labels[row]], codes.centre, codes.pairs[row])
        codes.terms[row, SCALE], codes.terms[row, SQUARE] = scale, square


@kernel
def remove(codes: Codes, size: int, labels: Slots, rows: Slots) -> None:
    """Fill each removed row with the last one. `rows[label]` is a label's row."""
    for label in labels:
        size -= 1
        row, last = rows[label], codes.labels[size]
        codes.labels[row], rows[last] = last, row
        for column in range(2):
            codes.terms[row, column] = codes.terms[size, column]
        source, target = codes.pairs[size], codes.pairs[row]
        for pair in range(len(source)):
            target[pair] = source[pair]


@inline
def pack(queries: Points, rows: Slots, centre: Floats, scratch: Scratch) -> None:
    terms = scratch.terms
    for panel in range(-(-len(rows) // LANES)):
        for lane in range(LANES):
            query = panel * LANES + lane
            terms[SCALE, query], terms[_CEILING, query] = 0.0, -np.inf
            if query + 2 < len(rows):
                for axis in range(0, queries.shape[1], 16):
                    simd.prefetch(queries, (rows[query + 2], axis))
            if query < len(rows):
                scale, square = _encode(queries[rows[query]], centre, scratch.codes[lane])
                terms[SCALE, query], terms[SQUARE, query] = scale, square
                terms[_CEILING, query] = np.inf
        target = scratch.panels[panel]
        for lane in range(0, LANES, simd.SQUARE):
            for pair in range(0, len(target), simd.SQUARE):
                simd.transpose(scratch.codes, (lane, pair), target, (pair, lane))


@inline
def product_slack(dim: int) -> int:
    """Rounding moves a code by at most sqrt(dim) / 2, and so a product by at most this."""
    return int(_LENGTH * math.sqrt(dim) + dim / 4) + 2


@inline
def row_floors(
    codes: Codes, first_row: int, row: int, weights: Any, tile: NDArray[np.int32]
) -> Any:
    """The lowest that each query's cost to a row can be, less |query|^2."""
    terms = codes.terms[uint64(first_row + row)]
    products = simd.to_float64(simd.load(tile, (row,), LANES))
    return simd.multiply_add(weights * terms[SCALE], products, terms[SQUARE] * (1 - ROUNDING))


@inline
def _nominate(
    codes: Codes, first_row: int, stop: int, panel: int, slack: int, scratch: Scratch, found: int
) -> int:
    """List the pairs in one tile whose lowest possible cost is under the query's ceiling."""
    multiply_tile(scratch.panels[panel], codes.pairs, first_row, slack, scratch.tile)
    weights = simd.load(scratch.terms, (SCALE, panel * LANES), LANES) * -2.0
    ceilings = simd.load(scratch.terms, (_CEILING, panel * LANES), LANES)
    rows, least = min(ROWS, stop - first_row), ceilings
    for row in range(rows):
        least = simd.minimum(row_floors(codes, first_row, row, weights, scratch.tile), least)
    hopeful = simd.bits(least < ceilings)
    if not hopeful:
        return found
    for row in range(rows):
        floors = row_floors(codes, first_row, row, weights, scratch.tile)
        terms = codes.terms[first_row + row]
        simd.store(scratch.floors, (row,), floors)
        tops = simd.multiply_add(weights, -2.0 * slack * terms[SCALE], floors)
        ceilings = simd.minimum(tops + 2 * ROUNDING * terms[SQUARE], ceilings)
    for row in range(rows):
        lanes = simd.bits(simd.load(scratch.floors, (row,), LANES) <= ceilings) & hopeful
        while lanes:
            lane = simd.lowest_bit(lanes)
            lanes &= lanes - 1
            scratch.candidates[found, 0] = panel * LANES + lane
            scratch.candidates[found, 1] = first_row + row
            scratch.candidate_floors[found] = scratch.floors[row, lane]
            found += 1
    simd.store(scratch.terms, (_CEILING, panel * LANES), ceilings)
    return found


@subroutine
def _recheck(
    codes: Codes, targets: Points, group: Cloud, scratch: Scratch, found: int, best: Matches
) -> None:
    """Measure the candidates still in the running. The latest are the likeliest, so go first."""
    (queries, rows), (nearest, costs), terms = group, best, scratch.terms
    for candidate in range(found - 1, -1, -1):
        query = scratch.candidates[candidate, 0]
        if scratch.candidate_floors[candidate] <= terms[_CEILING, query]:
            label = codes.labels[scratch.candidates[candidate, 1]]
            cost = pair_cost(queries, int64(rows[query]), targets, int64(label), False)
            if cost < costs[query]:
                nearest[query], costs[query] = label, cost
                ceiling = cost * (1 + ROUNDING) - terms[SQUARE, query] * (1 - ROUNDING)
                terms[_CEILING, query] = min(terms[_CEILING, query], ceiling) if cost else -np.inf


@kernel
def search(
    codes: Codes, size: int, targets: Points, queries: Cloud, scratch: Scratch, matches: Matches
) -> None:
    """Find a label and a cost for each query, from the first `size` codes."""
    dim = targets.shape[1]
    slack = product_slack(dim)
    chunk = ROWS * max(_CHUNK_BYTES // (2 * dim * ROWS), 1)
    for start in range(0, len(queries.rows), GROUP):
        rows = queries.rows[start : start + GROUP]
        group, best = (
            Cloud(queries.points, rows),
            Matches(matches.rows[start:], matches.costs[start:]),
        )
        pack(queries.points, rows, codes.centre, scratch)
        for query in range(len(rows)):
            best.costs[query] = np.inf
        found = 0
        for first in range(0, size, chunk):
            for panel in range(-(-len(rows) // LANES)):
                for first_row in range(first, min(first + chunk, size), ROWS):
                    found = _nominate(codes, first_row, size, panel, slack, scratch, found)
                    if found > _CANDIDATES - ROWS * LANES:
                        _recheck(codes, targets, group, scratch, found, best)
                        found = 0
        _recheck(codes, targets, group, scratch, found, best)
