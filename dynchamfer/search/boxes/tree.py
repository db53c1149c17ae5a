"""A wide tree of boxes, and its bulk build by Morton order.

A node holds the boxes of up to FANOUT children, and a leaf up to LEAF points, each laid out by
axis so that one vector operation covers them all. Points are known by labels: their rows in the
array that they came from.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline, subroutine
from dynchamfer.core.inputs import Floats, Ids, Points, Slots

FANOUT, LEAF = 16, 32

# A child is a node's row, or ~row for a leaf. A place is FANOUT * node + lane.
# Node 0 is a stub that holds the root in lane 0, so 0 is free to mean "no child".
STUB = NO_CHILD = 0
# An array for each of these columns made a search of 1,000 points 4% slower.
PLACE, SIZE = 0, 1  # Columns of `leaf_info` and `node_info`. A node's size is that at its build.
START, DEPTH, INSERTS_LEFT = 2, 3, 4  # Further columns of `node_info`.
NODES, LEAVES, DEEPEST = 0, 1, 2  # Entries of `used`.
MANY_COPIES = 3  # A further one: whether some point has more copies than a leaf holds.

_LABEL_BITS = 32
_LABEL_MASK = (1 << _LABEL_BITS) - 1
_KEY_BITS, _AXIS_BITS, _DIGIT_BITS = 30, 12, 11
_SMALLEST_EXTENT = 1e-300


class Boxes(NamedTuple):
    bounds: Points  # [node, low or high corner * dim + axis, lane]; empty lanes are (inf, -inf).
    children: Slots  # [node, lane]
    node_info: Slots
    leaves: Points  # [leaf, axis, lane]; empty lanes are inf.
    labels: Slots  # [leaf, lane]
    leaf_info: Slots
    used: Ids


def allocate(leaves: int, dim: int, dtype: DTypeLike) -> Boxes:
    nodes = leaves // 2 + 2
    return Boxes(
        bounds=simd.aligned_empty((nodes, 2 * dim, FANOUT), dtype),
        children=np.empty((nodes, FANOUT), np.int32),
        node_info=np.empty((nodes, 5), np.int32),
        leaves=simd.aligned_empty((leaves, dim, LEAF), dtype),
        labels=np.empty((leaves, LEAF), np.int32),
        leaf_info=np.empty((leaves, 2), np.int32),
        used=np.zeros(4, np.int64),
    )


def build_tree(points: Points, labels: Slots, dtype: DTypeLike, spare_leaves: int = 0) -> Boxes:
    """Index `points[labels]`."""
    leaves = len(labels) // 12 + 4
    scratch = np.empty((2, len(labels)), np.int64)
    while True:
        tree = allocate(leaves + spare_leaves, points.shape[1], dtype)
        if not len(labels):  # A new tracker's, whose points may yet change their type.
            return _emptied(tree)
        if build_at(tree, FANOUT * STUB, points, labels, scratch):
            return tree
        leaves *= 2


def _emptied(tree: Boxes) -> Boxes:
    """The stub and a root with no children, which is not worth compiling `build_at` for."""
    dim, root = tree.leaves.shape[1], 1
    tree.bounds[:2, :dim], tree.bounds[:2, dim:] = np.inf, -np.inf
    tree.children[:2], tree.node_info[:2] = NO_CHILD, 0
    tree.node_info[:2, INSERTS_LEFT] = LEAF
    tree.children[STUB, 0] = root
    tree.node_info[root, DEPTH], tree.used[DEEPEST], tree.used[NODES] = 1, 1, 2
    return tree


def labels_in_order(tree: Boxes) -> Slots:
    """Points that are near in this order are near in space."""
    leaves = tree.used.item(LEAVES)
    return tree.labels[:leaves][np.arange(LEAF) < tree.leaf_info[:leaves, SIZE, None]]


@inline
def fit_leaf(tree: Boxes, leaf: int) -> None:
    """Write a leaf's box into its parent."""
    dim, place = tree.leaves.shape[1], tree.leaf_info[leaf, PLACE]
    box, lane = tree.bounds[place // FANOUT], place % FANOUT
    for axis in range(dim):
        values = simd.load(tree.leaves, (leaf, axis), LEAF)
        box[axis, lane] = simd.lowest(values)
        box[dim + axis, lane] = simd.highest(simd.select(values == np.inf, -np.inf, values))


@inline
def fit_node(tree: Boxes, node: int) -> bool:
    """Write a node's box into its parent, and tell whether that changed it."""
    dim, place = tree.leaves.shape[1], tree.node_info[node, PLACE]
    box, lane = tree.bounds[place // FANOUT], place % FANOUT
    changed = False
    for axis in range(dim):
        low = simd.lowest(simd.load(tree.bounds, (node, axis), FANOUT))
        high = simd.highest(simd.load(tree.bounds, (node, dim + axis), FANOUT))
        changed |= (box[axis, lane] != low) | (box[dim + axis, lane] != high)
        box[axis, lane], box[dim + axis, lane] = low, high
    return changed


@inline
def _three_axes(first: int, dim: int) -> tuple[int, int, int]:
    """Passes over the points take three axes at once. Past the last, they repeat it."""
    return uint64(first), uint64(min(first + 1, dim - 1)), uint64(min(first + 2, dim - 1))


@inline
def _widen(span: tuple[float, float], value: float) -> tuple[float, float]:
    return span[0] if span[0] < value else value, span[1] if span[1] > value else value


@inline
def _bounding_box(points: Points, keys: Ids, low: Floats, extent: Floats) -> None:
    for first in range(0, len(low), 3):
        x, y, z = _three_axes(first, len(low))
        point = points[keys[0] & _LABEL_MASK]
        xs, ys, zs = (point[x], point[x]), (point[y], point[y]), (point[z], point[z])
        for key in keys:
            point = points[uint64(key & _LABEL_MASK)]
            xs, ys, zs = _widen(xs, point[x]), _widen(ys, point[y]), _widen(zs, point[z])
        for axis, span in ((x, xs), (y, ys), (z, zs)):
            low[axis], extent[axis] = span[0], np.float64(span[1]) - np.float64(span[0])


@inline
def _spread_bits(axis: int, axis_of_bit: Slots, extent: float, spread: Slots) -> float:
    """Tabulate each cell's share of the key along an axis, and give the cells per unit."""
    spread[0], cells = 0, 1
    for bit in range(len(axis_of_bit)):
        if axis_of_bit[len(axis_of_bit) - 1 - bit] == axis:
            upper = spread[cells:]
            for cell in range(cells):
                upper[cell] = spread[cell] | 1 << bit
            cells *= 2
    return (cells - 0.001) / extent if cells > 1 else 0.0


@inline
def _radix_sort(keys: Ids, spare: Ids, key_bits: int, buckets: Slots) -> None:
    passes = -(-key_bits // min(_DIGIT_BITS, max(simd.highest_bit(len(keys)) - 1, 6)))
    digit_bits = -(-key_bits // passes)
    mask = (1 << digit_bits) - 1
    source, target = keys, spare
    for step in range(passes):
        shift = _LABEL_BITS + step * digit_bits
        for digit in range(mask + 1):
            buckets[digit] = 0
        for key in source:
            buckets[uint64((key >> shift) & mask)] += 1
        total = 0
        for digit in range(mask + 1):
            total, buckets[digit] = total + buckets[digit], total
        for key in source:
            bucket = uint64((key >> shift) & mask)
            target[uint32(buckets[bucket])] = key
            buckets[bucket] += 1
        source, target = target, source
    if passes % 2:
        for position in range(len(keys)):
            keys[position] = spare[position]


@subroutine
def _sort_by_morton(points: Points, keys: Ids, spare: Ids, box: Floats, tables: Slots) -> bool:
    """Sort by keys made for these points' own box, and tell whether they are all copies of one.

    Each bit halves the longest side left.
    """
    low, extent, side, axis_bits = box[0], box[1], box[2], box[3]
    _bounding_box(points, keys, low, extent)
    for axis in range(len(side)):
        side[axis], axis_bits[axis] = extent[axis], 0
    axis_of_bit = tables[3]
    key_bits, size_bits = 0, simd.highest_bit(len(keys))
    while key_bits < min(_KEY_BITS, size_bits + 5):
        longest = 0
        for axis in range(len(side)):
            longest = axis if side[axis] > side[longest] else longest
        if side[longest] < _SMALLEST_EXTENT or axis_bits[longest] >= min(_AXIS_BITS, size_bits):
            break
        axis_of_bit[key_bits] = longest
        side[longest] /= 2
        axis_bits[longest] += 1
        key_bits += 1
    for position in range(len(keys)):
        # Copies of one point keep their order, and are split by position.
        keys[position] = keys[position] & _LABEL_MASK | (0 if key_bits else position << _LABEL_BITS)
    if key_bits == 0:
        return True
    for first in range(0, len(side), 3):
        x, y, z = _three_axes(first, len(side))
        if axis_bits[x] + axis_bits[y] + axis_bits[z] == 0:
            continue
        scale_x = _spread_bits(int64(x), axis_of_bit[:key_bits], extent[x], tables[0])
        scale_y = _spread_bits(int64(y), axis_of_bit[:key_bits], extent[y], tables[1])
        scale_z = _spread_bits(int64(z), axis_of_bit[:key_bits], extent[z], tables[2])
        low_x, low_y, low_z = low[x], low[y], low[z]
        for position in range(len(keys)):
            point = points[uint64(keys[position] & _LABEL_MASK)]
            key = tables[0, uint32((point[x] - low_x) * scale_x)]
            key |= tables[1, uint32((point[y] - low_y) * scale_y)]
            key |= tables[2, uint32((point[z] - low_z) * scale_z)]
            keys[position] |= int64(key) << _LABEL_BITS
    _radix_sort(keys, spare, key_bits, tables[0])
    return False


@inline
def _split(keys: Ids) -> int:
    """Where the highest bit in which sorted keys differ turns to 1."""
    bit = simd.highest_bit(keys[0] ^ keys[-1])
    start, length = 0, len(keys)
    while length > 1:
        half = length >> 1
        start += 0 if (keys[uint64(start + half)] >> bit) & 1 else half
        length -= half
    return start + 1


@inline
def _add_node(tree: Boxes, place: int, start: int, size: int, depth: int) -> int:
    node, dim = tree.used[NODES], tree.leaves.shape[1]
    tree.used[NODES] += 1
    tree.used[DEEPEST] = max(tree.used[DEEPEST], depth)
    info = tree.node_info[node]
    info[PLACE], info[SIZE], info[START], info[DEPTH] = place, size, start, depth
    info[INSERTS_LEFT] = max(size, LEAF)
    simd.store(tree.children, (node,), simd.full(tree.children, NO_CHILD, FANOUT))
    for axis in range(dim):
        simd.store(tree.bounds, (node, axis), simd.full(tree.bounds, np.inf, FANOUT))
        simd.store(tree.bounds, (node, dim + axis), simd.full(tree.bounds, -np.inf, FANOUT))
    return node


@inline
def _add_leaf(tree: Boxes, place: int, points: Points, keys: Ids) -> int:
    leaf = tree.used[LEAVES]
    tree.used[LEAVES] += 1
    tree.leaf_info[leaf, PLACE], tree.leaf_info[leaf, SIZE] = place, len(keys)
    block, labels = tree.leaves[leaf], tree.labels[leaf]
    for axis in range(len(block)):
        simd.store(block, (axis,), simd.full(block, np.inf, LEAF))
    for first in range(0, len(block), 3):
        x, y, z = _three_axes(first, len(block))
        for lane in range(len(keys)):
            labels[lane] = label = keys[lane] & _LABEL_MASK
            point = points[uint64(label)]
            block[x, lane], block[y, lane], block[z, lane] = point[x], point[y], point[z]
    return ~leaf


@subroutine
def _grow_subtree(
    tree: Boxes, place: int, points: Points, scratch: Ids, box: Floats, tables: Slots
) -> bool:
    keys, spare, starts, sizes = scratch[0], scratch[1], tables[4], tables[5]
    if tree.used[NODES] == 0:
        _add_node(tree, 0, 0, 0, 0)
    if tree.used[NODES] == len(tree.children):
        return False
    first_leaf, depth = tree.used[LEAVES], tree.node_info[place // FANOUT, DEPTH] + 1
    node = top = _add_node(tree, place, 0, len(keys), depth)
    tree.children[place // FANOUT, place % FANOUT] = top
    while node < tree.used[NODES]:
        simd.store(sizes, (0,), simd.full(sizes, 0, FANOUT))
        starts[0], sizes[0] = tree.node_info[node, START], tree.node_info[node, SIZE]
        for child in range(1, FANOUT):
            all_sizes = simd.load(sizes, (0,), FANOUT)
            size = int64(simd.highest(all_sizes))
            if size <= LEAF:
                break
            largest = simd.lowest_bit(simd.bits(all_sizes == size))
            start = starts[largest]
            part = keys[start : start + size]
            if (part[0] ^ part[-1]) >> _LABEL_BITS == 0:
                room = spare[start : start + size]
                tree.used[MANY_COPIES] |= _sort_by_morton(points, part, room, box, tables)
            sizes[largest] = lower = _split(part)
            starts[child], sizes[child] = start + lower, size - lower
        for child in range(FANOUT):
            start, size, here = starts[child], int64(sizes[child]), FANOUT * node + child
            if size > LEAF:
                if tree.used[NODES] == len(tree.children):
                    return False
                depth = tree.node_info[node, DEPTH] + 1
                tree.children[node, child] = _add_node(tree, here, int64(start), size, depth)
            elif size:
                if tree.used[LEAVES] == len(tree.leaves):
                    return False
                tree.children[node, child] = _add_leaf(
                    tree, here, points, keys[start : start + size]
                )
        node += 1
    for leaf in range(first_leaf, tree.used[LEAVES]):
        fit_leaf(tree, leaf)
    for node in range(tree.used[NODES] - 1, top - 1, -1):
        fit_node(tree, node)
    return True


@allocating_kernel
def build_at(
    tree: Boxes, place: int, points: Points, labels: Slots, scratch: NDArray[np.int64]
) -> bool:
    """Hang a new subtree at `place`. False, and a broken tree, if the arrays are too short."""
    for position in range(len(labels)):
        scratch[0, position] = labels[position]
    box = np.empty((4, points.shape[1]), np.float64)
    tables = np.empty((6, 1 << _AXIS_BITS), np.int32)
    return _grow_subtree(tree, place, points, scratch, box, tables)
