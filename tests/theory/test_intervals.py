"""Each step of the intervals' proof, and then the whole on inputs built to break it."""

import itertools
import math

import numpy as np
import pytest

import dynchamfer as dc
from datasets.adversarial import CASES
from dynchamfer.compiled.jit import interpreted
from dynchamfer.dynamic import intervals
from dynchamfer.dynamic.bounds import by_anchors, by_cells
from dynchamfer.dynamic.intervals import CONTROL, FORECAST, STAKE, TERM
from experiments.theory import Scene
from tests.dynchamfer.dynamic.bounds import assert_bounds_hold
from tests.fixtures import METRICS, filled
from tests.theory.thresholds import most_hits

METHODS = ("stratified", "importance", "uniform")


def case(name):
    return CASES[name](np.random.default_rng(0))


@pytest.mark.parametrize("name", CASES)
def test_u_bounds_every_distance(name):
    for metric in METRICS:
        tracker = Scene(*case(name)).tracker(0, metric=metric, symmetric=True)
        for direction in tracker._directions():
            assert_bounds_hold(direction)


@pytest.mark.parametrize(("module", "name"), [(by_anchors, "rare matches"), (by_cells, "comb")])
def test_a_bound_u_that_is_too_small_is_caught(monkeypatch, module, name):
    monkeypatch.setattr(module, "ROUNDING", 0.5)
    with pytest.raises(AssertionError):
        test_u_bounds_every_distance(name)


@pytest.mark.parametrize("seed", range(20))
def test_a_bet_against_the_true_mean_gains_nothing(seed):
    """The expectation is exact: all outcomes of five unlike strata, with erratic forecasts."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.full(3, 0.5), 5)
    terms, controls = rng.random((2, 5, 3)) ** 3
    controls /= (chances * controls).sum() / 5
    weight = interpreted(intervals.control_weight)(controls.max())
    mean, strata, expected = (chances * terms).sum() / 5, np.arange(5), 0.0
    draws = np.full((4, 5), rng.choice([0.05, 0.5, 5.0]))
    for outcome in itertools.product(range(3), repeat=5):
        draws[TERM], draws[CONTROL] = terms[strata, outcome], controls[strata, outcome]
        draws[FORECAST] = np.append(1, 9 * draws[TERM, :-1])
        wealth = intervals._log_wealth(draws, 1.0, mean, weight, weight * (controls.max() - 1))
        expected += chances[strata, outcome].prod() * math.exp(wealth)
    assert 0 < expected <= 1 + 1e-12


@pytest.mark.parametrize("size", [48, 101, 200])
def test_no_forecast_depends_on_its_own_draw_or_a_later_one(rng, size):
    """A draw is revealed the sooner, the more often 2 divides its index."""
    draws = np.ones((4, size))
    draws[[TERM, CONTROL]] = np.arange(size) / size + rng.random((2, size)) / 9
    turns = np.array([index & -index or size for index in range(size)])
    intervals.forecast(before := draws.copy(), 1.2)
    assert (before[FORECAST] != 1).any()
    assert (before[STAKE] == 1).all()
    for changed in range(size):
        after = draws.copy()
        after[[TERM, CONTROL], changed] += 0.1
        intervals.forecast(after, 1.2)
        assert (turns[after[FORECAST] != before[FORECAST]] < turns[changed]).all()


def test_a_mean_is_refuted_only_by_enough_evidence():
    """If all n terms are 1, a mean m cannot be ruled out while m ** n exceeds the failure."""
    for size in (1, 10, 200, 5_000):
        low = intervals.lower_bound(np.ones((4, size)), np.ones(1), 1.0, 0.025)
        assert 0.025 ** (1.1 / size) < low <= 0.025 ** (1 / size)


def misses(tracker, truth, runs, **how):
    found = [tracker.estimate(**how) for _ in range(runs)]
    assert all(0 <= each.low <= each.value <= each.high < math.inf for each in found)
    return sum(not each.low / (1 + 1e-12) <= truth <= each.high * (1 + 1e-12) for each in found)


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_on_inputs_built_to_break_them(name):
    """It holds for every shift, so one will do. The count of misses is binomial."""
    a, b = case(name)
    for metric, symmetric in (("euclidean", False), ("sqeuclidean", True)):
        truth = dc.chamfer_distance(a, b, metric=metric, symmetric=symmetric)
        tracker = Scene(a, b).tracker(0, metric=metric, symmetric=symmetric)
        for method, samples in [*((each, 200) for each in METHODS), ("stratified", 2)]:
            missed = misses(tracker, truth, 80, samples=samples, method=method)
            assert missed <= most_hits(80, 0.05, checks=8)


@pytest.mark.parametrize("name", CASES)
def test_a_target_error_is_met_on_inputs_built_to_break_it(name):
    """The count of misses is binomial, and no run asks about more than each point and anchor."""
    a, b = case(name)
    tracker, truth = filled(dc.DynamicChamfer, a, b, seed=0), dc.chamfer_distance(a, b)
    found = [tracker.estimate(rel_error=0.2, confidence=0.99) for _ in range(12)]
    assert sum(abs(each.value / truth - 1) > 0.2 for each in found) <= most_hits(12, 0.01)
    assert max(each.oracle_calls for each in found) <= len(a) + 16
