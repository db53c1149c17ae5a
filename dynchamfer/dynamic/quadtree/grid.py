"""The randomly shifted grids. A cell of level l has side 2**l.

An axis's shift is a binary number with a random bit at every level that a float64 can reach. It is
added in integer arithmetic, 64 levels at a time, so that 1e-9 and 1e9 can share a tree.
"""

import numpy as np

from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import inline
from dynchamfer.compiled.simd import float_bits
from dynchamfer.core.inputs import Floats, Ids

# Doubles from 2**-1074 to the coordinate limit, with a window's room on both sides.
LOWEST_LEVEL, HIGHEST_LEVEL = -1152, 448
_WORDS = (HIGHEST_LEVEL - LOWEST_LEVEL) // 64 + 2

_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023


def random_shift(axes: int, rng: np.random.Generator) -> Ids:
    """Bit i of word w of an axis is the shift's bit at level LOWEST_LEVEL + 64 w + i."""
    return rng.integers(0, 2**64, (axes, _WORDS), np.uint64).view(np.int64)


def shift_below(shift: Ids, level: int) -> Floats:
    """Each axis's shift modulo 2**level, rounded to a float."""
    numbers = [int.from_bytes(words.astype("<i8").tobytes(), "little") for words in shift]
    return np.array([number % 2 ** (level - LOWEST_LEVEL) / 2**-LOWEST_LEVEL for number in numbers])


@inline
def exponent(number: float) -> int:
    """floor(log2(|number|)), and -1023 for anything smaller than that."""
    return ((float_bits(number) >> _FRACTION_BITS) & 0x7FF) - _EXPONENT_BIAS


@inline
def cell_bits(coordinate: float, shift: Ids, axis: int, base: int) -> int:
    """The bits of `coordinate + shift` at the 64 levels from `base` up.

    The carry from below `base` is left out. It reaches the k-th bit with probability 2**-k, and
    could then change a sampling weight but never an estimate's mean.
    """
    raw = float_bits(coordinate)
    power = exponent(coordinate)
    mantissa = raw & ((1 << _FRACTION_BITS) - 1)
    mantissa = mantissa | (1 << _FRACTION_BITS) if power > -_EXPONENT_BIAS else mantissa << 1
    mantissa = -mantissa if raw < 0 else mantissa
    up = power - _FRACTION_BITS - base
    scaled = 0 if up > 63 else mantissa << up if up >= 0 else mantissa >> min(-up, 63)

    word, offset = uint64((base - LOWEST_LEVEL) >> 6), (base - LOWEST_LEVEL) & 63
    words = shift[uint64(axis)]
    low = int64(uint64(words[word]) >> uint64(offset))
    return scaled + (low | (words[word + uint64(1)] << 1 << (63 - offset)))
