"""Derivatives by edge length, turned into those by point, in a Numba kernel."""

import math

import numpy as np
from torch import Tensor

from dynchamfer.compiled.casts import uint32, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline
from dynchamfer.core.inputs import Floats, Points, Slots, is_legal
from dynchamfer.core.metrics import METRICS
from geodesic.runtime.arrays import each_range

_Pair = tuple[Points, Points]
_Edges = tuple[Slots, Points, Points]  # Heads, pulls, and the upstream gradient by tail.
_COORDINATE_SECONDS = 1.5e-9


@inline
def _pull_pair(points: Floats, edges: _Edges, power: int, forces: Floats, dim: int) -> None:
    heads, pulls, upstream = edges
    for tail in range(uint64(len(heads))):
        for rank in range(heads.shape[1]):
            own, other = tail * uint64(dim), uint32(heads[tail, rank]) * uint64(dim)
            pull = np.float64(pulls[tail, rank]) * upstream[tail]
            if power == 1:
                square = 0.0
                for axis in range(dim):
                    square += (points[own + uint64(axis)] - points[other + uint64(axis)]) ** 2
                pull = pull / math.sqrt(square) if square else 0.0
            for axis in range(dim):
                difference = points[own + uint64(axis)] - points[other + uint64(axis)]
                force = pull * (power * difference if power else np.sign(difference))
                forces[own + uint64(axis)] += force
                forces[other + uint64(axis)] -= force


@inline
def _copy(source: Points, target: Points) -> None:
    for place in range(len(target)):
        target[place] = source[place]


@inline
def _copy_legal(source: Points, target: Points) -> None:
    """A NaN in the padding would survive its pull of 0."""
    for place in range(len(target)):
        target[place] = source[place] if is_legal(source[place]) else 0.0


@allocating_kernel
def _pull_points(
    clouds: _Pair, edges: _Edges, power: int, gradients: _Pair, start: int, stop: int
) -> None:
    (_, n, dim), m = clouds[0].shape, clouds[1].shape[1]
    points = np.empty((n + m) * dim)
    for pair in range(start, stop):
        forces, own = np.zeros((n + m) * dim), (edges[0][pair], edges[1][pair], edges[2][pair])
        for side in range(2):
            _copy_legal(clouds[side][pair].ravel(), points[side * n * dim : (n + side * m) * dim])
        if dim == 3 and power == 1:  # GeoCD's many edges get an unrolled copy.
            _pull_pair(points, own, 1, forces, 3)
        else:
            _pull_pair(points, own, power, forces, dim)
        for side in range(2):
            if len(gradients[side]):
                _copy(forces[side * n * dim :], gradients[side][pair].ravel())


def pull_points(
    x: Tensor,
    y: Tensor,
    heads: Tensor,
    pulls: Tensor,
    upstream: Tensor,
    metric: str,
    gradients: tuple[Tensor, Tensor],
) -> None:
    """Fill the gradients of x and y. An empty one is not wanted.

    Edge [pair, tail, rank] leads to `heads` there, and `pulls` is the derivative by its length.
    `upstream` multiplies that: it is one number, one for each pair, or one for each tail.
    """
    (batch, sources, k), given = heads.shape, upstream.numpy(force=True)
    factors = np.empty((batch, sources), given.dtype)
    factors.T[:] = given.T
    arguments = (
        (x.numpy(force=True), y.numpy(force=True)),
        (heads.numpy(), pulls.numpy(), factors),
        0 if METRICS[metric].l1 else METRICS[metric].power,
        (gradients[0].numpy(), gradients[1].numpy()),
    )
    seconds = sources * k * x.shape[2] * _COORDINATE_SECONDS
    each_range(lambda start, stop: _pull_points(*arguments, start, stop), batch, seconds)
