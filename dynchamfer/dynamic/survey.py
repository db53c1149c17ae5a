"""Draws one direction's points in passes, and turns their distances into a sum and its interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dynchamfer.compiled.jit import kernel
from dynchamfer.core.inputs import Floats, Ids, Slots
from dynchamfer.dynamic import allocation, intervals, tree_sampler
from dynchamfer.dynamic.bounds import sums
from dynchamfer.dynamic.bounds.by_anchors import AnchorBounds
from dynchamfer.dynamic.bounds.by_cells import CellBounds
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.intervals import CONTROL, FORECAST, STAKE, TERM

# For each method, the least weight of a point over the mean L. None leaves it to the bounds.
FLOORS = {"stratified": None, "importance": 0.0, "uniform": 2.0**40}
# Draws that only set the control's coefficient, since the value's own would bias it.
_PILOT = 5
# Up to here strata are small enough to explain all that the control would, and it only adds noise.
_MOST_STRATIFIED_DIMS = 4
DISTANCES, GAPS = 0, 1  # Tables of draws: for NN(a), and for U(a) - NN(a).
_NO_DRAWS = np.empty((2, 4, 0))


class Total(NamedTuple):
    value: float
    low: float
    high: float
    oracle_calls: int


def tighter_bounds(direction: Direction, samples: int, with_far: bool) -> AnchorBounds | CellBounds:
    """The choice comes before any draw, so it costs no confidence."""
    anchors = AnchorBounds(direction, samples, with_far)
    if direction.tree.is_projected:
        return anchors
    cells = CellBounds(direction, samples)
    return anchors if anchors.slack < cells.slack else cells


@kernel
def _weigh(
    distances: Floats, known: Floats, shares: Floats, indexes: Ids, controls: float, tables: Floats
) -> tuple[float, float]:
    """Divide each draw by its probability. Returns the means of the terms and of the controls.

    Draws before those of the tables are the pilot. Their distance becomes term over control.
    """
    count, term_mean, control_mean = tables.shape[2], 0.0, 0.0
    for draw in range(len(indexes)):
        bound, share = known[sums.BOUND, draw], shares[indexes[draw]]
        distance, column = min(distances[draw], bound), draw + count - len(indexes)
        control = known[sums.CONTROL, draw] / controls / share if controls else 1.0
        if column < 0:
            distances[draw] = distance / share / control if control else 0.0
            continue
        tables[DISTANCES, TERM, column] = distance / share
        tables[GAPS, TERM, column] = (bound - distance) / share
        for table in range(2):
            tables[table, CONTROL, column], tables[table, FORECAST, column] = control, 1.0
        term_mean += distance / share / count
        control_mean += control / count
    return term_mean, control_mean


class Survey:
    """The first pass also measures the take-all levels and the far points, which draws leave out.

    Args:
        direction: It must have a point that does not coincide with one of the other set.
        method: A key of `FLOORS`.
        samples: The oracle calls of the first pass. Only "stratified" counts the anchors' in.
        measure: Gives the distances of points.
    """

    def __init__(
        self, direction: Direction, method: str, samples: int, measure: Callable[[Slots], Floats]
    ) -> None:
        self._direction, self._measure, floor = direction, measure, FLOORS[method]
        self._stratified = floor is None
        self._bounds = bounds = tighter_bounds(direction, samples, self._stratified)
        levels, counts, power = direction.levels, direction.counts, direction.metric.power
        shares, self._first, self._taken, self._pilot = np.empty(len(levels)), 0, 0, 0
        if floor is None:
            self._pilot = _PILOT if bounds.calls and direction.dim > _MOST_STRATIFIED_DIMS else 0
            samples -= bounds.calls + len(bounds.far) + self._pilot
            self._first, self._taken = allocation.take_all_levels(
                levels, counts, power, bounds.floor, samples, shares
            )
        else:
            levels = levels if floor else direction.rooted_levels()
            tree_sampler.fill_shares(levels, counts, power, floor, shares)
        self._counts, self._shares = counts[self._first :], shares[self._first :]
        self.first_draws, self.anchor_calls = samples - self._taken, bounds.calls
        self.tables, self.draws = _NO_DRAWS, 0
        self._outright = self._mean = self._coefficient = 0.0

    @property
    def value(self) -> float:
        return self._outright + max(self._mean, 0.0)

    def take_pass(
        self, count: int, stakes: tuple[float, float], exact: bool, rng: Generator
    ) -> None:
        """Draw `count` points. `stakes` are for the two tables, and `exact` is about `measure`."""
        if self.draws:
            slots, indexes = self._draw(0, 0, count, rng)
            distances = self._measure(slots)
        else:
            slots, indexes, distances = self._draw_first(count, rng)
        known, tables = np.empty((2, len(slots))), np.empty((2, 4, count))
        self._bounds.fill(slots, indexes, known)
        term, control = _weigh(distances, known, self._shares, indexes, self._sums.controls, tables)
        if len(slots) > count:
            self._coefficient = sorted(distances[:_PILOT].tolist())[_PILOT // 2]
        tables[DISTANCES, STAKE], tables[GAPS, STAKE] = stakes
        # An inexact answer may depend on other draws, and only plain bets are safe from that.
        if exact and self._stratified:
            intervals.forecast(tables[DISTANCES], self.ceiling)
            intervals.forecast(tables[GAPS], self.ceiling)
        mean = term - self._coefficient * (control - 1)
        self._mean += (mean - self._mean) * count / (count + self.draws)
        if self._pilot:
            self._coefficient = self._mean
        self.tables = np.concatenate((self.tables, tables), axis=2) if self.draws else tables
        self.draws += count

    def interval(self, bets: tuple[Floats, Floats], failure: float) -> tuple[float, float]:
        """For the sum of the measured distances. Each end fails with half of `failure`."""
        low = intervals.lower_bound(self.tables[DISTANCES], bets[0], self.ceiling, failure / 2)
        gap = intervals.lower_bound(self.tables[GAPS], bets[1], self.ceiling, failure / 2)
        return self._outright + low, self._outright + self._sums.bounds - gap

    def _draw(self, taken: int, pilot: int, count: int, rng: Generator) -> tuple[Slots, Ids]:
        """The first `taken` points, the pilot and the draws; and the levels of the last two."""
        positions, indexes = np.arange(taken + pilot + count), np.empty(pilot + count, np.int64)
        fractions, line = rng.random(pilot + count), (self._counts, self._shares)
        if pilot:
            allocation.locate_strata(*line, fractions[count:], taken, positions[taken:], indexes)
        locate = allocation.locate_strata if self._stratified else tree_sampler.locate
        fractions = fractions[:count] if self._stratified else np.sort(fractions)
        locate(*line, fractions, self._taken, positions[taken + pilot :], indexes[pilot:])
        return self._direction.select(positions), indexes

    def _draw_first(self, count: int, rng: Generator) -> tuple[Slots, Ids, Floats]:
        bounds, taken = self._bounds, self._taken
        slots, indexes = self._draw(taken, self._pilot, count, rng)
        self._sums = bounds.sums(self._first, slots[:taken], self._shares)
        self.ceiling = self._sums.ceiling / self._sums.controls if self._sums.controls else 1.0
        if len(bounds.far):
            outright = np.concatenate((bounds.far, slots[:taken][~bounds.is_far(slots[:taken])]))
            slots, taken = np.concatenate((outright, slots[taken:])), len(outright)
        distances = self._measure(slots)
        self.first_calls = bounds.calls + len(slots)
        if taken:
            self._outright = float(distances[:taken].sum())
        return slots[taken:], indexes, distances[taken:]
