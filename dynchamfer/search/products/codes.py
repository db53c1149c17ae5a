"""Points rounded to short integers, whose products are several times faster than float32's.

A point is centred, scaled and rounded. How far that moved it is its *error*, so by the triangle
inequality a distance is at least that between the rounded points, less their two errors.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.jit import allocating_kernel, inline, kernel, subroutine, summing_inline
from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.search.products.tile import BLOCK, BYTE_OFFSET

Words = NDArray[np.int32]
Singles = NDArray[np.float32]

SCALE, BASE, ERROR = range(3)  # BASE is just under the rounded point's square, less ERROR's.
MARGIN = 2.0**-20  # Covers the float32 rounding in a bound.
PAIR_LENGTH = 32_000.0
_HALF_BLOCK_LENGTH = math.sqrt(32_767) - math.sqrt(2 * BLOCK) / 2 - 0.1
_FIRST_HALVES, _LANES = 0b0011_0011, 8
# In units: beyond these float32 holds no squares, and a point's bounds rule out nothing.
LEAST_LENGTH, _MOST_SQUARE = 1e-11, 1e28


class Frame(NamedTuple):
    """How points are rounded."""

    centre: Floats
    unit: float
    blur: float  # The error that the points come with, over their distance from the centre.
    in_bytes: bool  # Four coordinates a word, and not two.


class Codes(NamedTuple):
    """Spare rows let the last tile, or vector of terms, overrun."""

    words: Words
    terms: Singles  # [SCALE, BASE or ERROR, row]
    labels: Slots


class Rounded(NamedTuple):
    """In units."""

    scale: float
    error: float
    square: float  # Of the rounded point.
    true_square: float


@inline
def buffer_length(dim: int) -> int:
    return -(-dim // _LANES) * _LANES


@summing_inline
def _centre(point: Points, frame: Frame, centred: Singles) -> float:
    square, inverse = 0.0, 1 / frame.unit
    for axis in range(len(point)):
        offset = (point[axis] - frame.centre[axis]) * inverse
        centred[axis] = offset
        square += offset * offset
    return square


@inline
def _byte_scale(centred: Singles) -> float:
    """The least at which each coordinate fits a byte, and each half of a block its sum."""
    highest = zeros = simd.full(centred, 0, _LANES)
    square, firsts = 0.0, simd.mask_of(_FIRST_HALVES, _LANES)
    for block in range(0, len(centred), 4 * BLOCK):
        squares = zeros
        for axis in range(block, min(block + 4 * BLOCK, len(centred)), _LANES):
            values = simd.load(centred, (axis,), _LANES)
            highest = simd.maximum(simd.absolute(values), highest)
            squares = simd.multiply_add(values, values, squares)
        square = max(square, simd.total(simd.select(firsts, squares, zeros)))
        square = max(square, simd.total(simd.select(firsts, zeros, squares)))
    return max(math.sqrt(square) / _HALF_BLOCK_LENGTH, simd.highest(highest) / (BYTE_OFFSET - 1))


@summing_inline
def _round(
    centred: Singles, inverse: float, offset: int, code: NDArray[np.integer]
) -> tuple[float, int]:
    """The squares of the rounding and of the integers."""
    moved, square, factor = np.float32(0), np.int32(0), np.float32(inverse)
    for axis in range(len(code)):
        scaled = centred[axis] * factor
        whole = np.int32(np.rint(scaled))
        code[axis] = whole + offset
        moved += (scaled - np.rint(scaled)) * (scaled - np.rint(scaled))
        square = np.int32(square + whole * whole)
    return float(moved), int64(square)


@subroutine
def round_point(
    point: Points, frame: Frame, offset: int, centred: Singles, words: Words
) -> Rounded:
    """Fill `words`. `centred` is a buffer that has zeros past the point's end."""
    true_square = _centre(point, frame, centred)
    if not true_square < _MOST_SQUARE:
        return Rounded(0.0, np.inf, 0.0, 0.0)
    length = max(math.sqrt(true_square), LEAST_LENGTH)
    scale = max(_byte_scale(centred) if frame.in_bytes else 0.0, length / PAIR_LENGTH)
    if frame.in_bytes:
        moved, square = _round(centred, 1 / scale, offset, words.view(np.int8))
    else:
        moved, square = _round(centred, 1 / scale, 0, words.view(np.int16))
    error = scale * math.sqrt(moved * (1 + len(point) * MARGIN)) + (frame.blur + MARGIN) * length
    return Rounded(scale, error, scale * scale * square, true_square)


@allocating_kernel
def encode(points: Points, rows: Slots, frame: Frame, codes: Codes, first: int) -> None:
    """Round `points[rows]` into the codes from row `first` on."""
    centred = np.zeros(buffer_length(points.shape[1]), np.float32)
    for position, row in enumerate(rows):
        words, terms = codes.words[first + position], codes.terms[:, first + position]
        scale, error, square, _ = round_point(points[row], frame, BYTE_OFFSET, centred, words)
        terms[SCALE], terms[ERROR] = scale, error
        terms[BASE] = square * (1 - MARGIN) - error**2 if scale else _MOST_SQUARE


@kernel
def remove(codes: Codes, size: int, labels: Slots, rows: Slots) -> None:
    """Fill each removed row with the last one. `rows[label]` is a label's row."""
    for label in labels:
        size -= 1
        row, last = rows[label], codes.labels[size]
        codes.labels[row], rows[last] = last, row
        for term in range(len(codes.terms)):
            codes.terms[term, row] = codes.terms[term, size]
        source, target = codes.words[size], codes.words[row]
        for word in range(len(source)):
            target[word] = source[word]
