"""Nearest costs by filtering: a list of targets goes down the queries' tree, and shrinks.

At each box, the target nearest to the centre rules out every target that it beats all over the box
(Kanungo et al., 2002). The targets need no tree. The denser the queries, the fewer targets are left
at a leaf, so the points of many clouds are best put in one tree.

A cost is the least over all targets, in float64, whatever else is in the tree.
"""

from typing import NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline, subroutine
from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.core.metrics import add_axis
from dynchamfer.search.boxes.tree import DEEPEST, FANOUT, LEAF, NO_CHILD, SIZE, STUB, Boxes
from dynchamfer.search.boxes.walk import costs_to_point
from dynchamfer.search.clouds import Joined

_LANES = 8
_FEW = 6  # So few targets are quicker to measure than to filter.
_ROUNDING, _UNDERFLOW = 1e-13, 1e-300


class Lists(NamedTuple):
    """Scratch space for one thread: the targets left at each node of the path."""

    targets: Floats  # [depth, axis, position], with _LANES of inf after the last.
    lists: Ids  # By depth: which of `targets` is the node's. It may be an ancestor's.
    counts: Ids
    places: Ids  # By depth: the next child's place.


@allocating_kernel
def _new_lists(tree: Boxes, most: int) -> Lists:
    depth, dim, width = tree.used[DEEPEST] + 3, tree.leaves.shape[1], (most // 16 + 2) * 16 + _LANES
    room = np.empty(depth * dim * width + _LANES)
    start = simd.bytes_to_line(room) // room.itemsize
    targets = room[start : start + depth * dim * width].reshape(depth, dim, width)
    return Lists(
        targets, np.empty(depth, np.int64), np.empty(depth, np.int64), np.empty(depth, np.int64)
    )


@inline
def _nearest_to_centre(
    targets: Floats, count: int, box: Floats, lane: int, dim: int, l1: bool
) -> int:
    best, starts = simd.full(box, np.inf, _LANES), simd.full(box, 0, _LANES)
    for start in range(0, count, _LANES):
        costs = simd.full(box, 0, _LANES)
        for axis in range(dim):
            centre = 0.5 * (box[axis, lane] + box[dim + axis, lane])
            costs = add_axis(costs, simd.load(targets, (axis, start), _LANES) - centre, l1)
        starts, best = simd.select(costs < best, start, starts), simd.minimum(costs, best)
    winner = simd.lowest_bit(simd.bits(best == simd.lowest(best)))
    return (
        int64(
            simd.highest(
                simd.select(simd.mask_of(1 << winner, _LANES), starts, simd.full(box, 0, _LANES))
            )
        )
        + winner
    )


@inline
def _filter(
    targets: Floats, count: int, box: Floats, lane: int, kept: Floats, dim: int, l1: bool
) -> int:
    """Copy the targets that may be nearest somewhere in the box, and count them."""
    leader, farthest = uint64(_nearest_to_centre(targets, count, box, lane, dim, l1)), 0.0
    for axis in range(dim):
        kept[axis, 0] = own = targets[axis, leader]
        side = max(own - box[axis, lane], box[dim + axis, lane] - own)
        farthest += side if l1 else side * side
    total, margin = 1, simd.full(box, _ROUNDING * farthest + _UNDERFLOW, _LANES)
    for start in range(0, count, _LANES):
        costs, to_beat, copies = simd.full(box, 0, _LANES), margin, (1 << _LANES) - 1
        for axis in range(dim):
            values, own = simd.load(targets, (axis, start), _LANES), targets[axis, leader]
            # The corner where a target does best against the leader.
            high = simd.full(box, box[dim + axis, lane], _LANES)
            corner = simd.select(values < own, box[axis, lane], high)
            costs, to_beat = (
                add_axis(costs, corner - values, l1),
                add_axis(to_beat, corner - own, l1),
            )
            copies &= simd.bits(values == own)
        hopeful = simd.bits(costs <= to_beat) & ~copies
        if not (hopeful or simd.HAS_WIDE_REGISTERS):  # Narrow ones store lane by lane.
            continue
        for axis in range(dim):
            values = simd.load(targets, (axis, start), _LANES)
            simd.store_chosen(kept, (axis, total), values, simd.mask_of(hopeful, _LANES))
        total += simd.count_bits(hopeful)
    for axis in range(dim):
        simd.store(kept, (axis, total), simd.full(box, np.inf, _LANES))
    return total


@inline
def _descend(tree: Boxes, lists: Lists, costs: Floats, dim: int, l1: bool) -> None:
    depth = 0
    lists.places[0], lists.lists[0] = FANOUT * STUB, 0
    while depth >= 0:
        place = uint64(lists.places[depth])
        node, lane = place // uint64(FANOUT), place % uint64(FANOUT)
        child, own, count = (
            int64(tree.children[node, lane]),
            lists.lists[depth],
            lists.counts[depth],
        )
        lists.places[depth] += 1
        if count > _FEW:
            count = _filter(
                lists.targets[own], count, tree.bounds[node], lane, lists.targets[own + 1], dim, l1
            )
            own += 1
        if lane == FANOUT - 1 or tree.children[node, lane + uint64(1)] == NO_CHILD:
            depth -= 1
        if child >= 0:
            depth += 1
            lists.places[depth], lists.lists[depth], lists.counts[depth] = (
                FANOUT * child,
                own,
                count,
            )
            continue
        block, best = tree.leaves[~child], simd.full(costs, np.inf, LEAF)
        for target in range(count):
            best = simd.minimum(costs_to_point(block, lists.targets[own], target, dim, l1), best)
        spare = lists.targets[own + 1]
        simd.store(spare, (0,), best)
        for query in range(tree.leaf_info[~child, SIZE]):
            costs[uint32(tree.labels[~child, query])] = spare[0, query]


@subroutine
def _search(tree: Boxes, lists: Lists, l1: bool, costs: Floats) -> None:
    dim = tree.leaves.shape[1]
    if dim == 3 and not l1:  # The usual case gets its own unrolled copy.
        _descend(tree, lists, costs, 3, False)
    else:
        _descend(tree, lists, costs, dim, l1)


@allocating_kernel
def fill_costs(tree: Boxes, targets: Joined, chosen: Ids, l1: bool, costs: Floats) -> None:
    """`costs[j, label]` is to cloud `chosen[j]`. The tree is float64, and has had no updates."""
    most = 0
    for cloud in chosen:
        most = max(most, targets.starts[cloud + 1] - targets.starts[cloud])
    lists = _new_lists(tree, most)
    for position, cloud in enumerate(chosen):
        points = targets.points[targets.starts[cloud] : targets.starts[cloud + 1]]
        first, lists.counts[0] = lists.targets[0], len(points)
        for axis in range(len(first)):
            for row in range(len(points)):
                first[axis, row] = points[row, axis]
            simd.store(first, (axis, len(points)), simd.full(first, np.inf, _LANES))
        _search(tree, lists, l1, costs[position])
