"""A lower bound on a sum of terms that are not negative, by betting against each smaller sum.

docs/intervals.md has the proof. See Waudby-Smith and Ramdas, "Estimating means of bounded random
variables by betting". The constants here change a bound's tightness, and never its validity.
"""

import math

import numpy as np

from dynchamfer.compiled.jit import inline, kernel, summing_kernel
from dynchamfer.core.inputs import Floats

# Rows of a table of draws.
TERM, CONTROL, STAKE, FORECAST = 0, 1, 2, 3

_KEPT = 2.0**-7  # No bet risks all.
_MOST_FACTOR, _FACTORS_A_LOG = 2.0**14, 64  # So that a product stays in range.
_MOST_CONTROL_RISK, _MOST_FORECAST_RISK = 0.5, 0.6
_FEWEST_TO_FORECAST_FROM = 24


@summing_kernel
def _log_wealth(draws: Floats, bet: float, mean: float, weight: float, risk: float) -> float:
    """After betting that the terms' mean is above `mean`. It falls as `mean` rises."""
    most_stake, inverse, total = (1 - _KEPT) / (1 + risk), 1 / mean, 0.0
    for start in range(0, draws.shape[1], _FACTORS_A_LOG):
        part = slice(start, start + _FACTORS_A_LOG)
        terms, controls = draws[TERM, part], draws[CONTROL, part]
        stakes, forecasts = draws[STAKE, part], draws[FORECAST, part]
        product = 1.0
        for draw in range(len(terms)):
            stake = min(bet * stakes[draw], most_stake)
            most_paid = max(stake, _MOST_FORECAST_RISK * (1 - stake * risk))
            paid = min(stake * forecasts[draw], most_paid)
            won = stake * (terms[draw] * inverse - weight * (controls[draw] - 1))
            product *= min(1 - paid + won, _MOST_FACTOR)
            total += paid - stake
        total += math.log(product)
    return total


@inline
def _evidence(draws: Floats, bets: Floats, mean: float, weight: float, risk: float) -> float:
    """The log of the bets' mean wealth."""
    top, total = -np.inf, 0.0
    for bet in bets:
        wealth = _log_wealth(draws, bet, mean, weight, risk)
        total = total * math.exp(min(top - wealth, 0.0)) + math.exp(min(wealth - top, 0.0))
        top = max(top, wealth)
    return top + math.log(total / len(bets))


@inline
def control_weight(ceiling: float) -> float:
    """A control that can be far above its mean would allow only small bets, so it counts less."""
    return _MOST_CONTROL_RISK / max(ceiling - 1, _MOST_CONTROL_RISK)


@kernel
def lower_bound(draws: Floats, bets: Floats, ceiling: float, failure: float) -> float:
    """A mean that the true one is below with probability at most `failure`.

    Over each whole pass of independent draws, the terms' expectations must average to the true
    mean and the controls' to 1. No control exceeds `ceiling`. A pass's stakes are equal, and
    stakes and forecasts depend on earlier draws only.
    """
    weight, risk = control_weight(ceiling), min(max(ceiling - 1, 0.0), _MOST_CONTROL_RISK)
    size, wanted = draws.shape[1], -math.log(failure)
    terms = controls = 0.0
    for draw in range(size):
        terms += draws[TERM, draw] / size
        controls += draws[CONTROL, draw] / size
    high = terms / max(1 + weight * (controls - 1), 0.5)
    if not 1e-290 < high < np.inf:
        return 0.0
    # Only a mean that was itself refuted is returned, so the search's precision is no matter.
    low, step, at_high = high, 0.5 / math.sqrt(size), 0.0
    at_low = _evidence(draws, bets, low, weight, risk) - wanted
    while not at_low >= 0:
        if step > 16:
            return 0.0
        high, at_high, low, step = low, at_low, low * math.exp(-step), 2 * step
        at_low = _evidence(draws, bets, low, weight, risk) - wanted
    for _ in range(24):
        if low == high or at_low < 0.02:
            break
        # The root of the evidence is close to linear in the mean.
        ends = math.sqrt(at_low + wanted), math.sqrt(max(at_high + wanted, 0.0))
        share = (ends[0] - math.sqrt(wanted + 0.01)) / (ends[0] - ends[1])
        middle = low + (high - low) * min(share, 0.95)
        at_middle = _evidence(draws, bets, middle, weight, risk) - wanted
        if at_middle >= 0:
            low, at_low = middle, at_middle
        else:
            high, at_high = middle, at_middle
    return low


@kernel
def forecast(draws: Floats, ceiling: float) -> None:
    """Forecast each stratum's term, over the mean, from its two neighbours.

    Strata are revealed from a coarse spacing to a fine one, so both come before it. Without this
    the differences between strata would count as noise.
    """
    terms, controls, size = draws[TERM], draws[CONTROL], draws.shape[1]
    weight, gap = control_weight(ceiling), 1
    while size >= 2 * gap * _FEWEST_TO_FORECAST_FROM:
        gap *= 2
    while gap > 1:
        mean = squares = products = last = 0.0
        for seen in range(0, size, gap):
            mean += terms[seen] / ((size + gap - 1) // gap)
        if 1e-290 < mean < np.inf:
            for seen in range(0, size, gap):
                excess = terms[seen] / mean - 1 - weight * (controls[seen] - 1)
                squares, products, last = squares + excess**2, products + excess * last, excess
            # The best linear forecast, if neighbours share a signal and differ by noise.
            trust = 2 * products / (squares + products) if products > 0 else 0.0
            for draw in range(gap // 2, size - gap // 2, gap):
                left, right = draw - gap // 2, draw + gap // 2
                excess = (terms[left] + terms[right]) / (2 * mean) - 1
                excess -= weight * ((controls[left] + controls[right]) / 2 - 1)
                draws[FORECAST, draw] = max(1 + trust * excess, 0.0)
        gap //= 2


@kernel
def best_stake(draws: Floats, ceiling: float, margin: float) -> float:
    """Kelly's stake against a mean that is too low by `margin`, to judge by these draws."""
    weight, size, mean, variance = control_weight(ceiling), draws.shape[1], 0.0, 0.0
    for term in draws[TERM]:
        mean += term / size
    if not 1e-290 < mean < np.inf:
        return 1.0
    for draw in range(size):
        expected = draws[FORECAST, draw] + weight * (draws[CONTROL, draw] - 1)
        variance += (draws[TERM, draw] / mean - expected) ** 2 / size
    return min(margin / mean / max(variance, 1e-12), 1.0)
