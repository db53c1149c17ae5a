"""Derivatives by edge length, turned into those by point, in a Numba kernel."""

import math

import numpy as np
from torch import Tensor

from dynchamfer.compiled.casts import uint32
from dynchamfer.compiled.jit import allocating_kernel, inline
from dynchamfer.inputs import Floats, Points, Slots
from geodesic.runtime.arrays import each_range

_POWERS = {"cityblock": 0, "euclidean": 1, "sqeuclidean": 2}
_COORDINATE_SECONDS = 1.5e-9


@inline
def _pull_pair(
    points: Floats,
    heads: Slots,
    pulls: Points,
    upstream: Points,
    power: int,
    forces: Floats,
    dim: int,
) -> None:
    for tail in range(uint32(len(heads))):
        for rank in range(heads.shape[1]):
            if pulls[tail, rank] == 0:  # As in the padding, whose points may be NaN.
                continue
            head, pull = uint32(heads[tail, rank]), np.float64(pulls[tail, rank]) * upstream[tail]
            if power == 1:
                square = 0.0
                for axis in range(dim):
                    square += (points[tail, axis] - points[head, axis]) ** 2
                pull = pull / math.sqrt(square) if square else 0.0
            for axis in range(dim):
                apart = points[tail, axis] - points[head, axis]
                force = pull * (power * apart if power else np.sign(apart))
                forces[tail, axis] += force
                forces[head, axis] -= force


@inline
def _copy(source: Points, target: Points) -> None:
    for place in range(len(target)):
        target[place] = source[place]


@allocating_kernel
def _pull_points(
    clouds: tuple[Points, Points],
    heads: Slots,
    pulls: Points,
    upstream: Points,
    power: int,
    gradients: tuple[Points, Points],
    start: int,
    stop: int,
) -> None:
    (_, n, dim), m = clouds[0].shape, clouds[1].shape[1]
    points = np.empty((n + m, dim))
    for pair in range(start, stop):
        forces = np.zeros((n + m, dim))
        for side in range(2):
            _copy(clouds[side][pair].ravel(), points[side * n : n + side * m].ravel())
        if dim == 3:  # The usual case gets its own unrolled copy.
            _pull_pair(points, heads[pair], pulls[pair], upstream[pair], power, forces, 3)
        else:
            _pull_pair(points, heads[pair], pulls[pair], upstream[pair], power, forces, dim)
        for side in range(2):
            if len(gradients[side]):
                _copy(forces[side * n :].ravel(), gradients[side][pair].ravel())


def pull_points(
    x: Tensor,
    y: Tensor,
    heads: Tensor,
    pulls: Tensor,
    upstream: Tensor,
    metric: str,
    gradients: tuple[Tensor, Tensor],
) -> None:
    """Fill the gradients of x and y, which start at 0. An empty one is not wanted.

    Edge [pair, tail, rank] leads to `heads` there, and `pulls` is the derivative by its length.
    `upstream` multiplies that: it is one number, one for each pair, or one for each tail.
    """
    (batch, sources, k), given = heads.shape, upstream.numpy(force=True)
    factors = np.empty((batch, sources), given.dtype)
    factors.T[:] = given.T
    arguments = (
        (x.numpy(force=True), y.numpy(force=True)),
        *(heads.numpy(), pulls.numpy(), factors, _POWERS[metric]),
        (gradients[0].numpy(), gradients[1].numpy()),
    )
    seconds = sources * k * x.shape[2] * _COORDINATE_SECONDS
    each_range(lambda start, stop: _pull_points(*arguments, start, stop), batch, seconds)
