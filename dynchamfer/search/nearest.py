"""One-off exact searches, by whichever method suits the sizes."""

from functools import partial

import numpy as np

from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import kernel
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.distances import pair_cost
from dynchamfer.search import box_index, product_index
from dynchamfer.search.clouds import Cloud, Matches, compact, room_for

MOST_BOX_DIMS = 8
_PAIR_SECONDS, _COORDINATE_SECONDS = 2e-9, 1.5e-10
_FEW_POINTS, _FEW_PAIRS = 3, 4096


def suits_boxes(dim: int, metric: str) -> bool:
    """l1 has no matrix product. In high dimensions the tree is then a vectorised scan."""
    return dim <= MOST_BOX_DIMS or metric == "cityblock"


@kernel
def _scan(
    queries: Cloud, targets: Cloud, l1: bool, matches: Matches, start: int, stop: int
) -> None:
    for query in range(start, stop):
        row, nearest, lowest = int64(queries.rows[query]), targets.rows[0], np.inf
        for other in targets.rows:
            cost = pair_cost(queries.points, row, targets.points, int64(other), l1)
            if cost < lowest:
                nearest, lowest = other, cost
        matches.rows[query], matches.costs[query] = nearest, lowest


def _by_scan(queries: Cloud, targets: Cloud, l1: bool) -> Matches:
    matches = room_for(queries)
    pair = _PAIR_SECONDS + queries.points.shape[1] * _COORDINATE_SECONDS
    seconds = len(queries.rows) * len(targets.rows) * pair
    run_ranges(partial(_scan, queries, targets, l1, matches), len(queries.rows), seconds)
    return matches


def _by_products(queries: Cloud, targets: Cloud) -> Matches:
    codes = product_index.encode_distinct(*targets)
    return product_index.search(codes, len(codes.labels), targets.points, queries)


def _by_boxes(clouds: tuple[Cloud, Cloud], l1: bool, sources: range) -> list[Matches]:
    # Results land at the query tree's labels, so those must count from 0.
    own = [compact(cloud) if side in sources else cloud for side, cloud in enumerate(clouds)]
    found = [room_for(own[source]) for source in sources]
    for dtype in (np.promote_types(own[0].points.dtype, own[1].points.dtype), np.float64):
        trees = box_index.build_each(own, dtype)
        if all(box_index.search(trees[1 - side], trees[side], l1, found[side]) for side in sources):
            break
    for side in sources:
        if own[1 - side] is not clouds[1 - side]:
            found[side].rows[:] = clouds[1 - side].rows[found[side].rows]
    return found


def find_nearest(first: Cloud, second: Cloud, metric: str, both_ways: bool) -> list[Matches]:
    """Match each point of `first` in `second`, and with `both_ways` the reverse as well."""
    clouds, l1, sources = (first, second), metric == "cityblock", range(1 + both_ways)
    sizes = len(first.rows), len(second.rows)
    if min(sizes) <= _FEW_POINTS or sizes[0] * sizes[1] <= _FEW_PAIRS:
        return [_by_scan(clouds[side], clouds[1 - side], l1) for side in sources]
    if suits_boxes(first.points.shape[1], metric):
        return _by_boxes(clouds, l1, sources)
    return [_by_products(clouds[side], clouds[1 - side]) for side in sources]
