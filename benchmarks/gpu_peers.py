"""Two baselines for the Chamfer loss on a GPU, for float32 3-d clouds of one size."""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from geodesic.runtime.launch import kernel

_THREADS = 128


def _one_way(queries: Tensor, targets: Tensor) -> Tensor:
    # Without a gradient through the table, the compiler need never store it.
    with torch.no_grad():
        sides = [queries[:, :, None, axis] - targets[:, None, :, axis] for axis in range(3)]
        nearest = (sides[0].square() + sides[1].square() + sides[2].square()).argmin(dim=2)
    return (queries - targets.take_along_dim(nearest[..., None], 1)).square().sum(dim=2).mean()


@torch.compile(dynamic=False)
def dense_loss(x: Tensor, y: Tensor) -> Tensor:
    return _one_way(x, y) + _one_way(y, x)


@kernel("x", "y")
def _search(
    x: tl.tensor,
    y: tl.tensor,
    squares: tl.tensor,
    nearest: tl.tensor,
    batch: tl.int32,
    SIZE: tl.constexpr,
    THREADS: tl.constexpr,
) -> None:
    """Both directions in one launch. Each thread reads all targets, four in three wide loads."""
    blocks = tl.cdiv(SIZE, THREADS)
    cloud = tl.program_id(0) // blocks
    rows = tl.program_id(0) % blocks * THREADS + tl.arange(0, THREADS)
    start = cloud % batch * (3 * SIZE)
    if cloud >= batch:
        x, y = y, x
    own = x + start + 3 * tl.minimum(rows, SIZE - 1)
    query = tl.load(own), tl.load(own + 1), tl.load(own + 2)
    best, holder = tl.full((THREADS,), float("inf"), tl.float32), tl.zeros((THREADS,), tl.int32)
    spread = tl.zeros((THREADS, 1), tl.int32) + tl.arange(0, 4)[None, :]
    for first in range(0, SIZE, 16):
        values = ()
        for part in tl.static_range(12):
            four = tl.load(y + start + 3 * first + 4 * part + spread)
            even, odd = tl.split(four.reshape(THREADS, 2, 2))
            evens, odds = tl.split(even), tl.split(odd)
            values += (evens[0], odds[0], evens[1], odds[1])
        for target in tl.static_range(16):
            cost = tl.zeros((THREADS,), tl.float32)
            for axis in tl.static_range(3):
                difference = query[axis] - values[3 * target + axis]
                cost = tl.fma(difference, difference, cost)
            holder, best = tl.where(cost < best, first + target, holder), tl.minimum(cost, best)
    tl.store(squares + cloud * SIZE + rows, best, rows < SIZE)
    tl.store(nearest + cloud * SIZE + rows, holder, rows < SIZE)


@kernel()
def _gradients(
    x: tl.tensor,
    y: tl.tensor,
    nearest: tl.tensor,
    x_upstream: tl.tensor,
    y_upstream: tl.tensor,
    gradients: tl.tensor,
    batch: tl.int32,
    SIZE: tl.constexpr,
    THREADS: tl.constexpr,
) -> None:
    count, rows = batch * SIZE, tl.program_id(0) * THREADS + tl.arange(0, THREADS)
    real, clouds, upstreams = rows < count, (x, y), (x_upstream, y_upstream)
    for side in tl.static_range(2):
        heads = rows // SIZE * SIZE + tl.load(nearest + side * count + rows, real, 0)
        pull = 2 * tl.load(upstreams[side] + rows, real)
        for axis in tl.static_range(3):
            own, other = 3 * rows + axis, 3 * heads + axis
            force = pull * (
                tl.load(clouds[side] + own, real) - tl.load(clouds[1 - side] + other, real)
            )
            tl.atomic_add(gradients + side * 3 * count + own, force, real, sem="relaxed")
            tl.atomic_add(gradients + (1 - side) * 3 * count + other, -force, real, sem="relaxed")


class _Squares(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        batch, size, _ = x.shape
        if size % 16:
            raise ValueError("the plain kernel takes a multiple of 16 points")
        squares = x.new_empty((2, batch, size))
        nearest = torch.empty_like(squares, dtype=torch.int32)
        programs = 2 * batch * -(-size // _THREADS)
        _search(programs, (x, y, squares, nearest), (batch,), (size, _THREADS))
        context.save_for_backward(x, y, nearest)
        return squares.unbind()

    @staticmethod
    def backward(context: Any, *upstreams: Tensor) -> tuple[Tensor, ...]:
        x, y, nearest = context.saved_tensors
        (batch, size, _), gradients = x.shape, x.new_zeros((2, *x.shape))
        tensors = x, y, nearest, *[each.contiguous() for each in upstreams], gradients
        _gradients(-(-batch * size // _THREADS), tensors, (batch,), (size, _THREADS))
        return gradients.unbind()


def plain_loss(x: Tensor, y: Tensor) -> Tensor:
    """As with the CUDA extensions: a thread for each query gives distances, and torch the means."""
    forward, backward = _Squares.apply(x, y)
    return forward.mean() + backward.mean()
