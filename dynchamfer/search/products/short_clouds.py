"""The search by products for many short clouds, such as documents' token vectors.

In a short cloud nearly every tile improves on the best so far, so nominating as it goes would be
all mispredicted branches. This keeps each query's two lowest floors without a branch, measures the
row of the lowest, and looks at the others only if the second could still win.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline, subroutine
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import pair_cost
from dynchamfer.search.clouds import Cloud, Joined
from dynchamfer.search.products.bounds import (
    GROUP,
    ROUNDING,
    SCALE,
    SQUARE,
    Codes,
    Scratch,
    pack,
    product_slack,
    row_floors,
)
from dynchamfer.search.products.tile import LANES, ROWS, multiply_tile

_RUN = 384  # Rows at a time, so that their products stay in the cache.
_LINE = 64


class _Panel(NamedTuple):
    """LANES of the packed queries, and room for their search of a run of rows."""

    number: int
    queries: Cloud
    products: NDArray[np.int32]  # [row, lane]
    leaders: Floats  # By lane: the row with the lowest floor.
    ceilings: Floats  # As in `bounds`.


@inline
def _prefetch_row(array: NDArray[np.generic], row: int) -> None:
    for column in range(0, array.shape[1], _LINE // array.itemsize):
        simd.prefetch(array, (uint64(row), uint64(column)))


@inline
def _measure(
    panel: _Panel, lane: int, targets: Points, row: int, scratch: Scratch, costs: Floats
) -> None:
    points, rows = panel.queries
    costs[lane] = cost = min(costs[lane], pair_cost(points, int64(rows[lane]), targets, row, False))
    square = scratch.terms[SQUARE, panel.number * LANES + lane]
    panel.ceilings[lane] = cost * (1 + ROUNDING) - square * (1 - ROUNDING) if cost else -np.inf


@subroutine
def _search_run(
    codes: Codes,
    targets: Points,
    start: int,
    stop: int,
    panel: _Panel,
    scratch: Scratch,
    costs: Floats,
) -> None:
    slack, count = product_slack(targets.shape[1]), len(panel.queries.rows)
    weights = simd.load(scratch.terms, (SCALE, panel.number * LANES), LANES) * -2.0
    least = second = simd.full(costs, np.inf, LANES)
    leaders = simd.full(costs, start, LANES)
    for first in range(0, stop - start, ROWS):
        multiply_tile(
            scratch.panels[panel.number], codes.pairs, start + first, slack, panel.products[first:]
        )
        for row in range(first, min(first + ROWS, stop - start)):
            _prefetch_row(codes.pairs, min(start + row + 2 * ROWS, len(codes.pairs) - 1))
            floors = row_floors(codes, start, row, weights, panel.products)
            leaders = simd.select(floors < least, start + row, leaders)
            least, second = (
                simd.minimum(floors, least),
                simd.minimum(simd.maximum(floors, least), second),
            )
    simd.store(panel.leaders, (0,), leaders)
    for lane in range(count):
        _prefetch_row(targets, int64(panel.leaders[lane]))
    for lane in range(count):
        _measure(panel, lane, targets, int64(panel.leaders[lane]), scratch, costs)
    doubtful = simd.bits(second <= simd.load(panel.ceilings, (0,), LANES)) & ((1 << count) - 1)
    while doubtful:
        lane, doubtful = simd.lowest_bit(doubtful), doubtful & (doubtful - 1)
        weight = -2.0 * scratch.terms[SCALE, panel.number * LANES + lane]
        for row in range(stop - start):
            terms = codes.terms[uint64(start + row)]
            floor = weight * terms[SCALE] * panel.products[row, uint64(lane)] + terms[SQUARE] * (
                1 - ROUNDING
            )
            if floor <= panel.ceilings[uint64(lane)] and start + row != panel.leaders[lane]:
                _measure(panel, lane, targets, start + row, scratch, costs)


@allocating_kernel
def search(
    codes: Codes, targets: Joined, chosen: Ids, queries: Cloud, scratch: Scratch, costs: Floats
) -> None:
    """`costs[j, query]` is to cloud `chosen[j]`. The codes are those of all rows, in order."""
    room = np.empty((_RUN + ROWS + 1) * LANES, np.int32)
    skipped = simd.bytes_to_line(room) // room.itemsize
    products = room[skipped : skipped + (_RUN + ROWS) * LANES].reshape(_RUN + ROWS, LANES)
    leaders, ceilings = np.empty(LANES), np.zeros(LANES)
    for group in range(0, len(queries.rows), GROUP):
        rows: Slots = queries.rows[group : group + GROUP]
        pack(queries.points, rows, codes.centre, scratch)
        for position, cloud in enumerate(chosen):
            start, stop = targets.starts[cloud], targets.starts[cloud + 1]
            for first in range(0, len(rows), LANES):
                asking = Cloud(queries.points, rows[first : first + LANES])
                panel = _Panel(first // LANES, asking, products, leaders, ceilings)
                own = costs[position][group + first :]
                for lane in range(len(asking.rows)):
                    own[lane] = np.inf
                for run in range(start, stop, _RUN):
                    _search_run(
                        codes, targets.points, run, min(run + _RUN, stop), panel, scratch, own
                    )
