"""The dynamic paper's algorithm in dense NumPy, to read beside the paper and to test against.

It keeps nothing between calls, and takes time and memory |A| |B| d: a few thousand points at most.
`a` and `b` have shapes (|A|, d) and (|B|, d). Distances are l1, for which the bounds are proved.
`shift` has shape (d,), and `rng` makes every random choice.

>>> a, b, shift = np.array([[0.0], [1.0], [6.0]]), np.array([[0.0]]), np.array([0.5])
>>> cell_sides(a, b, shift).tolist()
[0.0, 2.0, 8.0]
>>> gamma(a, b, shift)
{Cell(side=2.0, place=(0,)): 1, Cell(side=8.0, place=(0,)): 1}
>>> round(estimate(a, b, shift, 2_000, np.random.default_rng(0)))
7
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Cell(NamedTuple):
    """A node of the quadtree: the cube of points x with floor((x + shift) / side) == place.

    >>> Cell(side=2.0, place=(0, 3)).place
    (0, 3)
    """

    side: float
    place: tuple[int, ...]


def random_shift(a: Array, b: Array, rng: Generator) -> Array:
    """Uniform over a cube whose side U, a power of two, exceeds every coordinate's size.

    The cube starts at U, so that every shifted coordinate is positive and one root holds them all.

    >>> shift = random_shift(np.array([[3.0]]), np.array([[0.0]]), np.random.default_rng(0))
    >>> 4 <= shift.item() < 8
    True
    """
    largest = max(np.abs(a).max(), np.abs(b).max())
    return 2.0 ** np.frexp(largest)[1] * (1 + rng.random(a.shape[1]))


def cells(points: Array, shift: Array, side: float) -> Array:
    """Each point's cell in the grid of that side, as a row of whole numbers.

    >>> cells(np.array([[0.0], [6.0]]), np.array([0.5]), 2.0).tolist()
    [[0.0], [3.0]]
    """
    return np.floor((points + shift) / side)


def cell_sides(a: Array, b: Array, shift: Array) -> Array:
    """L(a): the side of the smallest cell that holds a and a point of B. There a is *matched*.

    It is 0 for a point that coincides with one of B.

    >>> cell_sides(np.array([[0.0], [6.0]]), np.array([[0.0]]), np.array([0.5])).tolist()
    [0.0, 8.0]
    """
    shifted = np.vstack([a, b]) + shift
    if not (np.isfinite(shifted) & (shifted >= 0)).all():
        raise ValueError("shifted coordinates must be finite and not negative")
    gaps = np.abs(a[:, None] - b).max(axis=2).min(axis=1)
    sides = np.where(gaps > 0, np.inf, 0.0)
    side = 2.0 ** np.floor(np.log2(gaps[gaps > 0].min(initial=1)))  # No smaller cell matches any.
    while np.isinf(sides).any():
        shared = (cells(a, shift, side)[:, None] == cells(b, shift, side)).all(axis=2).any(axis=1)
        sides[shared] = np.minimum(sides[shared], side)
        side *= 2
    return sides


def gamma(a: Array, b: Array, shift: Array) -> dict[Cell, int]:
    """gamma(v): how many points of A are matched at each cell v that has any.

    >>> gamma(np.array([[5.0], [6.0]]), np.array([[0.0]]), np.array([0.5]))
    {Cell(side=8.0, place=(0,)): 2}
    """
    matched = zip(a, cell_sides(a, b, shift).tolist(), strict=True)
    return dict(Counter(_cell(point, shift, side) for point, side in matched if side))


def tree_sampler(gammas: dict[Cell, int], rng: Generator) -> Cell:
    """A cell v, with probability L(v) gamma(v) / W, where W is the sum of those weights.

    >>> tree_sampler({Cell(1.0, (0,)): 1, Cell(1024.0, (0,)): 9}, np.random.default_rng(0))
    Cell(side=1024.0, place=(0,))
    """
    weights = np.array([cell.side * count for cell, count in gammas.items()])
    return list(gammas)[rng.choice(len(gammas), p=weights / weights.sum())]


def node_sampler(a: Array, b: Array, shift: Array, cell: Cell, rng: Generator) -> int:
    """The row of one of the points matched at a cell, each with probability 1 / gamma(v).

    Those points fill the cell's children that hold no point of B. The walk goes down from there,
    and takes each child in proportion to its points of A.

    >>> a, b, shift = np.array([[1.0], [6.0]]), np.array([[0.0]]), np.array([0.5])
    >>> node_sampler(a, b, shift, Cell(8.0, (0,)), np.random.default_rng(0))
    1
    """
    side = cell.side / 2
    inside = (cells(a, shift, cell.side) == cell.place).all(axis=1)
    beside_b = (cells(a, shift, side)[:, None] == cells(b, shift, side)).all(axis=2).any(axis=1)
    rows = np.flatnonzero(inside & ~beside_b)
    while np.ptp(a[rows] + shift, axis=0).any():  # Until only copies of one point are left.
        _, child, counts = np.unique(
            cells(a[rows], shift, side), return_inverse=True, return_counts=True, axis=0
        )
        rows, side = rows[child == rng.choice(len(counts), p=counts / len(rows))], side / 2
    return int(rng.choice(rows))


def estimate(a: Array, b: Array, shift: Array, samples: int, rng: Generator) -> float:
    """The mean of NN(a) W / L(a) over draws with probability L(a) / W. It is unbiased.

    >>> a, b, shift = np.array([[6.0]]), np.array([[0.0]]), np.array([0.5])
    >>> estimate(a, b, shift, 10, np.random.default_rng(0))
    6.0
    """
    gammas, total = gamma(a, b, shift), 0.0
    weight = sum(cell.side * count for cell, count in gammas.items())
    for _ in range(samples if gammas else 0):
        cell = tree_sampler(gammas, rng)
        point = a[node_sampler(a, b, shift, cell, rng)]
        nearest = np.abs(point - b).sum(axis=1).min()  # The oracle.
        total += nearest * weight / cell.side
    return float(total / samples)


def median_estimate(
    a: Array, b: Array, shift: Array, samples: int, repeats: int, epsilon: float, rng: Generator
) -> float:
    """The theorem's form: the median of repeated estimates, over 1 + epsilon / 2.

    >>> a, b, shift = np.array([[6.0]]), np.array([[0.0]]), np.array([0.5])
    >>> median_estimate(a, b, shift, 10, 3, 0.4, np.random.default_rng(0))
    5.0
    """
    means = [estimate(a, b, shift, samples, rng) for _ in range(repeats)]
    return float(np.median(means)) / (1 + epsilon / 2)


def _cell(point: Array, shift: Array, side: float) -> Cell:
    return Cell(side, tuple(map(int, cells(point, shift, side))))
