"""Clouds sorted along a Hilbert curve and cut into tiles, each with its bounding box.

A *set* is what one search looks in: a cloud, or both clouds of a pair. It is cut into *blocks*,
which one program sorts; *groups* of 32 tiles; and *tiles* of 32 points. Boxes and the curve use the
first three axes, which bound a distance from below in any dimension.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from geodesic.batches import Clouds
from geodesic.runtime.arithmetic import INFINITY, coordinate, divide, exact_unit, length_of
from geodesic.runtime.launch import kernel

TILE = tl.constexpr(32)
NO_ROW = tl.constexpr(2**31 - 1)
SPOILED = tl.constexpr(-1)

_BLOCKS = (256, 2048, 4096)  # Each size is compiled apart.
# Blocks overlap unless the set is sorted as a whole first, which takes a dozen more launches.
_MOST_OVERLAPPING = 4 * _BLOCKS[-1]
_BLOCK_BITS, _SET_BITS = tl.constexpr(6), tl.constexpr(15)  # Of the curve, for each axis.
_SAMPLE = tl.constexpr(1024)


class Tiles(NamedTuple):
    points: Tensor  # [set, tile, axis, lane], with 3 axes or more. Padding is infinite on axis 0.
    rows: Tensor  # [set, tile, lane]; NO_ROW past the set's end.
    boxes: Tensor  # [set, 3 * (low or high) + axis, the tiles and then the groups]
    # [set, the tiles and then the groups]: the lowest row, or SPOILED by a bad value or length.
    first_rows: Tensor


@triton.jit
def box_count(tile_count: tl.tensor) -> tl.tensor:
    return tile_count + tl.cdiv(tile_count, TILE)


@triton.jit
def _cell(values: tl.tensor, low: tl.tensor, side: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    share = (values - low) / tl.where(side > 0, side, 1)
    return (tl.where(share > 0, tl.minimum(share, 1), 0) * (2**BITS - 0.5)).to(tl.int32)


@triton.jit
def _span(values: tl.tensor, counted: tl.tensor) -> tl.tuple:
    low = tl.min(tl.where(counted, values, INFINITY))
    return low, tl.max(tl.where(counted, values, -INFINITY)) - low


@triton.jit
def _curve_keys(
    points: tl.tuple, sample: tl.tuple, counted: tl.tensor, BITS: tl.constexpr, KEY: tl.constexpr
) -> tl.tensor:
    """Places along a Hilbert curve through the cube around the sample's counted points."""
    low_x, side_x = _span(sample[0], counted)
    low_y, side_y = _span(sample[1], counted)
    low_z, side_z = _span(sample[2], counted)
    side = tl.maximum(tl.maximum(side_x, side_y), side_z)
    x = _cell(points[0], low_x, side, BITS)
    y = _cell(points[1], low_y, side, BITS)
    z = _cell(points[2], low_z, side, BITS)
    gray = tl.zeros(x.shape, KEY)
    for step in tl.static_range(BITS):
        level = BITS - 1 - step
        in_x, in_y, in_z = (x >> level) & 1, (y >> level) & 1, (z >> level) & 1
        gray = (gray << 3) | (in_x << 2 | in_y << 1 | in_z)
        # Within each octant the curve is mirrored or has two axes exchanged.
        x = x ^ -in_x
        x, y = tl.where(in_y != 0, ~x, y), tl.where(in_y != 0, y, x)
        x, z = tl.where(in_z != 0, ~x, z), tl.where(in_z != 0, z, x)
    for step in tl.static_range(6):
        if 2**step < 3 * BITS:
            gray = gray ^ (gray >> 2**step)
    return gray


@triton.jit
def _leading_axes(
    clouds: tl.tuple, pair: tl.tensor, rows: tl.tensor, wanted: tl.tensor
) -> tl.tuple:
    return (
        coordinate(clouds, pair, rows, 0, wanted),
        coordinate(clouds, pair, rows, 1, wanted),
        coordinate(clouds, pair, rows, 2, wanted),
    )


@triton.jit
def _rows_of_set(index: tl.tensor, n: tl.tensor, m: tl.tensor, JOINT: tl.constexpr) -> tl.tuple:
    """A set's pair, first row and number of rows."""
    if JOINT:
        found = index, n * 0, n + m
    else:
        found = index // 2, tl.where(index % 2 == 0, 0, n), tl.where(index % 2 == 0, n, m)
    return found


@triton.jit
def _present(rows: tl.tensor, n: tl.tensor, x_size: tl.tensor, y_size: tl.tensor) -> tl.tensor:
    return tl.where(rows < n, rows < x_size, rows - n < y_size)


@kernel()
def _make_keys(
    x: tl.tensor,
    x_lengths: tl.tensor,
    y: tl.tensor,
    y_lengths: tl.tensor,
    keys: tl.tensor,
    n: tl.int32,
    m: tl.int32,
    dim: tl.int32,
    room: tl.int32,
    JOINT: tl.constexpr,
) -> None:
    """Keys by set and then by the curve. The cube is a sample's, which saves a pass."""
    slots = tl.program_id(0).to(tl.int64) * _SAMPLE + tl.arange(0, _SAMPLE)
    index = tl.program_id(0).to(tl.int64) * _SAMPLE // room
    pair, start, size = _rows_of_set(index, n, m, JOINT)
    x_size, y_size = length_of(x_lengths, pair, n), length_of(y_lengths, pair, m)
    places = (slots - index * room).to(tl.int32)
    present = (places < size) & _present(start + places, n, x_size, y_size)

    # Steps of the golden ratio fall into no pattern that a scanner's rows could share.
    first_size = tl.where(start == 0, x_size, y_size)
    count = x_size + y_size if JOINT else first_size
    picks = (((tl.arange(0, _SAMPLE).to(tl.int64) * 0x9E3779B9) % 2**32) * count) >> 32
    picks = start + tl.where(picks < first_size, picks, picks - first_size + n).to(tl.int32)
    clouds, counted = (x, y, n, m, dim), picks * 0 < count
    points = _leading_axes(clouds, pair, start + places, present)
    sample = _leading_axes(clouds, pair, picks, counted)
    along = _curve_keys(points, sample, counted, _SET_BITS, tl.int64)
    tl.store(keys + slots, index << (3 * _SET_BITS) | tl.where(present, along, 8**_SET_BITS - 1))


@triton.jit
def _store_least(
    values: tl.tensor,
    field: tl.tensor,
    first_tile: tl.tensor,
    tile_count: tl.tensor,
    SIGN: tl.constexpr,
) -> None:
    """A block's least values (or with a SIGN of -1 its greatest), by tile and by group."""
    TILES: tl.constexpr = values.shape[0] // TILE
    GROUPS: tl.constexpr = (TILES + TILE - 1) // TILE
    of_tiles = tl.min((SIGN * values).reshape(TILES, TILE), axis=1)
    tl.store(field + first_tile + tl.arange(0, TILES), SIGN * of_tiles)
    of_groups = tl.min(of_tiles.reshape(GROUPS, TILES // GROUPS), axis=1)
    tl.store(field + tile_count + first_tile // TILE + tl.arange(0, GROUPS), SIGN * of_groups)


@kernel()
def _fill_tiles(
    x: tl.tensor,
    x_lengths: tl.tensor,
    y: tl.tensor,
    y_lengths: tl.tensor,
    scales: tl.tensor,
    order: tl.tensor,
    points: tl.tensor,
    tile_rows: tl.tensor,
    boxes: tl.tensor,
    first_rows: tl.tensor,
    n: tl.int32,
    m: tl.int32,
    dim: tl.int32,
    room: tl.int32,
    JOINT: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    first_slot, lanes = tl.program_id(0).to(tl.int64) * BLOCK, tl.arange(0, BLOCK)
    index, first_place = first_slot // room, (first_slot % room).to(tl.int32)
    pair, start, size = _rows_of_set(index, n, m, JOINT)
    x_size, y_size = length_of(x_lengths, pair, n), length_of(y_lengths, pair, m)
    clouds = (x, y, n, m, dim)

    places = first_place + lanes
    if order is not None:
        places = (tl.load(order + first_slot + lanes) - index * room).to(tl.int32)
    present = (places < size) & _present(start + places, n, x_size, y_size)
    leading = _leading_axes(clouds, pair, start + places, present)
    along = _curve_keys(leading, leading, present, _BLOCK_BITS, tl.int32)
    ranked = tl.sort(tl.where(present, along, 8**_BLOCK_BITS) * BLOCK + lanes) % BLOCK

    places = first_place + ranked
    if order is not None:
        places = (tl.load(order + first_slot + ranked) - index * room).to(tl.int32)
    rows = tl.where(places < size, start + places, NO_ROW)
    present = _present(rows, n, x_size, y_size)
    tl.store(tile_rows + first_slot + lanes, rows)

    width, tile_count = tl.maximum(dim, 3), room // TILE
    points += (first_slot + lanes // TILE * TILE) * width + lanes % TILE
    first_tile, count = first_place // TILE, box_count(tile_count)
    sound = lanes * 0 < tl.where(m == 0, x_size, tl.minimum(x_size, y_size))
    for axis in range(width):
        values = coordinate(clouds, pair, rows, axis, present)
        if scales is not None:
            values = divide(values, exact_unit(tl.load(scales + pair)))
        sound = sound & (tl.abs(values) < INFINITY)
        tl.store(points + axis * TILE, tl.where(present, values, tl.where(axis > 0, 0.0, INFINITY)))
        if axis < 3:
            lows = boxes + (index * 6 + axis) * count
            _store_least(tl.where(present, values, INFINITY), lows, first_tile, tile_count, 1)
            highs = lows + 3 * count
            _store_least(tl.where(present, values, -INFINITY), highs, first_tile, tile_count, -1)
    marks = tl.where(sound, tl.where(present, rows, NO_ROW), SPOILED)
    _store_least(marks, first_rows + index * count, first_tile, tile_count, 1)


def arrange(x: Clouds, y: Clouds, joint: bool, scales: Tensor | None = None) -> Tiles:
    """One set for each pair if `joint`, and otherwise one for each cloud.

    With `scales`, a pair's points are divided by its `exact_unit`.
    """
    (batch, n, dim), m = x.points.shape, y.points.shape[1]
    sets, size = (batch, n + m) if joint else (2 * batch, max(n, m))
    block = _BLOCKS[(size > _BLOCKS[0]) + (size > _BLOCKS[1])]
    room, order, like = -(-size // block) * block, None, x.points
    if size > _MOST_OVERLAPPING:
        keys = like.new_empty(sets * room, dtype=torch.int64)
        _make_keys(sets * room // _SAMPLE.value, (*x, *y, keys), (n, m, dim, room), (joint,), 8)
        order = keys.sort(stable=True).indices
    lanes = TILE.value
    count = room // lanes + -(-room // lanes**2)
    tiles = Tiles(
        like.new_empty((sets, room // lanes, max(dim, 3), lanes)),
        like.new_empty((sets, room // lanes, lanes), dtype=torch.int32),
        like.new_empty((sets, 6, count)),
        like.new_empty((sets, count), dtype=torch.int32),
    )
    tensors, warps = (*x, *y, scales, order, *tiles), min(block // 128, 16)
    _fill_tiles(sets * room // block, tensors, (n, m, dim, room), (joint, block), warps)
    return tiles
