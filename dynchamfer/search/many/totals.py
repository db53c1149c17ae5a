"""The sum of the nearest distances from one cloud to another, for many pairs of clouds.

A pair's total has the same bits whichever pairs are measured with it, so equal clouds tie.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from dynchamfer.compiled.jit import kernel
from dynchamfer.compiled.threads import run_each, run_ranges
from dynchamfer.core.definitions import Definition
from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.core.metrics import METRICS, Metric, total_distance
from dynchamfer.search.boxes import filtering
from dynchamfer.search.boxes.index import query_seconds, search_seconds, tree_of
from dynchamfer.search.boxes.tree import LEAVES
from dynchamfer.search.boxes.walk import walk_costs
from dynchamfer.search.many.blocks import Block, Chunk
from dynchamfer.search.nearest import MOST_BOX_DIMS, find_nearest
from dynchamfer.search.products import codebook

# Filtering beats walking a target's tree if the target is small, or the queries far outnumber it.
_SMALL_TARGET, _QUERIES_A_TARGET = 512, 8
# A larger target repays `find_nearest`'s choice of method, and its dropping of copies.
_LARGE_TARGET = 8192
_MOST_COSTS = 1 << 18  # At a time, so that they stay in the cache.


@kernel
def _sum_runs(costs: Floats, starts: Ids, rooted: bool, totals: Floats) -> None:
    for target in range(len(costs)):
        for source in range(len(starts) - 1):
            own = costs[target][starts[source] : starts[source + 1]]
            totals[target, source] = total_distance(own, rooted)


def _query_seconds(targets: Block) -> float:
    """From one point to one cloud, roughly."""
    size, dim = len(targets.joined.points) // len(targets), targets.dim
    if dim <= MOST_BOX_DIMS:
        return query_seconds(dim) / 4
    return codebook.seconds(1024, size, dim, 1024) / 1024


def _fill_one(chunk: Chunk, targets: Block, target: int, metric: Metric, costs: Floats) -> None:
    cloud = targets.clouds[target]
    if targets.dim > MOST_BOX_DIMS:
        costs[:] = find_nearest(chunk.cloud, cloud, metric, False)[0].costs
    else:
        queries = tree_of(chunk.cloud, np.float64)
        work = partial(walk_costs, tree_of(cloud, np.float64), queries, metric.l1, costs)
        run_ranges(work, queries.used.item(LEAVES), search_seconds(queries))


def _chunk_totals(chunk: Chunk, targets: Block, chosen: Ids, metric: Metric) -> Floats:
    """[position in `chosen`, cloud of the chunk]"""
    points = chunk.cloud.points
    if targets.dim <= MOST_BOX_DIMS:
        most = max(len(points) // _QUERIES_A_TARGET, _SMALL_TARGET)
    else:
        most = 0 if metric.l1 else _LARGE_TARGET
    is_small = targets.sizes[chosen] <= most
    order, small = np.argsort(~is_small, kind="stable"), chosen[is_small]
    costs = np.empty((len(chosen), len(points)))
    if len(small) and targets.dim <= MOST_BOX_DIMS:
        filtering.fill_costs(
            tree_of(chunk.cloud, np.float64), targets.joined, small, metric.l1, costs
        )
    elif len(small):
        targets.codebook.fill_costs(targets.joined, small, points, costs)
    for position in range(len(small), len(chosen)):
        _fill_one(chunk, targets, chosen[order[position]], metric, costs[position])
    totals = np.empty((len(chosen), len(chunk.starts) - 1))
    _sum_runs(costs, chunk.starts, metric.rooted, totals)
    return metric.factor * (totals if len(small) == len(chosen) else totals[order.argsort()])


def all_totals(
    sources: Block, targets: Block, metric: Metric, advance: Callable[[int], object] = int
) -> Floats:
    """[source, target]. `advance` hears how many more are done, from any thread."""
    totals, each = np.empty((len(sources), len(targets))), _query_seconds(targets)
    if targets.dim > MOST_BOX_DIMS:
        targets.build_ahead(metric)

    def search(chunk: Chunk) -> None:
        size = len(chunk.cloud.points)
        step = max(_MOST_COSTS // size, 1)
        if targets.dim <= MOST_BOX_DIMS:
            tree_of(chunk.cloud, np.float64)  # Before several threads want it.

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                last = min(first + step, stop)
                found = _chunk_totals(chunk, targets, np.arange(first, last), metric)
                totals[chunk.rows, first:last] = found.T
                advance(found.size)

        run_ranges(work, len(targets), size * len(targets) * each)

    run_each(search, sources.chunks, len(sources.joined.points) * len(targets) * each)
    return totals


def listed_totals(
    sources: Block, rows: Ids, targets: Block, columns: Ids, metric: Metric
) -> Floats:
    """`all_totals(...)[rows, columns]`"""
    totals, order = np.empty(len(rows)), rows.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if len(rows) else []

    def search(pairs: Ids) -> None:
        row = rows.item(pairs[0])
        chunk, step = sources.chunk(row, row + 1), max(_MOST_COSTS // sources.sizes.item(row), 1)
        for start in range(0, len(pairs), step):
            part = pairs[start : start + step]
            totals[part] = _chunk_totals(chunk, targets, columns[part], metric)[:, 0]

    run_each(search, groups, 4 * sources.sizes[rows].sum() * _query_seconds(targets))
    return totals


def all_values(
    first: Block, second: Block, definition: Definition, advance: Callable[[int], object] = int
) -> Floats:
    """The Chamfer distance from each cloud of `first` to each of `second`."""

    def terms(sources: Block, targets: Block) -> Floats:
        totals = all_totals(sources, targets, METRICS[definition.metric], advance)
        return definition.weight(sources.sizes[:, None]) * totals

    forward = terms(first, second)
    if not definition.symmetric:
        return forward
    return forward + (forward if first is second else terms(second, first)).T
