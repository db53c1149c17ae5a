"""Points along a cloud's principal axes, where no distance is longer than it really is.

A point becomes its coordinates on those axes and the length of what they leave out, turned so that
all are of a size and round equally well.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled.jit import kernel, summing_inline
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Points, Slots
from dynchamfer.search.clouds import Cloud, whole
from dynchamfer.search.products.codes import MARGIN, PAIR_LENGTH, Frame, Words
from dynchamfer.search.products.panels import GROUP, Panels, own_panels, pack
from dynchamfer.search.products.tile import LANES, PAIR_SECONDS, ROWS, multiply_pairs

WIDTH = 128  # Coordinates a point, the length left out included.
_SAMPLE, _HELD_OUT = 1024, 64
_MOST_LEFT_OUT = 0.15  # Of a typical point's square. With more, the axes rule out too little.
_LEAST_UNIT, _MOST_UNIT = 1e-20, 1e20  # So that projected points keep their digits in float32.


class Axes(NamedTuple):
    frame: Frame
    words: Words
    gain: float  # What an integer of `words` is worth.

    @property
    def blur(self) -> float:
        """Points are rounded before they are projected."""
        return math.sqrt(len(self.frame.centre)) / (2 * PAIR_LENGTH) + 4 * MARGIN


@summing_inline
def _dot(left: Points, right: Points) -> np.floating:
    total = left.dtype.type(0)
    for axis in range(len(left)):
        total += left[axis] * right[axis]
    return total


@kernel
def _orthonormalise(rows: Points) -> None:
    """A row that nearly lies among the earlier ones becomes 0."""
    for row in range(len(rows)):
        own = rows[row]
        least = 1e-6 * _dot(own, own)
        for earlier in range(row):
            other = rows[earlier]
            product = _dot(own, other)
            for axis in range(len(own)):
                own[axis] -= product * other[axis]
        square = _dot(own, own)
        inverse = 1 / math.sqrt(square) if square > least else 0.0
        for axis in range(len(own)):
            own[axis] *= inverse


@kernel
def _most_stretch(integers: NDArray[np.int16]) -> float:
    """Gershgorin's bound on how much longer these rows make any vector."""
    most = 1.0
    for row in range(len(integers)):
        left, total = integers[row], 0.0
        for other in range(len(integers)):
            right, product = integers[other], np.int32(0)
            for axis in range(len(left)):
                product = np.int32(product + np.int32(left[axis]) * np.int32(right[axis]))
            total += abs(product)
        most = max(most, total)
    return math.sqrt(most)


def _rounded(rows: Points) -> Words:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    integers = np.zeros((len(rows) + ROWS, -(-rows.shape[1] // 2) * 2), np.int16)
    integers[: len(rows), : rows.shape[1]] = np.rint(rows * (PAIR_LENGTH / (lengths + 1e-9)))
    return integers.view(np.int32)


def _products(left: Points, right: Points) -> Points:
    """Nearly `left @ right.T`, with right's rows made of length 1.

    BLAS would leave its threads spinning on the cores that the search needs.
    """
    frame = Frame(np.zeros(left.shape[1]), 1.0, 0.0, False)
    axes = Axes(frame, _rounded(right), 1 / PAIR_LENGTH)
    return _along(whole(np.ascontiguousarray(left)), axes, False)[:, :-1]


def _sample(points: Points, rows: Slots, frame: Frame) -> Points:
    """In units, with outliers held in."""
    sample = points[rows]
    with np.errstate(over="ignore"):
        sample -= frame.centre.astype(points.dtype)
        sample /= frame.unit
    return np.clip(sample, -4, 4, out=sample)


def _may_lie_flat(sample: Points) -> bool:
    """Points that mostly lie along few axes are seldom near right angles to each other."""
    squares = np.einsum("ij,ij->i", sample, sample)
    products = np.einsum("ij,ij->i", sample[1:], sample[:-1])
    return WIDTH * np.sum(products**2) > (1 - _MOST_LEFT_OUT) ** 2 * squares[1:] @ squares[:-1]


def find(cloud: Cloud, frame: Frame) -> Axes | None:
    """By a step of subspace iteration on a sample. None if they would leave out too much."""
    rows = np.random.default_rng(0).choice(cloud.rows, _SAMPLE + _HELD_OUT, replace=False)
    if not _LEAST_UNIT < frame.unit < _MOST_UNIT:
        return None
    if not _may_lie_flat(_sample(cloud.points, rows[: 2 * WIDTH], frame)):
        return None
    sample = _sample(cloud.points, rows[_HELD_OUT:], frame)
    weights = _products(sample, sample[: WIDTH - 1])
    basis = np.ascontiguousarray(_products(sample.T, weights.T).T)
    for _ in range(2):  # The second pass removes the rounding of the first.
        _orthonormalise(basis)
    words = _rounded(basis)
    axes = Axes(frame, words, 1 / _most_stretch(words.view(np.int16)))
    squares = _along(Cloud(cloud.points, rows[:_HELD_OUT]), axes, False).astype(np.float64) ** 2
    is_kept = squares[:, -1] < _MOST_LEFT_OUT * squares.sum(axis=1)
    return axes if 2 * is_kept.sum() > _HELD_OUT else None


@kernel
def _fill(cloud: Cloud, axes: Axes, panels: Panels, out: Points) -> None:
    count, tile, unit = out.shape[1] - 1, panels.tile, axes.frame.unit
    scales, rests = panels.rounded[0], panels.rounded[2]
    for start in range(0, len(cloud.rows), GROUP):
        rows = cloud.rows[start : start + GROUP]
        pack(Cloud(cloud.points, rows), axes.frame, axes.words, panels)
        for lane0 in range(0, len(rows), LANES):
            for first in range(0, count, ROWS):
                multiply_pairs(panels.words[lane0 // LANES], axes.words, first, tile)
                for lane in range(min(LANES, len(rows) - lane0)):
                    own, rest = out[start + lane0 + lane][first:], rests[lane0 + lane]
                    scale = scales[lane0 + lane] * axes.gain
                    for axis in range(min(ROWS, count - first)):
                        coordinate = scale * tile[axis, lane]
                        own[axis], rest = unit * coordinate, rest - coordinate**2
                    rests[lane0 + lane] = rest
        for query in range(len(rows)):
            rest = unit * math.sqrt(max(rests[query], 0.0))
            out[start + query, count] = rest if scales[query] else np.inf


@kernel
def _turn(points: Points) -> None:
    """The Walsh-Hadamard transform, which keeps lengths."""
    for row in range(len(points)):
        point, step = points[row], 1
        while step < WIDTH:
            for first in range(0, WIDTH, 2 * step):
                low, high = point[first:], point[first + step :]
                for axis in range(step):
                    low[axis], high[axis] = low[axis] + high[axis], low[axis] - high[axis]
            step *= 2
        for axis in range(WIDTH):
            point[axis] *= 1 / math.sqrt(WIDTH)


def _along(cloud: Cloud, axes: Axes, turned: bool) -> Points:
    (points, rows), dim = cloud, len(axes.frame.centre)
    out = np.empty((len(rows), WIDTH), points.dtype)

    def work(start: int, stop: int) -> None:
        _fill(Cloud(points, rows[start:stop]), axes, own_panels(dim), out[start:stop])
        if turned:
            _turn(out[start:stop])

    run_ranges(work, len(rows), out.size * dim * PAIR_SECONDS, LANES)
    return out


def project(cloud: Cloud, axes: Axes) -> Cloud:
    return whole(_along(cloud, axes, True))
