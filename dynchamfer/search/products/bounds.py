"""Exact l2 search by the products of rounded points, which only nominate candidates.

A pair's *floor* is the squared distance between the two rounded points, less the query's own
square. A run of rows is searched in two passes. The first stores the floors, with no branch. The
row of each query's lowest is then measured from its coordinates, and the second pass lists the few
rows that could still beat it. They are measured last, if no later run has ruled them out.
"""

import math
import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import inline, kernel, subroutine, summing_inline
from dynchamfer.compiled.threads import MOST_THREADS
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import pair_cost
from dynchamfer.search.clouds import Cloud, Joined, Matches
from dynchamfer.search.products.codes import (
    BASE,
    ERROR,
    LEAST_LENGTH,
    MARGIN,
    SCALE,
    Codes,
    Frame,
    Singles,
)
from dynchamfer.search.products.panels import GROUP, Panels, pack
from dynchamfer.search.products.tile import LANES, ROWS, multiply_bytes, multiply_pairs

UNSETTLED = -1  # In place of a label: the query had too many candidates.
_RUN = 1536
_CANDIDATES, _AHEAD, _FREE_CANDIDATES = 1 << 14, 4, 24
_ROUNDING = 1e-9  # Covers float64's share of the error, at any legal dimension.
_LOST_COST = 1e-300  # Covers what a cost loses to underflow.
_NEAR = 1 / 2  # Of a distance from the centre: within this, a cluster has tighter bounds.
# A row is a candidate if its floor is under CEILING + SLOPE * its error.
_WEIGHT, _SLOPE, _CEILING, _LEADING_TILE, _TALLY = range(5)


class Patience(NamedTuple):
    """The share of rows that may be a query's candidates before it is left unsettled."""

    usual: float
    near: float  # If it is much nearer to them than to the centre.


ENDLESS = Patience(math.inf, math.inf)


class Scratch(NamedTuple):
    """One thread's space for a group of queries."""

    limits: Singles  # [_WEIGHT and the rest, query]
    floors: Singles  # [row of the run, lane]
    lows: Singles  # [tile of the run, lane]
    worst_errors: Singles  # [tile of the run]
    tiles: Ids
    hopeful: Ids  # [row with candidates, (row of the run, its lanes as bits)]
    candidates: Slots  # [candidate, (query, row)]
    candidate_floors: Singles


class _Group(NamedTuple):
    queries: Cloud
    targets: Points
    best: Matches
    rounded: Floats
    frame: Frame
    longest: float  # Of the rounded targets.


def own_scratch() -> Scratch:
    return _scratch(threading.get_ident())


@lru_cache(maxsize=4 * MOST_THREADS)
def _scratch(thread: int) -> Scratch:
    return Scratch(
        simd.aligned_empty((5, GROUP), np.float32),
        simd.aligned_empty((_RUN, LANES), np.float32),
        simd.aligned_empty((_RUN // ROWS, LANES), np.float32),
        np.empty(_RUN // ROWS, np.float32),
        np.empty(_RUN // ROWS + 1, np.int64),
        np.empty((_RUN + 1, 2), np.int64),
        np.empty((_CANDIDATES, 2), np.int32),
        np.empty(_CANDIDATES, np.float32),
    )


@inline
def _prefetch_row(array: Any, row: int) -> None:
    for column in range(0, array.shape[1], 64 // array.itemsize):
        simd.prefetch(array, (uint64(row), uint64(column)))


@inline
def _highest(terms: Singles, start: int, stop: int) -> float:
    """Or more, where the last vector overruns."""
    highest = simd.full(terms, 0, LANES)
    for row in range(start, stop, LANES):
        highest = simd.maximum(simd.load(terms, (row,), LANES), highest)
    return float(simd.highest(highest))


@summing_inline
def _surely_over(x: Points, y: Points, cost: float) -> bool:
    """In the points' own precision, which for float32 is several times quicker."""
    rough = x.dtype.type(0)
    for axis in range(len(x)):
        rough += (x[axis] - y[axis]) * (x[axis] - y[axis])
    return cost + 1e-30 < float(rough) * (1 - len(x) * MARGIN) < np.inf


@subroutine
def _measure(group: _Group, limits: Singles, query: int, label: int) -> None:
    (points, rows), (nearest, costs), rounded = group.queries, group.best, group.rounded
    cost = pair_cost(points, int64(rows[query]), group.targets, label, False)
    if cost < costs[query]:
        nearest[query], costs[query] = label, cost
        error, square, true_square = rounded[1, query], rounded[2, query], rounded[3, query]
        length = math.sqrt(cost + _LOST_COST) / group.frame.unit * (1 + _ROUNDING)
        ceiling = (length + error) ** 2 * (1 + MARGIN) - square * (1 - MARGIN)
        if true_square > 4 * group.longest**2:
            # A far query's rounding moves all its distances alike, but for the targets' extent.
            length += group.frame.blur * max(math.sqrt(true_square), LEAST_LENGTH)
            far = length**2 - true_square * (1 - _ROUNDING) + 2 * error * group.longest
            ceiling = min(ceiling, far + MARGIN * abs(far))
        limits[_SLOPE, query] = 2 * (length + error) * (1 + MARGIN)
        limits[_CEILING, query] = ceiling if cost else -np.inf


@inline
def _store_floors(
    codes: Codes,
    rows: tuple[int, int],
    lane0: int,
    in_bytes: bool,
    panels: Panels,
    scratch: Scratch,
) -> None:
    (start, stop), panel, tile = rows, panels.words[lane0 // LANES], panels.tile
    weights = simd.load(scratch.limits, (_WEIGHT, lane0), LANES)
    least = leading = none = simd.full(scratch.lows, np.inf, LANES)
    for number in range(-(-(stop - start) // ROWS)):
        first, low = start + number * ROWS, none
        if in_bytes:
            multiply_bytes(panel, codes.words, first, tile)
        else:
            multiply_pairs(panel, codes.words, first, tile)
        for row in range(ROWS):
            scale, base = codes.terms[SCALE, uint64(first + row)], np.float32(np.inf)
            if first + row < stop:
                base = codes.terms[BASE, uint64(first + row)]
            products = simd.to_float32(simd.load(tile, (row,), LANES))
            floors = simd.multiply_add(weights * scale, products, base)
            simd.store(scratch.floors, (number * ROWS + row,), floors)
            low = simd.minimum(floors, low)
        simd.store(scratch.lows, (number,), low)
        leading, least = simd.select(low < least, number, leading), simd.minimum(low, least)
    simd.store(scratch.limits, (_LEADING_TILE, lane0), leading)


@inline
def _could_win(limits: Singles, query: int, floor: float, error: float) -> bool:
    return floor - limits[_SLOPE, query] * error < limits[_CEILING, query]


@inline
def _measure_leaders(codes: Codes, start: int, lane0: int, group: _Group, scratch: Scratch) -> None:
    """And strike them from the floors."""
    leaders, count = scratch.candidates[_CANDIDATES - LANES :], 0
    for lane in range(min(LANES, len(group.queries.rows) - lane0)):
        number = int64(scratch.limits[_LEADING_TILE, lane0 + lane])
        floors = scratch.floors[number * ROWS :]
        least, leader, second = floors[0, lane], 0, np.float32(np.inf)
        for row in range(1, ROWS):
            floor = floors[row, lane]
            leader = row if floor < least else leader
            least, second = min(floor, least), min(max(floor, least), second)
        floors[leader, lane], scratch.lows[number, lane] = np.inf, second
        leader += start + number * ROWS
        if _could_win(scratch.limits, lane0 + lane, least, codes.terms[ERROR, leader]):
            leaders[count, 0], leaders[count, 1] = lane0 + lane, codes.labels[leader]
            _prefetch_row(group.targets, codes.labels[leader])
            count += 1
    for leader in range(count):
        _measure(group, scratch.limits, int64(leaders[leader, 0]), int64(leaders[leader, 1]))


@subroutine
def _measure_candidates(codes: Codes, group: _Group, scratch: Scratch, count: int) -> None:
    candidates, floors, kept = scratch.candidates, scratch.candidate_floors, 0
    for position in range(count):
        query, row = candidates[position, 0], candidates[position, 1]
        candidates[kept, 0], candidates[kept, 1], floors[kept] = query, row, floors[position]
        kept += _could_win(scratch.limits, query, floors[position], codes.terms[ERROR, row])
    for position in range(kept):
        if position + _AHEAD < kept:
            _prefetch_row(group.targets, codes.labels[candidates[position + _AHEAD, 1]])
        query, row = int64(candidates[position, 0]), candidates[position, 1]
        if _could_win(scratch.limits, query, floors[position], codes.terms[ERROR, row]):
            label, point = int64(codes.labels[row]), group.queries.points[group.queries.rows[query]]
            if not _surely_over(point, group.targets[label], group.best.costs[query]):
                _measure(group, scratch.limits, query, label)


@inline
def _note_worst_errors(errors: Singles, rows: tuple[int, int], scratch: Scratch) -> None:
    for number in range(-(-(rows[1] - rows[0]) // ROWS)):
        worst = np.float32(0)
        for row in range(ROWS):
            worst = max(errors[uint64(rows[0] + number * ROWS + row)], worst)
        scratch.worst_errors[uint64(number)] = worst


@inline
def _find_hopeful(codes: Codes, rows: tuple[int, int], lane0: int, scratch: Scratch) -> int:
    """Fill `hopeful`, and add to each query's tally. Branches here would seldom be foreseen."""
    (start, stop), limits, tiles, count = rows, scratch.limits, 0, 0
    slopes = simd.load(limits, (_SLOPE, lane0), LANES) * -1
    ceilings = simd.load(limits, (_CEILING, lane0), LANES)
    tallies = simd.load(limits, (_TALLY, lane0), LANES)
    for number in range(-(-(stop - start) // ROWS)):
        worst = scratch.worst_errors[uint64(number)]
        lows = simd.multiply_add(slopes, worst, simd.load(scratch.lows, (number,), LANES))
        scratch.tiles[uint64(tiles)] = number
        tiles += simd.bits(lows < ceilings) != 0
    for number in scratch.tiles[:tiles]:
        for row in range(number * ROWS, number * ROWS + ROWS):
            floors, error = simd.load(scratch.floors, (row,), LANES), codes.terms[ERROR]
            is_under = simd.multiply_add(slopes, error[uint64(start + row)], floors) < ceilings
            lanes, tallies = simd.bits(is_under), simd.select(is_under, tallies + 1, tallies)
            scratch.hopeful[uint64(count), 0], scratch.hopeful[uint64(count), 1] = row, lanes
            count += lanes != 0
    simd.store(limits, (_TALLY, lane0), tallies)
    return count


@inline
def _give_up(group: _Group, lane0: int, seen: int, patience: Patience, limits: Singles) -> int:
    """On the queries with too many candidates among the rows `seen`. Gives the other lanes."""
    fewest, kept = _FREE_CANDIDATES + patience.near * seen, -1
    lanes = simd.bits(simd.full(limits, fewest, LANES) < simd.load(limits, (_TALLY, lane0), LANES))
    while lanes:
        lane, lanes = simd.lowest_bit(lanes), lanes & (lanes - 1)
        query = lane0 + lane
        near_cost = group.rounded[3, query] * (_NEAR * group.frame.unit) ** 2
        is_near = group.best.costs[query] < near_cost
        if is_near or limits[_TALLY, query] > _FREE_CANDIDATES + patience.usual * seen:
            group.best.rows[query], limits[_CEILING, query] = UNSETTLED, -np.inf
            kept &= ~(1 << lane)
    return kept


@subroutine
def _search_rows(
    codes: Codes,
    frame: Frame,
    rows: tuple[int, int],
    targets: Points,
    queries: Cloud,
    patience: Patience,
    panels: Panels,
    scratch: Scratch,
    best: Matches,
) -> None:
    """For the queries that `panels` holds."""
    limits, rounded, size, count = scratch.limits, panels.rounded, len(queries.rows), 0
    worst = _highest(codes.terms[ERROR], rows[0], rows[1])
    longest = _highest(codes.terms[BASE], rows[0], rows[1]) + worst**2
    group = _Group(queries, targets, best, rounded, frame, math.sqrt(longest) * (1 + MARGIN))
    for query in range(-(-size // LANES) * LANES):
        limits[_WEIGHT, query], limits[_SLOPE, query] = -2 * rounded[0, query], 1.0
        limits[_CEILING, query], limits[_TALLY, query] = np.inf if query < size else -np.inf, 0.0
    for query in range(size):
        best.costs[query] = np.inf
    for start in range(rows[0], rows[1], _RUN):
        run = start, min(start + _RUN, rows[1])
        _note_worst_errors(codes.terms[ERROR], run, scratch)
        for lane0 in range(0, size, LANES):
            if simd.highest(simd.load(limits, (_CEILING, lane0), LANES)) == -np.inf:
                continue
            _store_floors(codes, run, lane0, frame.in_bytes, panels, scratch)
            _measure_leaders(codes, start, lane0, group, scratch)
            hopeful = _find_hopeful(codes, run, lane0, scratch)
            kept = _give_up(group, lane0, run[1] - rows[0], patience, limits)
            for position in range(hopeful):
                row, lanes = scratch.hopeful[position, 0], scratch.hopeful[position, 1] & kept
                while lanes:
                    lane, lanes = simd.lowest_bit(lanes), lanes & (lanes - 1)
                    candidate = scratch.candidates[uint64(count)]
                    candidate[0], candidate[1] = lane0 + lane, start + row
                    scratch.candidate_floors[uint64(count)] = scratch.floors[row, lane]
                    count += 1
                if count > _CANDIDATES - 2 * LANES:
                    _measure_candidates(codes, group, scratch, count)
                    count = 0
    _measure_candidates(codes, group, scratch, count)


@kernel
def search(
    codes: Codes,
    frame: Frame,
    size: int,
    targets: Points,
    queries: Cloud,
    coded: Cloud,
    patience: Patience,
    panels: Panels,
    scratch: Scratch,
    matches: Matches,
) -> int:
    """Find a label and a cost for each query, from the first `size` codes. Counts the UNSETTLED.

    `coded` has the queries in the codes' coordinates.
    """
    for start in range(0, len(queries.rows), GROUP):
        group = Cloud(queries.points, queries.rows[start : start + GROUP])
        best = Matches(matches.rows[start:], matches.costs[start:])
        pack(Cloud(coded.points, coded.rows[start : start + GROUP]), frame, codes.words, panels)
        _search_rows(codes, frame, (0, size), targets, group, patience, panels, scratch, best)
    unsettled = 0
    for label in matches.rows:
        unsettled += label == UNSETTLED
    return unsettled


@kernel
def search_clouds(
    codes: Codes,
    frame: Frame,
    targets: Joined,
    chosen: Ids,
    queries: Cloud,
    panels: Panels,
    scratch: Scratch,
    rows: Slots,
    costs: Floats,
) -> None:
    """`costs[j, query]` is to cloud `chosen[j]`. The codes are those of all rows, in order."""
    for start in range(0, len(queries.rows), GROUP):
        group = Cloud(queries.points, queries.rows[start : start + GROUP])
        pack(group, frame, codes.words, panels)
        for position, cloud in enumerate(chosen):
            span, best = (targets.starts[cloud], targets.starts[cloud + 1]), costs[position][start:]
            _search_rows(
                codes,
                frame,
                span,
                targets.points,
                group,
                ENDLESS,
                panels,
                scratch,
                Matches(rows, best),
            )
