"""The dense reference does what the paper says, and the compiled tree agrees with it."""

import numpy as np
import pytest
from scipy import stats

from dynchamfer import reference

FALSE_ALARM = 1e-6


@pytest.fixture
def scene(rng):
    """With copies in A, a point that coincides with one of B, and an outlier."""
    a, b = rng.normal(size=(12, 2)), rng.normal(size=(4, 2))
    a[1], a[2], a[3] = a[0], b[0], (6, 0)
    return a, b, reference.random_shift(a, b, rng)


def test_the_samplers_draw_each_point_by_its_cell_side(scene, rng):
    gammas, sides, draws = reference.gamma(*scene), reference.cell_sides(*scene), 2_000
    cells = [reference.tree_sampler(gammas, rng) for _ in range(draws)]
    rows = [reference.node_sampler(*scene, cell, rng) for cell in cells]
    assert sides[rows].tolist() == [cell.side for cell in cells]
    for hits, chance in zip(np.bincount(rows, minlength=12), sides / sides.sum(), strict=True):
        assert stats.binomtest(hits, draws, chance).pvalue > FALSE_ALARM / 12


def test_the_estimate_is_within_hoeffdings_bound_of_the_truth(scene, rng):
    (a, b, _), sides, samples = scene, reference.cell_sides(*scene), 2_000
    nearest = np.abs(a[:, None] - b).sum(axis=2).min(axis=1)
    terms = nearest[sides > 0] * sides.sum() / sides[sides > 0]
    margin = np.ptp(terms) * np.sqrt(np.log(2 / FALSE_ALARM) / (2 * samples))
    assert abs(reference.estimate(*scene, samples, rng) - nearest.sum()) < margin


def test_with_one_point_apart_the_estimates_are_exact(rng):
    a, b = np.array([[0.0, 0.0], [3.0, -4.0]]), np.zeros((1, 2))
    shift = reference.random_shift(a, b, rng)
    assert reference.median_estimate(a, b, shift, 4, 3, 0.8, rng) == pytest.approx(7 / 1.4)
    assert reference.estimate(b, b, shift, 4, rng) == 0
    with pytest.raises(ValueError, match="not negative"):
        reference.cell_sides(a, b, np.zeros(2))
