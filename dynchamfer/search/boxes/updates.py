"""Inserts and deletes on a tree of boxes.

A subtree is rebuilt once it has taken as many inserts as it had points, which keeps the tree
shallow under drift. Old rows are not reused: the owner builds a new tree when the arrays are full.
`places[label]` is LEAF * leaf + lane.
"""

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import allocating_kernel, kernel, subroutine
from dynchamfer.core.inputs import Points, Slots
from dynchamfer.core.metrics import add_axis
from dynchamfer.search.boxes.tree import (
    DEEPEST,
    FANOUT,
    INSERTS_LEFT,
    LEAF,
    LEAVES,
    NO_CHILD,
    PLACE,
    SIZE,
    STUB,
    Boxes,
    build_at,
    fit_leaf,
    fit_node,
)
from dynchamfer.search.boxes.walk import outside

_DONE = -1


@kernel
def note_places(tree: Boxes, first_leaf: int, places: Slots) -> None:
    for leaf in range(first_leaf, tree.used[LEAVES]):
        for lane in range(tree.leaf_info[leaf, SIZE]):
            places[tree.labels[leaf, lane]] = LEAF * leaf + lane


@kernel
def remove(tree: Boxes, labels: Slots, places: Slots) -> None:
    for label in labels:
        leaf, lane = places[label] // LEAF, places[label] % LEAF
        tree.leaf_info[leaf, SIZE] -= 1
        block, last = tree.leaves[leaf], tree.leaf_info[leaf, SIZE]
        tree.labels[leaf, lane] = tree.labels[leaf, last]
        places[tree.labels[leaf, lane]] = LEAF * leaf + lane
        for axis in range(len(block)):
            block[axis, lane] = block[axis, last]
            block[axis, last] = np.inf
        fit_leaf(tree, leaf)
        node = tree.leaf_info[leaf, PLACE] // FANOUT
        while node != STUB and fit_node(tree, node):
            node = tree.node_info[node, PLACE] // FANOUT


@subroutine
def _try_insert(tree: Boxes, point: Points, label: int, places: Slots) -> int:
    """Put a point in the nearest leaf, or give the place of a subtree to rebuild with it."""
    dim, node, lane = len(point), STUB, 0
    while True:
        box = tree.bounds[node]
        for axis in range(dim):
            box[axis, lane] = min(box[axis, lane], point[axis])
            box[dim + axis, lane] = max(box[dim + axis, lane], point[axis])
        child, place = int64(tree.children[node, lane]), FANOUT * node + lane
        if child < 0:
            break
        tree.node_info[child, INSERTS_LEFT] -= 1
        gaps = simd.full(box, 0, FANOUT)
        for axis in range(dim):
            low = simd.load(tree.bounds, (child, axis), FANOUT)
            high = simd.load(tree.bounds, (child, dim + axis), FANOUT)
            gaps = add_axis(gaps, outside(simd.full(box, point[axis], FANOUT), low, high), True)
        if tree.node_info[child, INSERTS_LEFT] < 0 or simd.lowest(gaps) == np.inf:
            return place
        node, lane = child, simd.lowest_bit(simd.bits(gaps == simd.lowest(gaps)))
    size = tree.leaf_info[~child, SIZE]
    if size == LEAF:
        return place
    for axis in range(dim):
        tree.leaves[~child, axis, size] = point[axis]
    tree.labels[~child, size], places[label] = label, LEAF * ~child + size
    tree.leaf_info[~child, SIZE] += 1
    return _DONE


@subroutine
def _gather(tree: Boxes, place: int, stack: Slots, labels: Slots) -> int:
    """Count the labels under a place, and write as many as fit."""
    total, stack[0], depth = 0, tree.children[place // FANOUT, place % FANOUT], 1
    while depth:
        depth -= 1
        child = stack[depth]
        if child < 0:
            for lane in range(tree.leaf_info[~child, SIZE]):
                if total < len(labels):
                    labels[total] = tree.labels[~child, lane]
                total += 1
        elif child != NO_CHILD:
            simd.store(stack, (depth,), simd.load(tree.children, (child,), FANOUT))
            depth += FANOUT
    return total


@allocating_kernel
def insert(tree: Boxes, points: Points, labels: Slots, places: Slots) -> bool:
    """Add `points[labels]`. False, and a broken tree, if the arrays are too short."""
    for label in labels:
        place = _try_insert(tree, points[label], int64(label), places)
        if place == _DONE:
            continue
        stack = np.empty(FANOUT * (tree.used[DEEPEST] + 1), np.int32)
        members = np.empty(_gather(tree, place, stack, stack[:0]) + 1, np.int32)
        members[_gather(tree, place, stack, members)] = label
        first_leaf = tree.used[LEAVES]
        if not build_at(tree, place, points, members, np.empty((2, len(members)), np.int64)):
            return False
        note_places(tree, first_leaf, places)
    return True
