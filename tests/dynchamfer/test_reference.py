"""The dense reference does what the paper says, and the compiled tree agrees with it."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import dynchamfer as dc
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


def assert_same_tree(tracker, sets):
    """`sets` has each side's points by id."""
    shift = dc.TreeProbe(tracker).shift(2.0**40)
    points = [np.array(list(side.values())) for side in sets]
    for source, (a, b), side in zip("ab", (points, points[::-1]), sets, strict=True):
        probe, sides = dc.TreeProbe(tracker, source=source), reference.cell_sides(a, b, shift)
        assert probe.cell_sides(list(side)).tolist() == sides.tolist()
        matched = Counter()
        for cell, count in reference.gamma(a, b, shift).items():
            matched[cell.side] += count
        assert {side: count for side, count in probe.level_counts().items() if side} == matched
        if matched:
            drawn = probe.draw(20)
            assert set(drawn) <= set(np.array(list(side))[sides > 0])


UPDATES = st.tuples(
    st.sampled_from(["insert", "delete", "move"]),
    st.integers(0, 1),  # The side.
    st.sampled_from([1, 3, 200]),  # So many points that nodes come to cache their counts.
    st.sampled_from([1, 30, 100_000]),  # The extent, in steps: from many copies to none.
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 5]), st.lists(UPDATES, min_size=3, max_size=7))
def test_the_compiled_tree_agrees_point_by_point_after_any_updates(seed, dim, updates):
    """Coordinates are multiples of 1/16, so that adding a shift below 2**40 keeps their cells."""
    rng, sets = np.random.default_rng(seed), ({}, {})
    tracker = dc.DynamicChamfer(dim, metric="cityblock", symmetric=True, seed=seed)
    for kind, side, count, extent in [("insert", 0, 5, 30), ("insert", 1, 5, 30), *updates]:
        points = rng.integers(-extent, extent + 1, (count, dim)) / 16
        ids = rng.permutation(list(sets[side]))[: min(count, len(sets[side]) - 1)]
        if kind == "insert":
            ids = (tracker.insert_a, tracker.insert_b)[side](points)
        elif kind == "move":
            tracker.move(ids, points := points[: len(ids)])
        else:
            (tracker.delete_a, tracker.delete_b)[side](ids)
        for each, point in zip(ids.tolist(), points, strict=False):
            sets[side][each] = point
            if kind == "delete":
                del sets[side][each]
        if sets[1]:
            assert_same_tree(tracker, sets)
