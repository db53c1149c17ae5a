"""One warp finds the k nearest targets of a tile of queries, with a query in each thread.

It takes groups, and then their tiles, nearest first, and skips a box that can help no query.
Rounding keeps order, so a box's cost is never above that of a point in it, and no tie is lost.
A query's ranks are two tuples, of costs and of rows, in ascending order of (cost, row).
"""

import triton
import triton.language as tl

from geodesic.runtime.arithmetic import INFINITY
from geodesic.search.tiles import NO_ROW, SPOILED, TILE, box_count

_TAKEN = tl.constexpr(2**31 - 1)
_LOADED = tl.constexpr(4)  # Coordinates in one load.


@triton.jit
def _cost(difference: tl.tensor, L1: tl.constexpr) -> tl.tensor:
    return tl.abs(difference) if L1 else difference * difference


@triton.jit
def _gap(low: tl.tuple, high: tl.tuple, box: tl.tuple, L1: tl.constexpr) -> tl.tensor:
    """The least cost between the box from `low` to `high` and another, of 6 fields."""
    for axis in tl.static_range(3):
        difference = tl.maximum(tl.maximum(box[axis] - high[axis], low[axis] - box[3 + axis]), 0)
        total = total + _cost(difference, L1) if axis else _cost(difference, L1)  # noqa: F821
    return total


@triton.jit
def _load_box(boxes: tl.tensor, count: tl.tensor, index: tl.tensor) -> tl.tuple:
    box = ()
    for field in tl.static_range(6):
        box += (tl.load(boxes + field * count + index),)
    return box


@triton.jit
def _survey(
    own: tl.tuple,
    targets: tl.tuple,
    first: tl.tensor,
    stop: tl.tensor,
    COUNT: tl.constexpr,
    L1: tl.constexpr,
) -> tl.tuple:
    """Some boxes' gaps to the queries' box, and their turns: by distance from its centre."""
    _, _, boxes, first_rows, count = targets
    lanes = tl.arange(0, COUNT)
    index = tl.minimum(first + lanes, stop - 1)
    box, first_row = _load_box(boxes, count, index), tl.load(first_rows + index)
    centre = ((own[0] + own[3]) / 2, (own[1] + own[4]) / 2, (own[2] + own[5]) / 2)
    bits = _gap(centre, centre, box, L1).to(tl.float32).to(tl.int32, bitcast=True)
    turns = tl.minimum(bits & _TAKEN, _TAKEN - COUNT) // COUNT * COUNT + lanes
    turns = tl.where((first + lanes < stop) & (first_row != NO_ROW), turns, _TAKEN)
    gaps = _gap((own[0], own[1], own[2]), (own[3], own[4], own[5]), box, L1)
    return gaps.to(tl.float32), turns, tl.min(first_row) == SPOILED


@triton.jit
def _next_turn(gaps: tl.tensor, turns: tl.tensor, costs: tl.tuple) -> tl.tuple:
    # As integers, costs keep their order and have a reduction of one instruction.
    worst = tl.max(costs[len(costs) - 1].to(tl.float32).to(tl.int32, bitcast=True))
    turn = tl.min(tl.where(gaps.to(tl.int32, bitcast=True) <= worst, turns, _TAKEN))
    return turn, tl.where(turns == turn, _TAKEN, turns)


@triton.jit
def _precedes(
    cost: tl.tensor, row: tl.tensor, other_cost: tl.tensor, other_row: tl.tensor
) -> tl.tensor:
    return (cost < other_cost) | ((cost == other_cost) & (row < other_row))


@triton.jit
def _hopeful(
    query: tl.tuple, targets: tl.tuple, index: tl.tensor, ranks: tl.tuple, L1: tl.constexpr
) -> tl.tensor:
    """Which queries a box may help. Its first row keeps copies of a point from all being tried."""
    _, _, boxes, first_rows, count = targets
    costs, rows = ranks
    least = _gap(query, query, _load_box(boxes, count, index), L1)
    return _precedes(least, tl.load(first_rows + index), costs[len(costs) - 1], rows[len(rows) - 1])


@triton.jit
def _add_axis(totals: tl.tuple, own: tl.tensor, others: tl.tensor, L1: tl.constexpr) -> tl.tuple:
    # Every thread loads the same four targets, so that nothing passes between threads.
    spread = tl.zeros((own.shape[0], 1), tl.int32) + tl.arange(0, _LOADED)[None, :]
    added = ()
    for part in tl.static_range(TILE // _LOADED):
        difference = own[:, None] - tl.load(others + part * _LOADED + spread)
        added += (
            totals[part] + tl.abs(difference)
            if L1
            else tl.fma(difference, difference, totals[part]),
        )
    return added


@triton.jit
def _shift_in_sign(bits: tl.tensor, value: tl.tensor) -> tl.tensor:
    if value.dtype == tl.float32:
        sign = value.to(tl.uint32, bitcast=True) >> 31
    else:
        sign = (value.to(tl.uint64, bitcast=True) >> 63).to(tl.uint32)
    return bits << 1 | sign


@triton.jit
def _scan(
    queries: tl.tuple, tile: tl.tensor, worst: tl.tensor, L1: tl.constexpr, WIDE: tl.constexpr
) -> tl.tensor:
    """The inner loop: for each query, a bit for each target that may cost `worst` or less.

    Its sums round otherwise than the true costs, so the limit allows for that.
    """
    query, own_tile, _, width = queries
    if worst.dtype == tl.float32:
        limit = worst + worst * (width + 2) * 2.0**-21 + width * 2.0**-126
    else:
        limit = worst + worst * (width + 2) * 2.0**-50 + width * tl.full((), 2.0**-1022, tl.float64)
    totals = ()
    for _part in tl.static_range(TILE // _LOADED):
        totals += (tl.broadcast_to(-limit[:, None], (worst.shape[0], _LOADED)),)
    for axis in tl.static_range(3):
        totals = _add_axis(totals, query[axis], tile + axis * TILE, L1)
    if WIDE:
        for further in range(3, width):
            totals = _add_axis(
                totals, tl.load(own_tile + further * TILE), tile + further * TILE, L1
            )
    bits = tl.zeros(worst.shape, tl.uint32)
    for part in tl.static_range(TILE // _LOADED):
        even, odd = tl.split(totals[TILE // _LOADED - 1 - part].reshape(worst.shape[0], 2, 2))
        first, third = tl.split(even)
        second, fourth = tl.split(odd)
        bits = _shift_in_sign(_shift_in_sign(bits, fourth), third)
        bits = _shift_in_sign(_shift_in_sign(bits, second), first)
    return bits.to(tl.int32, bitcast=True)


@triton.jit
def _insert(ranks: tl.tuple, cost: tl.tensor, row: tl.tensor) -> tl.tuple:
    costs, rows = ranks
    new_costs, new_rows = (), ()
    offered_cost, offered_row = cost, row
    for rank in tl.static_range(len(costs)):
        ahead = _precedes(cost, row, costs[rank], rows[rank])
        new_costs += (tl.where(ahead, offered_cost, costs[rank]),)
        new_rows += (tl.where(ahead, offered_row, rows[rank]),)
        offered_cost = tl.where(ahead, costs[rank], cost)
        offered_row = tl.where(ahead, rows[rank], row)
    return new_costs, new_rows


@triton.jit
def _measure(
    queries: tl.tuple,
    tile: tl.tensor,
    tile_rows: tl.tensor,
    bits: tl.tensor,
    ranks: tl.tuple,
    L1: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tuple:
    """Rank the targets that the scan left, one for each query at a time, by their true costs."""
    query, own_tile, own_rows, width = queries
    while tl.max((bits != 0).to(tl.int32)) > 0:
        lowest = (bits & -bits).to(tl.float32).to(tl.int32, bitcast=True)
        lane = ((lowest >> 23) - 127) & (TILE - 1)
        cost = _cost(query[0] - tl.load(tile + lane), L1)
        for axis in tl.static_range(1, 3):
            cost += _cost(query[axis] - tl.load(tile + axis * TILE + lane), L1)
        if WIDE:
            for further in range(3, width):
                own = tl.load(own_tile + further * TILE)
                cost += _cost(own - tl.load(tile + further * TILE + lane), L1)
        row = tl.load(tile_rows + lane)
        wanted = (bits != 0) & (row != own_rows) & (cost < INFINITY)
        ranks = _insert(ranks, tl.where(wanted, cost, INFINITY), tl.where(wanted, row, NO_ROW))
        bits = bits & (bits - 1)
    return ranks


@triton.jit
def walk(
    tiles: tl.tuple,
    own_set: tl.tensor,
    own_tile: tl.tensor,
    other_set: tl.tensor,
    K: tl.constexpr,
    L1: tl.constexpr,
    WIDE: tl.constexpr,
    GROUPS: tl.constexpr,
) -> tl.tuple:
    """Search one set for a tile of another, or of itself. No point is its own neighbour.

    `tiles` is the fields of `Tiles`, the tiles in a set, and the axes in a tile. WIDE says that
    those are over 3, and GROUPS how many groups are put in order at once.

    Gives the queries' rows; their ranks, where a missing one is (inf, NO_ROW) and padding has
    negative costs; whether these queries or the targets are spoiled; and the tiles scanned.
    """
    points, tile_rows, boxes, first_rows, tile_count, width = tiles
    if not WIDE:
        width = 3
    count, lanes = box_count(tile_count), tl.arange(0, TILE)
    own = (own_set * tile_count + own_tile) * TILE
    own_points, own_rows = points + own * width + lanes, tl.load(tile_rows + own + lanes)
    query = (tl.load(own_points), tl.load(own_points + TILE), tl.load(own_points + 2 * TILE))
    queries = (query, own_points, own_rows, width)
    own_box = _load_box(boxes + own_set * 6 * count, count, own_tile)
    spoiled = tl.load(first_rows + own_set * count + own_tile) == SPOILED

    points += other_set * tile_count * TILE * width
    tile_rows += other_set * tile_count * TILE
    targets = (
        points,
        tile_rows,
        boxes + other_set * 6 * count,
        first_rows + other_set * count,
        count,
    )
    costs, rows = (), ()
    for _rank in tl.static_range(K):
        costs += (tl.where(query[0] < INFINITY, INFINITY, -1.0).to(query[0].dtype),)
        rows += (tl.full((TILE,), NO_ROW, tl.int32),)
    ranks, scanned = (costs, rows), tile_count * 0

    rounds = tl.cdiv(count - tile_count, GROUPS)
    for each in range(rounds):
        # The same stretch of the curve is likely to be near, and so to rule out the others.
        first_group = (own_tile // (TILE * GROUPS) + each) % rounds * GROUPS
        group_gaps, group_turns, bad = _survey(
            own_box, targets, tile_count + first_group, count, GROUPS, L1
        )
        spoiled = spoiled | bad
        group_turn, group_turns = _next_turn(group_gaps, group_turns, ranks[0])
        while (group_turn != _TAKEN) & (spoiled == 0):
            group = first_group + group_turn % GROUPS
            if tl.max(_hopeful(query, targets, tile_count + group, ranks, L1).to(tl.int32)) > 0:
                gaps, turns, _bad = _survey(own_box, targets, group * TILE, tile_count, TILE, L1)
                turn, turns = _next_turn(gaps, turns, ranks[0])
                while turn != _TAKEN:
                    tile = group * TILE + turn % TILE
                    hopeful = _hopeful(query, targets, tile, ranks, L1)
                    if tl.max(hopeful.to(tl.int32)) > 0:
                        others = points + tile.to(tl.int64) * TILE * width
                        bits = tl.where(
                            hopeful, _scan(queries, others, ranks[0][K - 1], L1, WIDE), 0
                        )
                        ranks = _measure(
                            queries, others, tile_rows + tile * TILE, bits, ranks, L1, WIDE
                        )
                        scanned += 1
                    turn, turns = _next_turn(gaps, turns, ranks[0])
            group_turn, group_turns = _next_turn(group_gaps, group_turns, ranks[0])
    return own_rows, ranks, spoiled, scanned
