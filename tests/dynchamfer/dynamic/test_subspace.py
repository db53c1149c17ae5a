import numpy as np
import pytest

import dynchamfer as dc
from tests.fixtures import filled


def near_a_plane(rng, size, first_axis):
    """Points of which some stray far from a plane, and so from any set within it."""
    points = rng.standard_normal((size, 200)) * rng.uniform(0.1, 0.4, (size, 1))
    points[:, first_axis : first_axis + 10] = rng.standard_normal((size, 10))
    return points


def rms_error(tracker):
    truth = tracker.estimate(10**6).value
    return np.sqrt(np.mean([(tracker.estimate(50).value / truth - 1) ** 2 for _ in range(200)]))


def test_the_subspace_lowers_the_error_and_follows_a_drift(rng):
    errors = []
    for projections in ("auto", 16):
        a, b = near_a_plane(rng, 2_000, 0), near_a_plane(rng, 100, 100)
        tracker = filled(dc.DynamicChamfer, a, b, projections=projections, seed=0)
        for _ in range(5):
            tracker.flush()
            tracker.delete_a(tracker.ids_a)
            tracker.insert_a(near_a_plane(rng, 2_000, 100))
        errors.append(rms_error(tracker))
        if projections == "auto":
            assert np.sum(tracker._basis[1:, 100:110] ** 2) == pytest.approx(10, rel=0.02)
    assert errors[0] < 0.8 * errors[1]


def test_equal_points_coincide_after_the_store_turns_to_float64(rng):
    a = rng.standard_normal((1_500, 45)).astype(np.float32)
    tracker = filled(dc.DynamicChamfer, a, a[:1], seed=0)
    tracker.flush()
    tracker.insert_b(np.vstack([np.full(45, 0.1), a]))
    assert dc.TreeProbe(tracker).level_counts() == {0.0: 1_500}


@pytest.mark.parametrize("scale", [0, 1e-200, 1, 1e99])
@pytest.mark.parametrize("rank", [1, 17])
def test_degenerate_sets_still_get_their_value(rng, scale, rank):
    points = scale * rng.random((1_110, rank)).repeat(17 // rank, axis=1)
    tracker = filled(dc.DynamicChamfer, points[10:], points[:10], seed=0)
    expected = dc.chamfer_distance(points[10:], points[:10])
    assert tracker.estimate(500).value == pytest.approx(expected, rel=0.2, abs=0)
