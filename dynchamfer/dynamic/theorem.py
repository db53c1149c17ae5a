"""The paper's own form of the estimator. docs/algorithm.md derives its counts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dynchamfer.dynamic import estimators
from dynchamfer.dynamic.direction import Direction

_MOST_SAMPLES = 2**62
_EMBEDDING_DISTORTION = 3.0  # Distances are kept within 1 +- 1/2.


class Medians(NamedTuple):
    """The median of `repeats` means of `samples` draws each, over 1 + epsilon / 2."""

    value: float
    samples: int
    repeats: int


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha < math.inf:
        raise ValueError(f"alpha must be finite and not negative, not {alpha!r}")


def stretch_bound(size_a: int, size_b: int, failure: float) -> float:
    """No NN(a) / L(a) exceeds this in l1, except with probability `failure` over the shift."""
    return math.log(size_a * size_b / failure)


def variance_bound(stretch: float, levels: int, failure: float) -> float:
    """One draw's relative variance is at most stretch * W / CH, and E[W] <= 2 * levels * CH.

    By Markov's inequality the bound fails with probability at most `failure` over the shift.
    """
    return stretch * 2 * levels / failure


def sample_count(variance: float, epsilon: float, alpha: float) -> int:
    """By Chebyshev's inequality, a mean of so many is within epsilon / 2 with probability 3/4."""
    samples = 16 * variance * (1 + alpha) ** 2 / epsilon / epsilon
    if samples > _MOST_SAMPLES:
        raise ValueError(f"epsilon={epsilon:g} would take over 2**62 draws")
    return math.ceil(samples)


def repeat_count(failure: float) -> int:
    """By Hoeffding's inequality, a median of k such means fails with probability exp(-k / 8)."""
    return math.ceil(8 * math.log(1 / failure)) | 1


def medians(
    directions: Sequence[Direction],
    weights: Sequence[float],
    errors: tuple[float, float],
    confidence: float,
    rng: Generator,
) -> Medians:
    """`errors` are epsilon and alpha. There are more draws than points, so all are measured."""
    tree, metric, value = directions[0].tree, directions[0].metric, 0.0
    # Each direction can fail in three ways: by its stretch, its weight W, or its draws.
    failure = (1 - confidence) / (3 * len(directions))
    size_a, size_b = tree.store.sizes()
    variance = variance_bound(stretch_bound(size_a, size_b, failure), tree.level_span(), failure)
    # How far the tree's l1 distances can be from proportional to the metric's.
    raw = 1.0 if metric.l1 else math.sqrt(tree.store.dim)
    samples = sample_count(
        variance * (_EMBEDDING_DISTORTION if tree.is_projected else raw), *errors
    )
    repeats = repeat_count(failure)
    for direction, weight in zip(directions, weights, strict=True):
        if direction.noncoincident:
            distances = estimators.measure_all(direction)
            means = estimators.repeated_means(direction, 0.0, distances, samples, repeats, rng)
            value += weight * float(np.median(means))
    return Medians(value / (1 + errors[0] / 2), samples, repeats)
