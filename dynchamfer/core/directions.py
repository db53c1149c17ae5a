"""Unit vectors, for the cosine distance."""

import math

import numpy as np

from dynchamfer.compiled.jit import summing_kernel
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Floats, Points

_COORDINATE_SECONDS = 1e-9
# A power of two changes no digit, and keeps a tiny vector's square from underflowing.
_TINY_SQUARE, _BOOST = 1e-200, 2.0**600


@summing_kernel
def _square(vector: Floats) -> float:
    total = 0.0
    for axis in range(len(vector)):
        total += vector[axis] * vector[axis]
    return total


@summing_kernel
def _normalise(vectors: Floats) -> None:
    for vector in vectors:
        square = _square(vector)
        if square < _TINY_SQUARE:
            for axis in range(len(vector)):
                vector[axis] *= _BOOST
            square = _square(vector)
        length = math.sqrt(square)
        for axis in range(len(vector)):
            vector[axis] /= length


def check_directions(points: Points, name: str) -> None:
    """Refuse a zero vector, and name the first."""
    if not points[..., 0].all() and not (nonzero := points.any(axis=-1)).all():
        where = ", ".join(map(str, np.argwhere(~nonzero)[0]))
        raise ValueError(f"{name}[{where}] is a zero vector, which has no cosine distance")


def unit_vectors(points: Points) -> Floats:
    """For nonzero vectors along the last axis. Equal ones stay equal, whatever their dtype."""
    unit = np.empty(points.shape)
    given, rows = points.reshape(-1, points.shape[-1]), unit.reshape(-1, points.shape[-1])

    def work(start: int, stop: int) -> None:
        rows[start:stop] = given[start:stop]
        _normalise(rows[start:stop])

    run_ranges(work, len(rows), unit.size * _COORDINATE_SECONDS)
    return unit
