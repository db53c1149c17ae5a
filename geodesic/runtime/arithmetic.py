"""What the Triton kernels share: reading a pair's points, exact arithmetic, and the last sum."""

import triton
import triton.language as tl
from torch import Tensor

from geodesic.runtime.launch import kernel

INFINITY = tl.constexpr(float("inf"))
_AT_ONCE = tl.constexpr(2048)


@triton.jit
def coordinate(
    clouds: tl.tuple, pair: tl.tensor, rows: tl.tensor, axis: tl.tensor, wanted: tl.tensor
) -> tl.tensor:
    """Of rows of x and then y, where `clouds` is (x, y, n, m, dim). 0 past the last axis."""
    x, y, n, m, dim = clouds
    wanted = tl.where(axis < dim, wanted, False)
    of_x = tl.load(x + (pair * n + rows) * dim + axis, wanted & (rows < n), 0.0)
    of_y = tl.load(y + (pair * m + rows - n) * dim + axis, wanted & (rows >= n), 0.0)
    return tl.where(rows < n, of_x, of_y)


@triton.jit
def length_of(lengths: tl.tensor, pair: tl.tensor, size: tl.tensor) -> tl.tensor:
    """A cloud's number of points, or 0 if its length is out of range."""
    if lengths is not None:
        length = tl.load(lengths + pair)
        size = tl.where((length >= 1) & (length <= size), length, 0).to(tl.int32)
    return size


# In float32 Triton's `/` and `sqrt` are approximate, which would break ties between paths.
@triton.jit
def divide(dividend: tl.tensor, divisor: tl.tensor) -> tl.tensor:
    if dividend.dtype == tl.float32:
        dividend, divisor = tl.broadcast(dividend, divisor)
        quotient = tl.div_rn(dividend, divisor)
    else:
        quotient = dividend / divisor
    return quotient


@triton.jit
def square_root(value: tl.tensor) -> tl.tensor:
    return tl.sqrt_rn(value) if value.dtype == tl.float32 else tl.sqrt(value)


@triton.jit
def exact_unit(scale: tl.tensor) -> tl.tensor:
    """The power of two below `scale`. Dividing by it keeps squares in range, and rounds nothing."""
    if scale.dtype == tl.float32:
        bits = tl.maximum(scale.to(tl.int32, bitcast=True) >> 23, 1) << 23
    else:
        bits = tl.maximum(scale.to(tl.int64, bitcast=True) >> 52, 1) << 52
    return bits.to(scale.dtype, bitcast=True)


@kernel()
def _add_up(parts: tl.tensor, totals: tl.tensor, count: tl.int32) -> None:
    parts += tl.program_id(0).to(tl.int64) * count
    sums = tl.zeros((_AT_ONCE,), tl.float64)
    for start in range(0, count, _AT_ONCE):
        places = start + tl.arange(0, _AT_ONCE)
        sums += tl.load(parts + places, places < count, 0.0)
    tl.store(totals + tl.program_id(0), tl.sum(sums))


def add_up(parts: Tensor, totals: Tensor) -> None:
    """Share float64 `parts` out evenly, and add them in a fixed order, as atomics would not."""
    _add_up(totals.numel(), (parts, totals), (parts.numel() // totals.numel(),), (), 8)
