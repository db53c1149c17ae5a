"""Kernels for a pointwise layer over tiles of neighbouring points, shaped [channel, point].

A ReLU leaves neighbours at zero in much the same channels, and these kernels skip those.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import inline, kernel, subroutine

TILE = 16  # Points. Numbers of channels are multiples of this too.
_ROWS = 4  # With more, LLVM runs out of AVX2's registers.

Values = NDArray[np.float32]
Indices = NDArray[np.uint64]  # Unsigned, so that no index is tested for wrapping around.


class Scratch(NamedTuple):
    every: Indices
    live_inputs: Indices
    live_outputs: Indices
    tile: Values
    turned: Values  # [point, channel]


def new_scratch(channels: int) -> Scratch:
    every = np.arange(channels, dtype=np.uint64)
    return Scratch(
        every,
        np.empty_like(every),
        np.empty_like(every),
        simd.aligned_empty((channels, TILE), np.float32),
        simd.aligned_empty((TILE, channels), np.float32),
    )


@subroutine
def _add_product(
    left: Values, right: Values, rows: Indices, terms: Indices, column: int, out: Values
) -> None:
    """`out += left @ right` in the given rows and a tile of columns, over the given terms."""
    last = len(rows) - 1
    for at in range(0, len(rows), _ROWS):
        # A short group repeats its last row, which is then stored again with the same value.
        i, j = rows[at], rows[min(at + 1, last)]
        k, m = rows[min(at + 2, last)], rows[min(at + 3, last)]
        a, b = simd.load(out, (i, column), TILE), simd.load(out, (j, column), TILE)
        c, d = simd.load(out, (k, column), TILE), simd.load(out, (m, column), TILE)
        for place in range(len(terms)):
            term = terms[place]
            values = simd.load(right, (term, column), TILE)
            a = simd.multiply_add(values, left[i, term], a)
            b = simd.multiply_add(values, left[j, term], b)
            c = simd.multiply_add(values, left[k, term], c)
            d = simd.multiply_add(values, left[m, term], d)
        simd.store(out, (i, column), a)
        simd.store(out, (j, column), b)
        simd.store(out, (k, column), c)
        simd.store(out, (m, column), d)


@inline
def _row(values: Values, row: Any) -> Any:
    return simd.load(values, (row,), TILE)


@inline
def _list_live(tile: Values, channels: Indices) -> int:
    """List the channels that are not all zero, and count them."""
    count = 0
    for channel in range(len(tile)):
        channels[count] = channel
        count += simd.bits(_row(tile, channel) == 0) != (1 << TILE) - 1
    return count


@subroutine
def _turn(tile: Values, turned: Values) -> None:
    for channel in range(0, len(tile), simd.SQUARE):
        for point in range(0, TILE, simd.SQUARE):
            simd.transpose(tile, (channel, point), turned, (point, channel))


@subroutine
def _apply(tile: Values, weights: Values, biases: Values, out: Values, scratch: Scratch) -> None:
    for channel in range(len(biases)):
        simd.store(out, (channel,), simd.full(out, biases[channel], TILE))
    live = scratch.live_inputs[: _list_live(tile, scratch.live_inputs)]
    _add_product(weights, tile, scratch.every[: len(biases)], live, 0, out)


@kernel
def rectify(
    inputs: Values, weights: Values, biases: Values, outputs: Values, scratch: Scratch
) -> None:
    """`outputs = relu(weights @ inputs + biases)`, tile by tile."""
    for tile in range(len(inputs)):
        out = outputs[tile]
        _apply(inputs[tile], weights, biases, out, scratch)
        for channel in range(len(out)):
            simd.store(out, (channel,), simd.maximum(_row(out, channel), 0))


@kernel
def add_moments(tiles: Values, sums: Values, products: Values, scratch: Scratch) -> None:
    """Over the points: each channel's sum, lane by lane, and the upper triangle of products."""
    for index in range(len(tiles)):
        tile = tiles[index]
        live, above = scratch.live_outputs[: _list_live(tile, scratch.live_outputs)], 0
        _turn(tile, scratch.turned)
        for column in range(0, len(tile), TILE):
            while above < len(live) and live[above] < column + TILE:
                simd.store(sums, (live[above],), _row(sums, live[above]) + _row(tile, live[above]))
                above += 1
            _add_product(tile, scratch.turned, live[:above], scratch.every[:TILE], column, products)


class Slopes(NamedTuple):
    """Of a loss. That of an output h is `outputs + sums + coupling @ h`."""

    outputs: Values  # May have no tiles.
    sums: Values
    coupling: Values


@kernel
def add_slopes(
    inputs: Values,
    turned_weights: Values,
    outputs: Values,
    given: Slopes,
    of_inputs: Values,
    of_weights: Values,
    of_biases: Values,
    scratch: Scratch,
) -> None:
    """Back through `rectify`. `of_inputs` may have no tiles, and gets 0 for all-zero channels."""
    slopes, zero = scratch.tile, simd.full(outputs, 0, TILE)
    for index in range(len(inputs)):
        tile, out = inputs[index], outputs[index]
        live = scratch.live_outputs[: _list_live(out, scratch.live_outputs)]
        for channel in live:
            direct = _row(given.outputs[index], channel) if len(given.outputs) else zero
            simd.store(slopes, (channel,), direct + given.sums[channel])
        _add_product(given.coupling, out, live, live, 0, slopes)
        for channel in live:
            slope = simd.select(_row(out, channel) <= 0, zero, _row(slopes, channel))
            simd.store(slopes, (channel,), slope)
            simd.store(of_biases, (channel,), _row(of_biases, channel) + slope)
        _turn(tile, scratch.turned)
        for column in range(0, len(tile), TILE):
            _add_product(slopes, scratch.turned, live, scratch.every[:TILE], column, of_weights)
        if len(of_inputs):
            for each in range(len(tile)):
                simd.store(of_inputs[index], (each,), zero)
            rows = scratch.live_inputs[: _list_live(tile, scratch.live_inputs)]
            _add_product(turned_weights, slopes, rows, live, 0, of_inputs[index])


@kernel
def find_highest(
    inputs: Values, weights: Values, biases: Values, best: Values, tiles: Values, scratch: Scratch
) -> None:
    """By channel and lane: raise `best` to the most of `weights @ inputs + biases`, in `tiles`."""
    for tile in range(len(inputs)):
        _apply(inputs[tile], weights, biases, scratch.tile, scratch)
        for channel in range(len(biases)):
            old, new = _row(best, channel), _row(scratch.tile, channel)
            simd.store(best, (channel,), simd.maximum(new, old))
            simd.store(tiles, (channel,), simd.select(old < new, tile, _row(tiles, channel)))
