"""Estimators of one direction's sum. All are unbiased for any shift, given an exact oracle."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.dynamic import allocation, tree_sampler
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.intervals import Total, independent_total, stratified_margins

Estimator = Callable[[Direction, int, float, Generator], Total]


def measure_all(direction: Direction) -> Floats:
    """The distances of the noncoincident points, by position."""
    return direction.measure(direction.select(np.arange(direction.noncoincident)))


def exhaustive(direction: Direction) -> Total:
    return Total(float(measure_all(direction).sum()), oracle_calls=direction.noncoincident)


def draw_by_weight(direction: Direction, count: int, rng: Generator) -> tuple[Slots, Floats]:
    """The Tree-Sampler and then the Node-Sampler: points in tree order, and their L(a) / W."""
    positions, chances = tree_sampler.draw(direction, count, rng)
    return direction.select(positions), chances


def uniform(direction: Direction, samples: int, confidence: float, rng: Generator) -> Total:
    """The mean of NN(a) * |A| over independent uniform draws."""
    if samples > direction.size:
        values = np.append(measure_all(direction), 0.0)
        chances = np.append(
            np.ones(direction.noncoincident), direction.size - direction.noncoincident
        )
        hits, calls = rng.multinomial(samples, chances / direction.size), direction.noncoincident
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
    if direction.noncoincident == 0:
        return [Total(0.0)] * repeats
    if samples > direction.noncoincident:
        chances = tree_sampler.importance_shares(direction).repeat(direction.counts)
        values = measure_all(direction) / chances
        return [
            independent_total(
                values,
                rng.multinomial(samples, chances),
                confidence,
                0 if run else direction.noncoincident,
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
    if samples >= direction.noncoincident:
        return exhaustive(direction)
    levels, counts, power = direction.levels, direction.counts, direction.power
    shares = np.empty(len(levels))
    first, taken = allocation.take_all_levels(levels, counts, power, samples, shares)
    far = direction.far_points(first)[: (samples - taken) // 8]
    draws = samples - taken - len(far)

    positions, indexes = np.arange(taken + draws), np.empty(draws, np.int64)
    allocation.locate_strata(counts, shares, first, rng.random(draws), positions, indexes)
    slots = direction.select(positions)
    if len(far):
        distances = direction.measure(np.concatenate((far, slots)))
        distances[samples - draws :][np.isin(slots[taken:], far)] = 0  # Counted already.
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
