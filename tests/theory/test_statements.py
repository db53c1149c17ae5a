"""One test for each statement in docs/algorithm.md.

Each raises a false alarm with probability at most `FALSE_ALARM`, a millionth. The trackers reach
their sets through deletions and moves. The tests at the end show that these catch faults.
"""

import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import binom

import dynchamfer as dc
from dynchamfer.dynamic import estimators, survey, theorem, tree_sampler
from dynchamfer.dynamic.quadtree import embedding, grid
from experiments import theory
from tests.fixtures import filled
from tests.theory.thresholds import FALSE_ALARM, mean_margin, most_hits

SHIFTS = 1_000
# A fixed grid would part the first pair at every level, and join the second at side 1.
ACROSS_ZERO, IN_ONE_CELL = theory.pair(1.0, 4, corner=-0.125), theory.pair(30.0, 32, corner=0.01)


def test_a_grid_separates_points_with_probability_at_most_r_over_l():
    """For each of 6 sides, the count of separations is binomial."""
    sides = theory.cell_sides(ACROSS_ZERO, SHIFTS)
    for side in 2.0 ** np.arange(1, 7):
        assert np.sum(sides > side) <= most_hits(SHIFTS, 1 / side, checks=6)


def test_a_grid_joins_points_with_probability_at_most_exp_minus_r_over_l():
    """For each of 7 sides, the count of joins is binomial."""
    sides = theory.cell_sides(IN_ONE_CELL, SHIFTS)
    for side in 2.0 ** np.arange(7):
        assert np.sum(sides <= side) <= most_hits(SHIFTS, math.exp(-30 / side), checks=7)


def test_the_expected_side_is_at_most_2_r_levels_plus_the_finest():
    """With 6 levels, L lies between 0 and 64."""
    capped = np.minimum(theory.cell_sides(ACROSS_ZERO, SHIFTS).ravel(), 64)
    assert capped.mean() - mean_margin(capped, 64) <= theory.capped_mean_bound(1, 1, 64)


def test_every_side_is_at_least_r_over_log_n_with_high_probability():
    """A shift fails with probability at most 0.01, so the count of failures is binomial."""
    rng = np.random.default_rng(0)
    scene = theory.Scene(rng.random((50, 64)), rng.random((20, 64)))
    stretches = (scene.distances() / theory.cell_sides(scene, 500)).max(axis=1)
    assert np.sum(stretches > theorem.stretch_bound(50, 20, 0.01)) <= most_hits(500, 0.01)


def test_the_samplers_draw_with_probability_l_over_w():
    """Each of 300 points has a binomial count, which is checked from both sides."""
    tree, draws = theory.FixedShift(theory.cube(300)), 1_000_000
    probe = dc.TreeProbe(tree.tracker, seed=0)
    assert probe.total_weight() == tree.sides.sum()
    least, most = binom.interval(1 - FALSE_ALARM / 300, draws, tree.sides / tree.sides.sum())
    counts = np.bincount(probe.draw(draws), minlength=300)
    assert ((least <= counts) & (counts <= most)).all()


@pytest.mark.parametrize("method", ["importance", "stratified", "uniform"])
def test_the_estimators_are_unbiased_for_a_fixed_shift(method):
    """No draw weighs more than W / L, or than 5n. Points measured outright add at most CH."""
    tree = theory.FixedShift(theory.cube(300))
    weights = np.maximum(tree.sides.sum() / tree.sides, 5 * 300)
    width = 1 + (tree.distances * weights).max() / tree.distances.sum()
    errors = tree.errors(20, 20_000, method)
    assert abs(errors.mean()) <= mean_margin(errors, width)


def test_the_relative_variance_is_v_over_m():
    """A squared error is at most that of the most extreme draw."""
    tree = theory.FixedShift(theory.cube(300))
    extreme = (tree.distances / tree.sides).max() * tree.sides.sum() / tree.distances.sum()
    squares = tree.errors(2, 30_000) ** 2
    assert abs(squares.mean() - tree.variance / 2) <= mean_margin(squares, max(extreme - 1, 1) ** 2)


def test_v_is_order_log_squared_n_over_the_shift():
    """A shift exceeds the bound with probability at most 0.3. Uniform sampling always does."""
    scene = theory.cube(60_000, outlier=True)
    distances, bound = scene.distances(), theory.variance_bound(scene, 0.1)
    variances = theory.relative_variance(distances, theory.cell_sides(scene, 40))
    assert np.sum(variances > bound) <= most_hits(40, 0.3)
    assert theory.relative_variance(distances, np.ones(60_000)) > bound


def test_the_median_of_repeats_fails_exponentially_seldom():
    """For each of 3 counts of repeats, the count of failures is binomial."""
    tree = theory.FixedShift(theory.cube(300))
    for repeats in (9, 25, 49):
        allowed = most_hits(300, math.exp(-repeats / 8), checks=3)
        assert tree.median_failures(10, repeats, 300) <= allowed


def test_the_theorem_takes_as_many_draws_and_repeats_as_its_proof():
    """With this tree's own V in place of the worst, Chebyshev's bound binds: one mean in twenty is
    off by 2 deviations. A median is so with probability at most exp(-k / 8), a binomial count.
    """
    scene, failure, runs = theory.cube(100), FALSE_ALARM / 3, 200
    tree = theory.FixedShift(scene)
    probe, levels = dc.TreeProbe(tree.tracker, seed=0), tree.tracker._tree.level_span()
    samples = 16 * (math.log(100 * 100 / failure) * 2 * levels / failure) / 0.5**2
    values = np.array([probe.theorem(0.5, confidence=1 - FALSE_ALARM).value for _ in range(runs)])
    errors = values * (1 + 0.5 / 2) / tree.distances.sum() - 1
    assert np.sum(np.abs(errors) > 2 * math.sqrt(tree.variance / samples)) <= most_hits(
        runs, failure
    )


@pytest.mark.parametrize(
    ("oracle", "alpha", "dim", "metric", "projections"),
    [
        (theory.WorstLegal, 0.5, 20, "cityblock", 0),
        (theory.WorstLegal, 0.5, 20, "euclidean", "full"),
        (dc.Certified(0.1), 0.1, 3, "euclidean", 0),
    ],
)
def test_a_1_plus_alpha_oracle_gives_1_plus_alpha_plus_epsilon(
    rng, oracle, alpha, dim, metric, projections
):
    """Each of 20 estimates fails with probability at most a twentieth of the false alarm."""
    a, b = rng.random((1_000, dim)), rng.random((50, dim))
    truth = dc.chamfer_distance(a, b, metric=metric)
    options = {"metric": metric, "oracle": oracle, "projections": projections}
    for seed in range(10):
        tracker, confidence = theory.Scene(a, b).tracker(seed, **options), 1 - FALSE_ALARM / 20
        found = tracker.estimate_with_guarantee(0.1, alpha=alpha, confidence=confidence)
        papers = dc.TreeProbe(tracker, seed=seed).theorem(0.1, alpha, confidence=confidence)
        assert found.low <= truth <= found.high
        assert 0.9 <= found.value / truth <= 1.1 + alpha
        assert 0.9 <= papers.value / truth <= 1.1 + alpha
        assert not found.exact_oracle


def test_the_gaussian_embedding_keeps_l2_distances_in_l1(rng):
    """Each of 4,950 pairs leaves 1 +- t with probability at most 2 exp(-k t^2 / pi)."""
    points = rng.standard_normal((100, 50))
    tracker = filled(dc.DynamicChamfer, points[:50], points[50:], projections="full", seed=0)
    tracker.flush()
    ratios = pdist(tracker._tree._trie.projected[:100], "cityblock") / pdist(points)
    margin = math.sqrt(math.pi / embedding.FULL * math.log(2 * 4_950 / FALSE_ALARM))
    assert np.abs(ratios - 1).max() <= margin


def test_an_update_touches_order_log_n_cells():
    """Each of 3 sizes fails only if its root is too high."""
    for size in (100, 3_000, 100_000):
        bound = theory.cells_touched_bound(size, FALSE_ALARM / 3)
        assert theory.cells_touched(size, seed=size).max() <= bound


def test_an_update_visits_order_log_n_nodes():
    """As above, but counted as real updates run. The larger size is far beyond either bound."""
    for size in (300, 100_000):
        most = theory.update_work(size, seed=size).max(axis=1)
        assert (most <= theory.update_work_bound(size, FALSE_ALARM / 2)).all()


def test_recourse_is_linear_while_the_trees_work_is_flat():
    """It holds for every shift: three distinct points make at most two cells."""
    for size in (100, 100_000):
        moved, cells = theory.recourse(size)
        assert moved > 3 * size / 4
        assert cells <= 2


def test_a_sampler_with_the_wrong_weights_is_caught(monkeypatch):
    def by_root_of_l(direction, floor, right=tree_sampler.shares):
        shares = np.sqrt(right(direction, floor))
        return shares / (shares @ direction.counts)

    monkeypatch.setattr(tree_sampler, "shares", by_root_of_l)
    with pytest.raises(AssertionError):
        test_the_samplers_draw_with_probability_l_over_w()


def test_a_rebuild_at_every_flush_is_caught(monkeypatch):
    def rebuilding(tracker, right=dc.DynamicChamfer.flush):
        tracker._indexes_are_whole = False
        right(tracker)

    monkeypatch.setattr(dc.DynamicChamfer, "flush", rebuilding)
    with pytest.raises(AssertionError):
        test_an_update_visits_order_log_n_nodes()


@pytest.mark.parametrize(("draws_cut", "most_repeats"), [(100, math.inf), (1, 1)])
def test_too_few_draws_or_repeats_are_caught(monkeypatch, draws_cut, most_repeats):
    def fewer(direction, floor, distances, samples, repeats, rng, right=estimators.repeated_means):
        counts = samples // draws_cut, min(repeats, most_repeats)
        return right(direction, floor, distances, *counts, rng)

    monkeypatch.setattr(estimators, "repeated_means", fewer)
    with pytest.raises(AssertionError):
        test_the_theorem_takes_as_many_draws_and_repeats_as_its_proof()


def test_an_ignored_deletion_is_caught(monkeypatch):
    monkeypatch.setattr(dc.DynamicChamfer, "delete_b", lambda tracker, ids: None)
    with pytest.raises(AssertionError):
        test_a_grid_joins_points_with_probability_at_most_exp_minus_r_over_l()


@pytest.mark.parametrize(
    "statement",
    [
        test_a_grid_separates_points_with_probability_at_most_r_over_l,
        test_a_grid_joins_points_with_probability_at_most_exp_minus_r_over_l,
        test_the_expected_side_is_at_most_2_r_levels_plus_the_finest,
        test_every_side_is_at_least_r_over_log_n_with_high_probability,
    ],
)
def test_an_unshifted_grid_is_caught(monkeypatch, statement):
    def planes_through_zero(axes, rng, right=grid.random_shift):
        shift = right(axes, rng)
        shift[:, : -grid.LOWEST_LEVEL // 64 + 1] = 0
        shift[:, -grid.LOWEST_LEVEL // 64] = 1 << 20
        return shift

    monkeypatch.setattr(grid, "random_shift", planes_through_zero)
    with pytest.raises(AssertionError):
        statement()


def test_an_estimator_with_a_bias_of_3_percent_is_caught(monkeypatch):
    right = survey.Survey.value.fget
    monkeypatch.setattr(survey.Survey, "value", property(lambda each: 0.97 * right(each)))
    with pytest.raises(AssertionError):
        test_the_estimators_are_unbiased_for_a_fixed_shift("stratified")
