"""Estimators of one direction's sum. All are unbiased for any shift, given an exact oracle."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dynchamfer import allocation
from dynchamfer.direction import Direction
from dynchamfer.inputs import Floats, Slots
from dynchamfer.intervals import Total, independent_total, stratified_margins

Estimator = Callable[[Direction, int, float, Generator], Total]


def measure_all(direction: Direction) -> Floats:
    """The distances of the points that are apart, by position."""
    return direction.measure(direction.select(np.arange(direction.apart)))


def exhaustive(direction: Direction) -> Total:
    return Total(float(measure_all(direction).sum()), oracle_calls=direction.apart)


def importance_shares(direction: Direction) -> Floats:
    """L / W for a point of each level."""
    shares = np.empty(len(direction.levels))
    allocation.fill_shares(direction.levels, direction.counts, direction.power, 0.0, shares)
    return shares


def draw_by_weight(direction: Direction, count: int, rng: Generator) -> tuple[Slots, Floats]:
    """Independent draws with probability L(a) / W, in tree order, and those probabilities."""
    positions, levels = np.empty((2, count), np.int64)
    shares = importance_shares(direction)
    allocation.locate(direction.counts, shares, np.sort(rng.random(count)), 0, positions, levels)
    return direction.select(positions), shares[levels]


def uniform(direction: Direction, samples: int, confidence: float, rng: Generator) -> Total:
    """The mean of NN(a) * |A| over independent uniform draws."""
    if samples > direction.size:
        values = np.append(measure_all(direction), 0.0)
        chances = np.append(np.ones(direction.apart), direction.size - direction.apart)
        hits, calls = rng.multinomial(samples, chances / direction.size), direction.apart
    else:
        values = direction.measure(
            direction.select(np.sort(rng.integers(0, direction.size, samples)))
        )
        hits, calls = np.ones(samples, np.int64), samples
    return independent_total(values * direction.size, hits, confidence, calls)


def importance_repeats(
    direction: Direction, samples: int, repeats: int, confidence: float, rng: Generator
) -> list[Total]:
    """Independent runs of `importance`. With more draws than points, each is measured once."""
    if direction.apart == 0:
        return [Total(0.0)] * repeats
    if samples > direction.apart:
        chances = importance_shares(direction).repeat(direction.counts)
        values = measure_all(direction) / chances
        return [
            independent_total(
                values, rng.multinomial(samples, chances), confidence, 0 if run else direction.apart
            )
            for run in range(repeats)
        ]
    totals = []
    for _ in range(repeats):
        slots, chances = draw_by_weight(direction, samples, rng)
        values = direction.measure(slots) / chances
        totals.append(independent_total(values, np.ones(samples, np.int64), confidence, samples))
    return totals


def importance(direction: Direction, samples: int, confidence: float, rng: Generator) -> Total:
    """The paper's estimator: the mean of NN(a) * W / L(a), with a drawn by L(a) / W."""
    return importance_repeats(direction, samples, 1, confidence, rng)[0]


def stratified(direction: Direction, samples: int, confidence: float, rng: Generator) -> Total:
    """Measure the highest levels in full, and draw once from each stratum of the rest.

    A point's share of the draws is half uniform and half by L. The strata are equal cuts of the
    line of positions, so they follow the level first and the place in the tree second.
    """
    if samples >= direction.apart:
        return exhaustive(direction)
    levels, counts, power = direction.levels, direction.counts, direction.power
    shares = np.empty(len(levels))
    first, certain = allocation.take_certain_levels(levels, counts, power, samples, shares)
    far = direction.far_points(first)[: (samples - certain) // 8]
    draws = samples - certain - len(far)

    positions, indexes = np.arange(certain + draws), np.empty(draws, np.int64)
    allocation.locate_strata(counts, shares, first, rng.random(draws), positions, indexes)
    slots = direction.select(positions)
    if len(far):
        distances = direction.measure(np.concatenate((far, slots)))
        distances[samples - draws :][np.isin(slots[certain:], far)] = 0  # Counted already.
    else:
        distances = direction.measure(slots)
    terms = distances[samples - draws :]
    missed = allocation.weigh(terms, levels[first:], shares[first:], indexes, power)
    value = float(distances.sum())
    return Total(value, *stratified_margins(terms, value, missed, confidence), samples)


ESTIMATORS: dict[str, Estimator] = {
    "stratified": stratified,
    "importance": importance,
    "uniform": uniform,
}
