"""Brute force, with a block of queries in the lanes of a vector.

It needs no index, so it wins on small sets, and it serves l1 where a tree prunes nothing. Costs in
the points' own precision only nominate candidates, which are then measured in float64.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import allocating_kernel, inline, subroutine, summing_kernel
from dynchamfer.compiled.threads import WORTH_SPLITTING, run_ranges
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.core.metrics import add_axis, pair_cost
from dynchamfer.search.clouds import Cloud, Matches, Padded, room_for
from dynchamfer.search.products.tile import LANES
from dynchamfer.tracking.store import PointStore

_CHUNK = 64
_FEW_BLOCKS = 4


class _Block(NamedTuple):
    points: Points  # The array that the queries are rows of.
    rows: Slots
    nearest: Slots  # LANES entries.
    costs: Floats


def target_seconds(dim: int, itemsize: int) -> float:
    """For one target and one block, roughly."""
    return (0.2e-9 + 0.07e-9 * dim) * itemsize


def seconds(queries: int, targets: int, dim: int, itemsize: int) -> float:
    blocks, candidates = -(-queries // LANES), (targets // _CHUNK + 1).bit_length()
    each_query = 0.2e-9 * dim + candidates * (12e-9 + 0.15e-9 * dim)
    return blocks * targets * target_seconds(dim, itemsize) + queries * each_query


@summing_kernel
def _fill_rough_by_pairs(
    block: _Block, targets: Points, rows: Slots, l1: bool, rough: Points
) -> None:
    """As `_fill_rough`, with a point's axes in the lanes."""
    for target in range(len(rows)):
        y = targets[rows[target]]
        simd.store(rough, (target,), simd.full(rough, np.inf, LANES))
        for lane in range(len(block.rows)):
            x, cost = block.points[block.rows[lane]], rough.dtype.type(0)
            if l1:
                for axis in range(len(x)):
                    cost += abs(x[axis] - y[axis])
            else:
                for axis in range(len(x)):
                    cost += (x[axis] - y[axis]) * (x[axis] - y[axis])
            rough[target, lane] = cost


@inline
def _lay_out(block: _Block, axes: Points) -> None:
    """Fill `axes[axis, query]`, so few axes at a time that they stay in the cache."""
    for start in range(0, len(axes), _CHUNK):
        part = axes[start : start + _CHUNK]
        for lane in range(LANES):
            point = block.points[block.rows[min(lane, len(block.rows) - 1)], start:]
            for axis in range(len(part)):
                part[axis, lane] = point[axis]


@inline
def _fill_rough(axes: Points, targets: Points, rows: Slots, l1: bool, rough: Points) -> None:
    """Fill `rough[target, query]` with costs. Four targets share each load, or two in float64."""
    last, has_room = len(rows) - 1, np.finfo(axes.dtype).bits == 32  # In the registers.
    for start in range(0, len(rows), 4 if has_room else 2):
        row0, row1 = targets[rows[start]], targets[rows[min(start + 1, last)]]
        row2, row3 = targets[rows[min(start + 2, last)]], targets[rows[min(start + 3, last)]]
        sum0 = sum1 = sum2 = sum3 = simd.full(axes, 0, LANES)
        for axis in range(len(axes)):
            values = simd.load(axes, (axis,), LANES)
            sum0 = add_axis(sum0, values - row0[axis], l1)
            sum1 = add_axis(sum1, values - row1[axis], l1)
            sum2 = add_axis(sum2, values - row2[axis], l1)
            sum3 = add_axis(sum3, values - row3[axis], l1)
        simd.store(rough, (start,), sum0)
        simd.store(rough, (start + 1,), sum1)
        if has_room:
            simd.store(rough, (start + 2,), sum2)
            simd.store(rough, (start + 3,), sum3)


@inline
def _measure(block: _Block, lanes: int, targets: Points, row: int, l1: bool) -> int:
    """Offer one target to the queries in the bit set `lanes`. Gives those that coincide with it."""
    coincident = 0
    while lanes:
        lane, lanes = simd.lowest_bit(lanes), lanes & (lanes - 1)
        cost = pair_cost(block.points, int64(block.rows[lane]), targets, row, l1)
        if cost < block.costs[lane]:
            block.nearest[lane], block.costs[lane] = row, cost
            coincident |= int64(cost == 0) << lane
        elif lanes and cost == block.costs[lane]:
            held = int64(block.nearest[lane])
            if pair_cost(targets, held, targets, row, True) == 0:  # A copy helps none who hold it.
                lanes &= ~simd.bits(simd.load(block.nearest, (0,), LANES) == held)
    return coincident


@subroutine
def _search_block(
    block: _Block, targets: Points, rows: Slots, l1: bool, axes: Points, rough: Points
) -> None:
    count, dim, floats = len(block.rows), len(axes), np.finfo(axes.dtype)
    active = (1 << count) - 1
    # Few queries leave lanes idle, and few targets do not repay laying the queries out.
    by_pairs = count * (100 + dim) * len(rows) < 9 * dim * (len(rows) + 40)
    if not by_pairs:
        _lay_out(block, axes)
    limit = simd.full(axes, np.inf, LANES)
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        if by_pairs:
            _fill_rough_by_pairs(block, targets, chunk, l1, rough)
        elif l1:
            _fill_rough(axes, targets, chunk, True, rough)
        else:
            _fill_rough(axes, targets, chunk, False, rough)
        least = simd.load(rough, (0,), LANES)
        for target in range(1, len(chunk)):
            least = simd.minimum(simd.load(rough, (target,), LANES), least)
        # Above the least by more than rounding and underflow can account for.
        limit = simd.minimum(least * (1 + 2 * (dim + 2) * floats.eps) + dim * floats.tiny, limit)
        if simd.bits(least <= limit) & active:
            for target in range(len(chunk)):
                lanes = simd.bits(simd.load(rough, (target,), LANES) <= limit) & active
                active &= ~_measure(block, lanes, targets, int64(chunk[target]), l1)


@allocating_kernel
def scan(
    queries: Points,
    query_rows: Slots,
    targets: Points,
    target_rows: Slots,
    wider: Points,
    l1: bool,
    nearest: Slots,
    costs: Floats,
) -> None:
    dim, held = queries.shape[1], np.full(LANES, -1, np.int32)
    room = np.empty((dim + _CHUNK + 1) * LANES, wider.dtype)
    start = simd.bytes_to_line(room) // room.itemsize
    table = room[start : start + (dim + _CHUNK) * LANES].reshape(dim + _CHUNK, LANES)
    for first in range(0, len(query_rows), LANES):
        rows = query_rows[first : first + LANES]
        block = _Block(queries, rows, held, costs[first : first + LANES])
        for lane in range(len(rows)):
            held[lane], block.costs[lane] = -1, np.inf
        _search_block(block, targets, target_rows, l1, table[:dim], table[dim:])
        for lane in range(len(rows)):
            nearest[first + lane] = held[lane]


@allocating_kernel
def _scan_pairs(
    pairs: Padded, wider: Points, l1: bool, found: Matches, start: int, stop: int
) -> None:
    (x, y, sizes), (nearest, costs) = pairs, found
    n, rows = x.shape[1], np.arange(max(x.shape[1], y.shape[1]), dtype=np.int32)
    for pair in range(start, stop):
        own, other = (x[pair], rows[: sizes[pair, 0]]), (y[pair], rows[: sizes[pair, 1]])
        scan(*own, *other, wider[0], l1, nearest[pair, :n], costs[pair, :n])
        if nearest.shape[1] > n:
            scan(*other, *own, wider[0], l1, nearest[pair, n:], costs[pair, n:])


def search_pairs(pairs: Padded, l1: bool, found: Matches, duration: float) -> None:
    """`duration` is that of one pair."""
    wider, count = pairs.x if pairs.x.itemsize == 8 else pairs.y, len(pairs.x)
    run_ranges(partial(_scan_pairs, pairs, wider, l1, found), count, count * duration)


def _search_targets(queries: Cloud, targets: Cloud, l1: bool, start: int, stop: int) -> Matches:
    return search(queries, Cloud(targets.points, targets.rows[start:stop]), l1, 0.0)


def search(queries: Cloud, targets: Cloud, l1: bool, duration: float) -> Matches:
    """`duration` is the result of `seconds`."""
    (points, rows), (nearest, costs) = queries, (matches := room_for(queries))
    wider = points if points.itemsize == 8 else targets.points
    if duration < WORTH_SPLITTING:
        scan(points, rows, *targets, wider, l1, nearest, costs)
    elif len(rows) > _FEW_BLOCKS * LANES:

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            scan(points, rows[part], *targets, wider, l1, nearest[part], costs[part])

        run_ranges(work, len(rows), duration, LANES)
    else:
        work_on_targets = partial(_search_targets, queries, targets, l1)
        parts = run_ranges(work_on_targets, len(targets.rows), duration)
        found, lowest = (np.stack(column) for column in zip(*parts, strict=True))
        best = lowest.argmin(axis=0), np.arange(len(rows))
        return Matches(found[best], lowest[best])
    return matches


class ScanIndex:
    """The scan over one side of a store, for l1."""

    def __init__(self, store: PointStore) -> None:
        self._store, self._slots = store, np.empty(0, np.int32)

    def update(self, removed: Slots, added: Slots) -> None:
        self._slots = np.concatenate([self._slots[~np.isin(self._slots, removed)], added])

    def nearest(self, queries: Cloud) -> Matches:
        points, slots = self._store.points, self._slots
        duration = seconds(len(queries.rows), len(slots), points.shape[1], points.itemsize)
        return search(queries, Cloud(points, slots), True, duration)
