"""An estimated sum with its margins, and how the margins come from a sample."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Ids

# Set on prototype runs with rare large distances; docs/algorithm.md gives the coverage measured.
_SKEW_SCALE, _SKEW_WIDENING = 0.75, 1.45


class Total(NamedTuple):
    """A sum that should lie within [value - below, value + above]."""

    value: float
    below: float = 0.0
    above: float = 0.0
    oracle_calls: int = 0


def _t_quantile(freedom: float, confidence: float) -> float:
    return float(stdtrit(freedom, (1 + confidence) / 2))


def independent_total(values: Floats, hits: Ids, confidence: float, oracle_calls: int) -> Total:
    """The mean of independent draws, each value drawn `hits` times, with Student's interval."""
    draws = float(hits.sum())
    mean = float(values @ hits) / draws
    if draws < 2:
        return Total(mean, mean, math.inf, oracle_calls)
    unit = mean or 1.0  # Keeps the squares in range.
    error = unit * math.sqrt(np.square((values - mean) / unit) @ hits / (draws * (draws - 1)))
    margin = _t_quantile(draws - 1, confidence) * error
    return Total(mean, margin, margin, oracle_calls)


@kernel
def _moments(terms: Floats) -> tuple[float, float, float, float]:
    """A unit, and in it the sums of powers 2 and 4 of the steps, and 3 of the local peaks."""
    unit, squares, fourths, cubes = 1e-300, 0.0, 0.0, 0.0
    for term in terms:
        unit = max(unit, term)
    for position in range(1, len(terms)):
        step = (terms[position] - terms[position - 1]) / unit
        squares += step**2
        fourths += step**4
        if position + 1 < len(terms):
            cubes += ((step + (terms[position] - terms[position + 1]) / unit) / 2) ** 3
    return unit, squares, fourths, cubes


def stratified_margins(
    terms: Floats, value: float, missed: float, confidence: float
) -> tuple[float, float]:
    """The margins below and above `value`, which includes one term from each stratum, in order.

    One draw a stratum has no unbiased variance estimate, so neighbouring strata stand in for
    repeats. The upper margin also allows for skew, and for `missed`, a large distance not drawn.
    """
    draws = len(terms)
    if draws < 2:
        return value, math.inf
    unit, squares, fourths, cubes = _moments(terms)
    if fourths == 0:
        return 0.0, missed
    error = math.sqrt(draws * squares / (2 * (draws - 1)))
    quantile = _t_quantile(max(2.0, squares**2 / fourths), confidence)
    skew = min(max(cubes / (_SKEW_SCALE * error**3), 0.0), 1.0)
    above = math.hypot((quantile + _SKEW_WIDENING * skew) * error * unit, missed)
    return quantile * error * unit, above
