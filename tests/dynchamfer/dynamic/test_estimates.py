import math
from typing import ClassVar

import numpy as np
import pytest

import dynchamfer as dc
from datasets import generated
from dynchamfer.dynamic.quadtree.tree import cell_sides
from dynchamfer.replay.streams import with_outlier
from tests.fixtures import METRICS, filled

METHODS = ("stratified", "importance", "uniform")


@pytest.fixture
def clouds(rng):
    return generated.torus(5_000, rng), generated.sphere(300, rng)


def estimates(a, b, runs, *, samples=None, method="stratified", rel_error=None, **options):
    """Values and intervals over as many shifts, relative to the truth."""
    found = [
        filled(dc.DynamicChamfer, a, b, seed=seed, **options).estimate(
            samples, method=method, rel_error=rel_error
        )
        for seed in range(runs)
    ]
    rows = np.array([(each.value, each.low, each.high) for each in found])
    return rows.T / dc.chamfer_distance(a, b, **options)


def rms(values):
    return np.sqrt(np.mean((values - 1) ** 2))


@pytest.mark.parametrize("method", METHODS)
def test_the_same_seed_and_calls_give_the_same_answers(clouds, method):
    first, same, other = (
        filled(dc.DynamicChamfer, *clouds, seed=seed).estimate(method=method) for seed in (1, 1, 2)
    )
    assert first == same != other
    anchors_on_top = 16 * (method != "stratified")
    assert (first.oracle_calls, first.exact_oracle) == (200 + anchors_on_top, True)


@pytest.mark.parametrize("metric", METRICS)
def test_an_outlier_adds_no_width(clouds, metric):
    """It is measured outright, and it enlarges the sum."""
    a, b = clouds
    clean, spoiled = (estimates(each, b, 15, metric=metric) for each in (a, with_outlier(a)))
    assert np.median(spoiled[2] - spoiled[1]) < np.median(clean[2] - clean[1]) < 1


def test_the_default_beats_the_others_and_an_outlier_ruins_uniform_sampling(clouds):
    ours, paper, uniform = (rms(estimates(*clouds, 80, method=method)[0]) for method in METHODS)
    assert ours < min(paper / 2, uniform)
    spoiled = with_outlier(clouds[0]), clouds[1]
    assert rms(estimates(*spoiled, 80)[0]) < 0.03
    assert rms(estimates(*spoiled, 80, method="uniform")[0]) > 0.15


def test_projections_find_one_changed_coordinate_among_many(rng):
    a, b = rng.random((3_000, 200), np.float32), rng.random((50, 200), np.float32)
    a[7, 3] = 300
    assert rms(estimates(a, b, 20, metric="sqeuclidean")[0]) < 0.03


def test_coincident_points_cost_no_oracle_calls(rng):
    b = rng.random((2_000, 40), np.float32)
    tracker = filled(dc.DynamicChamfer, b[:1_000], b)
    for point in b[1_000:1_050]:  # Equal points meet whatever batch they came in.
        tracker.insert_a(point)
        tracker.flush()
    assert tracker.estimate() == dc.Estimate(0, 0, 0, 0, True)
    tracker.insert_a(np.nextafter(b[0], 2))
    assert tracker.estimate().value > 0
    assert tracker.estimate().oracle_calls == 1


@pytest.mark.parametrize("method", ["stratified", "importance"])
def test_rel_error_is_met_when_changes_are_rare(rng, method):
    b = rng.random((4_000, 3))
    a = b + rng.normal(0, 1e-4, b.shape)
    a[:20] += 1
    values, _, _ = estimates(a, b, 40, rel_error=0.1, method=method)
    assert np.mean(np.abs(values - 1) <= 0.1) >= 0.9


def test_rel_error_takes_fewer_calls_than_points_when_it_can(clouds):
    tracker = filled(dc.DynamicChamfer, *clouds, seed=0)
    loose, tight = (tracker.estimate(rel_error=error) for error in (0.05, 1e-6))
    assert loose.oracle_calls < 1_500
    assert tight.low == tight.high == pytest.approx(dc.chamfer_distance(*clouds), rel=1e-6)


class Recorder(dc.ExactOracle):
    asked: ClassVar = []

    def nearest(self, queries):
        self.asked.append(queries)
        return super().nearest(queries)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rel_error", [0.05, 0.01, 1e-9])
def test_rel_error_asks_about_no_point_twice(clouds, method, rel_error):
    Recorder.asked.clear()
    tracker = filled(dc.DynamicChamfer, *clouds, oracle=Recorder, seed=0)
    calls = tracker.estimate(rel_error=rel_error, method=method).oracle_calls
    asked = np.vstack(Recorder.asked)
    assert calls == len(asked) == len(np.unique(asked, axis=0))


def test_every_budget_is_kept(rng):
    a, b = with_outlier(rng.standard_normal((150, 20))), rng.standard_normal((90, 20))
    for dim in (2, 20):
        tracker = filled(dc.DynamicChamfer, a[:, :dim], b[:, :dim], symmetric=True, seed=0)
        for samples in range(2, 250):
            found = tracker.estimate(samples)
            assert min(samples, 241) - 2 <= found.oracle_calls <= samples
            assert found.high < np.inf


def test_your_own_method_sees_weights_that_match_its_draws(clouds):
    a, b = clouds
    tracker, views = filled(dc.DynamicChamfer, np.vstack([b[:5], a]), b, seed=0), []

    def everything(view, samples):
        views.append(view)
        sides = dc.TreeProbe(tracker).cell_sides(view.ids)
        np.testing.assert_allclose(view.weights(view.ids), sides / sides.sum())
        assert (view.size, samples, len(view.draw(7))) == (5_005, 9, 7)
        return view.measure(view.ids).sum()

    found, truth = tracker.estimate(9, method=everything), dc.chamfer_distance(a, b)
    assert (found.value, found.low, found.oracle_calls) == pytest.approx((truth, truth, 5_005))
    assert tracker.estimate(method=lambda view, samples: 0).high >= truth
    tracker.delete_b(tracker.ids_b[0])
    with pytest.raises(RuntimeError, match="has changed"):
        views[0].draw(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 0}, "samples must be from 1"),
        ({"samples": 9, "rel_error": 0.1}, "not both"),
        ({"rel_error": float("nan")}, "rel_error must lie"),
        ({"rel_error": 0.1, "method": print}, "takes samples, not rel_error"),
        ({"method": lambda view, samples: np.nan}, "must return a finite number"),
        ({"confidence": 95}, "confidence must lie"),
        ({"method": "best"}, "method must be one of"),
    ],
)
def test_bad_options_are_named(clouds, options, message):
    with pytest.raises(ValueError, match=message):
        filled(dc.DynamicChamfer, *clouds).estimate(**options)


def test_an_outlier_takes_no_more_of_the_papers_draws_than_a_root_allows(rng):
    """In 200 dimensions the grids tend to part it from B at 14 times its distance. The root's side
    is the power of 2 nearest to 4 times a bound on the distances: a radius, rounded up by at most
    1/16, and an anchor's reach.
    """
    a, b = rng.random((500, 200)), rng.random((50, 200))
    a[0] = 1e4
    longest = np.linalg.norm(a[0]) * (1 + 1 / 16) + math.sqrt(200)
    for seed in range(5):
        tracker = filled(dc.DynamicChamfer, a, b, projections=0, seed=seed)
        (direction,) = tracker._directions()
        rooted = cell_sides(direction.rooted_levels())
        assert 2 * np.linalg.norm(a[0] - 1) < rooted[0] <= 4 * math.sqrt(2) * longest
        # One draw gives NN(a) W / L(a), which for the outlier names its weight.
        term = dc.compare(a, b).a_to_b[0] * (rooted @ direction.counts) / rooted[0]
        values = [tracker.estimate(1, method="importance").value for _ in range(30)]
        assert np.isclose(values, term).any()
