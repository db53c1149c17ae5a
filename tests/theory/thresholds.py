"""Thresholds that follow from a test's false-alarm probability."""

import math

from scipy.stats import binom

# Each theory test fails on correct code with at most this probability over its seeds.
FALSE_ALARM = 1e-6


def most_hits(trials, probability, checks=1):
    """A binomial count exceeds this with probability at most FALSE_ALARM / checks."""
    return binom.isf(FALSE_ALARM / checks, trials, probability)


def mean_margin(values, width):
    """The two-sided empirical Bernstein bound, for values in a range of `width`."""
    log, count = math.log(4 / FALSE_ALARM), len(values)
    return math.sqrt(2 * values.var(ddof=1) * log / count) + 7 * width * log / (3 * (count - 1))
