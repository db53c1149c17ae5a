"""Sample counts for the theorem's form of the estimator. docs/algorithm.md derives them."""

import math

_MOST_SAMPLES = 2**62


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
