"""Draws in passes until the interval is narrow enough. By Ville's inequality any stop is safe."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.dynamic import intervals
from dynchamfer.dynamic.direction import Direction
from dynchamfer.dynamic.survey import Survey, Total

_FIRST_SAMPLES = 128
_FIRST_VARIANCE = 1 / 16  # Of a term, over the squared mean, until a pass has shown it.
_BETS = (np.array([1 / 4, 1, 1, 1]),) * 2  # The small one allows for a variance not yet seen.
_LEAST_GROWTH, _MOST_GROWTH = 1.05, 3.0
# To stop sooner the value may move by this share of the target, which is about its own noise.
_MOST_MOVE = 1 / 3


class Run:
    """One direction's passes. It measures no point twice.

    Args:
        direction: Whose sum is wanted.
        method: A key of `survey.FLOORS`.
        alpha: How far the oracle's answers may be above the nearest. At 0 the search is exact.
    """

    def __init__(self, direction: Direction, method: str, alpha: float) -> None:
        self._direction, self._method, self.alpha = direction, method, alpha
        oracle, capacity = direction.oracle, len(direction.store.points)
        self._ask = oracle.measure if alpha else oracle.measure_exactly
        # Zeros cost nothing until they are written.
        self._is_known, self._distances = np.zeros(capacity, bool), np.zeros(capacity)
        self._survey: Survey | None = None
        self._calls, self.is_complete = 0, False

    def extend(self, growth: float, target: float, failure: float, rng: Generator) -> None:
        """Multiply the draws by `growth`, and update `total`. `target` is a relative error."""
        direction, survey = self._direction, self._survey
        count = math.ceil(survey.draws * (growth - 1)) if survey else _FIRST_SAMPLES
        if count + (survey.draws if survey else 0) >= direction.noncoincident:
            total = float(self._measure(direction.select(np.arange(direction.noncoincident))).sum())
            self.total, self.is_complete = Total(total, total, total, self._calls), True
            return
        if survey:
            stakes = self._stakes(survey, target)
        else:
            self._survey = survey = Survey(direction, self._method, count, self._measure)
            count, stakes = survey.first_draws, (target / _FIRST_VARIANCE,) * 2
            self._calls += survey.anchor_calls
        survey.take_pass(count, stakes, self.alpha == 0, rng)
        self.total = Total(survey.value, *survey.interval(_BETS, failure), self._calls)

    def _stakes(self, survey: Survey, target: float) -> tuple[float, float]:
        """Kelly's stakes against a sum that is off by the target."""
        first, second = (
            intervals.best_stake(table, survey.ceiling, target * survey.value)
            for table in survey.tables
        )
        return first, second

    def _measure(self, slots: Slots) -> Floats:
        new = np.unique(slots[~self._is_known[slots]])
        self._distances[new], self._is_known[new] = self._ask(new), True
        self._calls += len(new)
        return self._distances[slots]


def until_within(
    runs: Sequence[Run],
    combine: Callable[[], Total],
    errors: tuple[float, float],
    failure: float,
    rng: Generator,
) -> Total:
    """Stop once the value is at most `errors` below and above every sum in the interval."""
    below, above = errors
    growth = _MOST_GROWTH
    while True:
        for run in runs:
            if not run.is_complete:
                run.extend(growth, below, failure / len(runs), rng)
        value, low, high, _ = total = combine()
        if all(run.is_complete for run in runs):
            return total
        least, most = (1 - below) * high, (1 + above) * low
        moved = min(max(value, least), most)
        if least <= most and abs(moved - value) <= _MOST_MOVE * below * value:
            return total._replace(value=moved)
        growth = _MOST_GROWTH
        if low > 0:
            # Margins shrink no faster than the draws grow, and falling short only costs a pass.
            excess = (high / low - 1 - above + below) / (2 * below)
            growth = min(max(excess, _LEAST_GROWTH), _MOST_GROWTH)
