import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import dynchamfer as dc
from tests.fixtures import brute_force, filled


@pytest.mark.parametrize("by_moves", [False, True])
def test_anchors_follow_a_drift_and_the_tree_is_not_rebuilt(rng, by_moves):
    a, b = rng.standard_normal((1_000, 40)), rng.standard_normal((100, 40)) + 50
    tracker = filled(dc.DynamicChamfer, a, b, seed=0)
    tracker.flush()
    tree = tracker._tree
    if by_moves:
        tracker.move(tracker.ids_a, a + 50)
    else:
        tracker.delete_a(tracker.ids_a), tracker.insert_a(a + 50)
    tracker.flush()
    # Anchors that stayed behind would lie farther from the points than any two of those do.
    assert cdist(tracker._anchors[0].fit.anchors, a + 50).min(axis=1).max() < pdist(a).max()
    assert tracker._tree is tree


def test_a_steady_stream_keeps_its_anchors(rng):
    tracker = filled(dc.DynamicChamfer, *rng.standard_normal((2, 600, 40)), seed=0)
    tracker.flush()
    (before,) = tracker._fits()
    for _ in range(3):
        tracker.delete_a(tracker.ids_a), tracker.insert_a(rng.standard_normal((600, 40)))
        tracker.flush()
    (after,) = tracker._fits()
    assert after.anchors is before.anchors
    assert after.due > before.due


def test_a_point_at_1e100_leaves_no_trace(rng):
    a, b = rng.standard_normal((2, 1_000, 40))
    plain, visited = (filled(dc.DynamicChamfer, a, b, seed=0) for _ in range(2))
    visited.flush()
    far = visited.insert_a(np.full(40, 1e100))
    visited.flush()
    visited.delete_a(far)
    assert visited.estimate() == plain.estimate()


def test_equal_points_coincide_after_the_store_turns_to_float64(rng):
    a = rng.standard_normal((1_500, 45)).astype(np.float32)
    tracker = filled(dc.DynamicChamfer, a, a[:1], seed=0)
    tracker.flush()
    tracker.insert_b(np.vstack([np.full(45, 0.1), a]))
    tracker.insert_a(a[:9])
    assert dc.TreeProbe(tracker).level_counts() == {0.0: 1_509}
    assert not tracker._tree.label_counts.any()


@pytest.mark.parametrize("scale", [0, 1e-200, 1e-150, 1, 1e99])
@pytest.mark.parametrize("rank", [1, 17])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_degenerate_sets_get_a_true_interval(rng, scale, rank, metric):
    points = scale * rng.random((1_110, rank)).repeat(17 // rank, axis=1)
    a, b = points[10:], points[:10]
    found = filled(dc.DynamicChamfer, a, b, metric=metric, seed=0).estimate(confidence=1 - 1e-9)
    assert found.low <= brute_force(a, b, metric) <= found.high < np.inf


def test_opposite_unit_vectors_give_an_anchor_that_any_oracle_takes(rng):
    a, b = rng.standard_normal((2, 300, 20))
    tracker = filled(dc.DynamicChamfer, a, b, metric="cosine", oracle=dc.ExactOracle, seed=0)
    (direction,) = tracker._directions()
    assert direction.lengths_to_nearest(np.zeros((1, 20))) == pytest.approx([1])
