"""The k nearest neighbours, in order of (float64 cost, row)."""

from typing import NamedTuple

import numpy as np

from dynchamfer.compiled.casts import uint64
from dynchamfer.compiled.jit import allocating_kernel, subroutine
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.inputs import Floats, Points, Slots
from dynchamfer.search import boxes
from dynchamfer.search.box_index import search_seconds
from dynchamfer.search.box_search import new_walk, search_block
from dynchamfer.search.boxes import LEAVES, MANY_COPIES, SIZE, Boxes
from dynchamfer.search.clouds import Cloud
from dynchamfer.search.ranks import Ranks, new_ranks


class Trees(NamedTuple):
    """One cloud in both roles. They are one tree unless a point has many copies."""

    queries: Boxes
    targets: Boxes


def _first_copies(points: Points, rows: Slots, most: int) -> Slots:
    ordered = rows[np.lexsort(points[rows].T)]
    kept = np.ones(len(rows), bool)
    kept[most:] = (points[ordered[most:]] != points[ordered[:-most]]).any(axis=1)
    return ordered[kept]


def build(cloud: Cloud, k: int) -> Trees:
    """The rows must ascend. A late copy is nobody's neighbour, yet would tie in every search."""
    tree = boxes.build(*cloud, np.float64)
    if not tree.used.item(MANY_COPIES):
        return Trees(tree, tree)
    return Trees(tree, boxes.build(cloud.points, _first_copies(*cloud, k + 1), np.float64))


@subroutine
def _report(queries: Boxes, leaf: int, ranks: Ranks, nearest: Slots, costs: Floats) -> None:
    spare = len(ranks.costs) - nearest.shape[1]
    for lane in range(queries.leaf_info[leaf, SIZE]):
        row, skipped = queries.labels[leaf, lane], 0
        for column in range(nearest.shape[1]):
            skipped |= spare & (ranks.labels[column, lane] == row)
            rank = uint64(column + skipped)
            if ranks.costs[rank, lane] < np.inf:
                nearest[uint64(row), column] = ranks.labels[rank, lane]
                costs[uint64(row), column] = ranks.costs[rank, lane]


@allocating_kernel
def _search_leaves(
    tree: Boxes,
    queries: Boxes,
    leaves: tuple[int, int],
    ranks: Ranks,
    l1: bool,
    nearest: Slots,
    costs: Floats,
) -> None:
    walk = new_walk(tree)
    for leaf in range(leaves[0], leaves[1]):
        count = queries.leaf_info[leaf, SIZE]
        search_block(tree, queries.leaves[leaf], count, walk, ranks, l1, 1.0)
        _report(queries, leaf, ranks, nearest, costs)


def search(queries: Trees, targets: Trees, l1: bool, nearest: Slots, costs: Floats) -> None:
    """Fill the queries' rows of `nearest` and `costs`, as far as there are targets.

    If both are the same cloud, a point is left out of its own row.
    """
    ranks = nearest.shape[1] + (queries is targets)

    def work(start: int, stop: int) -> None:
        trees = targets.targets, queries.queries
        _search_leaves(*trees, (start, stop), new_ranks(ranks), l1, nearest, costs)

    run_ranges(
        work, queries.queries.used.item(LEAVES), search_seconds(queries.queries) * ranks**0.5
    )
