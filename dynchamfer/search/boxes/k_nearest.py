"""The k nearest neighbours by (float64 cost, row). The walk, often in float32, only nominates."""

from typing import NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline, kernel, subroutine
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.core.metrics import ordered_cost
from dynchamfer.search.boxes.index import search_seconds
from dynchamfer.search.boxes.ranks import Ranks, new_ranks
from dynchamfer.search.boxes.tree import LEAF, LEAVES, MANY_COPIES, SIZE, STUB, Boxes, build_tree
from dynchamfer.search.boxes.walk import Walk, begin, costs_to_point, new_walk, search_run
from dynchamfer.search.clouds import Cloud

# Coordinates of these sizes keep their squares well inside float32.
_FLOAT32_FROM, _FLOAT32_TO = 1e-8, 1e15


class Trees(NamedTuple):
    """One cloud in both roles. They are one tree unless a point has many copies."""

    queries: Boxes
    targets: Boxes


class Found(NamedTuple):
    """By the query's row. A row's neighbours are in no order."""

    nearest: Slots
    costs: Floats


class _Walked(NamedTuple):
    """A block of queries, and what their walk left."""

    block: Points
    rows: Slots
    walk: Walk
    ranks: Ranks


@kernel
def _suits_float32(bounds: Points) -> bool:
    largest = 0.0
    for value in bounds[STUB, :, 0]:
        largest = max(largest, abs(value))
    return _FLOAT32_FROM < largest < _FLOAT32_TO


def _without_late_copies(cloud: Cloud, tree: Boxes, most: int) -> Boxes:
    """A late copy of a point is nobody's neighbour, yet would tie in every search near it."""
    if not tree.used.item(MANY_COPIES):
        return tree
    points, rows = cloud
    ordered, kept = rows[np.lexsort(points[rows].T)], np.ones(len(rows), bool)
    kept[most:] = (points[ordered[most:]] != points[ordered[:-most]]).any(axis=1)
    return build_tree(points, ordered[kept], tree.leaves.dtype)


def build(clouds: list[Cloud], k: int) -> list[Trees]:
    """For clouds of one dtype, with ascending rows."""
    trees = [build_tree(*cloud, cloud.points.dtype) for cloud in clouds]
    if trees[0].leaves.itemsize == 4 and not all(_suits_float32(tree.bounds) for tree in trees):
        trees = [build_tree(*cloud, np.float64) for cloud in clouds]
    return [
        Trees(tree, _without_late_copies(cloud, tree, k + 1))
        for cloud, tree in zip(clouds, trees, strict=True)
    ]


@subroutine
def _displace(nearest: Slots, costs: Floats, label: int, cost: float) -> None:
    worst = 0
    for column in range(1, len(nearest)):
        if (costs[column], nearest[column]) > (costs[worst], nearest[worst]):
            worst = column
    if (cost, label) < (costs[worst], nearest[worst]):
        nearest[worst], costs[worst] = label, cost


@inline
def _settle_clear(tree: Boxes, done: _Walked, lanes: int, found: Found, dim: int, l1: bool) -> int:
    """Answer the queries that have just k points under their limit, and give the other lanes.

    No branch here depends on a cost, so none is mispredicted.
    """
    block, rows, walk, ranks = done
    limits, k = simd.load(walk.costs, (0,), LEAF), found.nearest.shape[1]
    counts = simd.full(block, 0, LEAF)
    own_rows = simd.load(rows, (0,), LEAF) if len(ranks.costs) > k else simd.full(rows, -1, LEAF)
    for place in ranks.met[1 : ranks.met[0] + 1]:
        leaf, lane = uint64(place) // uint64(LEAF), uint64(place) % uint64(LEAF)
        under = simd.bits(costs_to_point(block, tree.leaves[leaf], lane, dim, l1) < limits)
        takers = simd.mask_of(under & ~simd.bits(own_rows == tree.labels[leaf, lane]), LEAF)
        counts, newer = simd.select(takers, counts + 1, counts), simd.full(rows, place, LEAF)
        for rank in range(k):
            older = simd.load(ranks.held, (rank,), LEAF)
            simd.store(ranks.held, (rank,), simd.select(takers, newer, older))
            newer = older
    clear = simd.bits(counts == k) & lanes
    lanes &= ~clear
    while clear:
        query, clear = uint64(simd.lowest_bit(clear)), clear & (clear - 1)
        row = uint64(rows[query])
        for rank in range(k):
            place = ranks.held[rank, query]
            leaf, lane = uint64(place) // uint64(LEAF), uint64(place) % uint64(LEAF)
            found.nearest[row, rank] = tree.labels[leaf, lane]
            found.costs[row, rank] = ordered_cost(
                block[:, query], tree.leaves[leaf, :, lane], dim, l1
            )
    return lanes


@subroutine
def _settle_ties(tree: Boxes, done: _Walked, lanes: int, found: Found, dim: int, l1: bool) -> None:
    """Give each point that the walk met to the queries whose final limit it is under."""
    block, rows, walk, ranks = done
    limits, k, filled = simd.load(walk.costs, (0,), LEAF), found.nearest.shape[1], walk.places
    own = len(ranks.costs) > k
    for place in ranks.met[1 : ranks.met[0] + 1]:
        leaf, lane = uint64(place) // uint64(LEAF), uint64(place) % uint64(LEAF)
        points, label = tree.leaves[leaf], tree.labels[leaf, lane]
        takers = simd.bits(costs_to_point(block, points, lane, dim, l1) < limits) & lanes
        if own:
            takers &= ~simd.bits(simd.load(rows, (0,), LEAF) == label)
        while takers:
            query, takers = uint64(simd.lowest_bit(takers)), takers & (takers - 1)
            row, cost = uint64(rows[query]), ordered_cost(block[:, query], points[:, lane], dim, l1)
            if filled[query] + 1 < k:
                filled[query] += 1
                column = uint64(filled[query])
                found.nearest[row, column], found.costs[row, column] = label, cost
            else:
                _displace(found.nearest[row], found.costs[row], label, cost)


@subroutine
def _search_leaf(
    tree: Boxes, queries: Boxes, leaf: int, walk: Walk, ranks: Ranks, l1: bool, found: Found
) -> None:
    block, count = queries.leaves[leaf], int64(queries.leaf_info[leaf, SIZE])
    done = _Walked(block, queries.labels[leaf], walk, ranks)
    begin(walk)  # `places` is -1 for each query, and serves as its last filled column.
    start, width = 0, count
    while start < count:
        width = search_run(tree, block, start, min(width, count - start), walk, ranks, l1)
        lanes, start = ((1 << width) - 1) << start, start + width
        if len(block) == 3 and not l1:
            lanes = _settle_clear(tree, done, lanes, found, 3, False)
        else:
            lanes = _settle_clear(tree, done, lanes, found, len(block), l1)
        if lanes:
            _settle_ties(tree, done, lanes, found, len(block), l1)


@allocating_kernel
def _search_leaves(
    tree: Boxes, queries: Boxes, start: int, stop: int, ranks: Ranks, l1: bool, found: Found
) -> None:
    walk = new_walk(tree, 1.0)
    for leaf in range(start, stop):
        _search_leaf(tree, queries, leaf, walk, ranks, l1, found)


def search(queries: Trees, targets: Trees, l1: bool, found: Found) -> None:
    """Fill the queries' rows of `found`, as far as there are targets.

    If both are the same cloud, a point is left out of its own row.
    """
    tree, blocks = targets.targets, queries.queries
    ranks = found.nearest.shape[1] + (queries is targets)

    def work(start: int, stop: int) -> None:
        _search_leaves(tree, blocks, start, stop, new_ranks(tree, ranks), l1, found)

    run_ranges(work, blocks.used.item(LEAVES), search_seconds(blocks) * ranks**0.5)
