"""Estimates from a fixed number of samples. Each is unbiased, given an exact oracle."""

import math

import numpy as np
from numpy.random import Generator

from dynchamfer.core.inputs import Floats
from dynchamfer.dynamic import tree_sampler
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.survey import FLOORS, Survey, Total

# A bet of b is the best if the terms' deviation is 1 / b of their mean. The gaps vary less.
_BETS = np.array([1.0, 2, 4, 8]), np.array([4.0, 8, 16, 32])


def measure_all(direction: Direction) -> Floats:
    """The distances of the noncoincident points, by position."""
    return direction.oracle.measure(direction.select(np.arange(direction.noncoincident)))


def repeated_means(
    direction: Direction,
    floor: float,
    distances: Floats,
    samples: int,
    repeats: int,
    rng: Generator,
) -> Floats:
    """Means of `samples` independent draws each, in a time that does not grow with `samples`."""
    chances = tree_sampler.shares(direction, floor).repeat(direction.counts)
    terms = distances / chances / samples
    return np.array([terms @ rng.multinomial(samples, chances) for _ in range(repeats)])


def estimate(
    direction: Direction, method: str, samples: int, failure: float, rng: Generator
) -> Total:
    """The interval is for the sum of the oracle's answers."""
    floor, size, oracle = FLOORS[method], direction.noncoincident, direction.oracle
    if samples >= size:
        distances = measure_all(direction)
        value = total = float(distances.sum())
        if floor is not None and size:
            value = repeated_means(direction, floor, distances, samples, 1, rng).item()
        return Total(value, total, total, size)
    survey = Survey(direction, method, samples, oracle.measure)
    stake = math.sqrt(2 * math.log(2 / failure) / survey.first_draws)
    survey.take_pass(survey.first_draws, (stake, stake), oracle.alpha == 0, rng)
    return Total(survey.value, *survey.interval(_BETS, failure), survey.first_calls)
