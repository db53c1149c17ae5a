"""The cosine distance, through every entry point."""

import json
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import dynchamfer as dc
from tests.fixtures import brute_force, filled, nearest_distances, true_value, value_of

TRACKERS = [dc.ExactChamfer, dc.DynamicChamfer]


def vectors(rng, size, dim):
    """Lengths vary so much that Euclidean neighbours would be others."""
    return (rng.normal(size=(size, dim)) * np.exp(rng.normal(size=(size, 1)))).astype(np.float32)


@pytest.mark.parametrize(("size", "dim"), [(10, 3), (2000, 3), (500, 64)])
def test_fixed_clouds(rng, size, dim):
    a, b = vectors(rng, size, dim), vectors(rng, size + 7, dim)
    found = dc.compare(a, b, metric="cosine")
    np.testing.assert_allclose(found.b_to_a, nearest_distances(b, a, "cosine"), atol=1e-14)
    np.testing.assert_array_equal(found.nearest_in_b, cdist(a, b, "cosine").argmin(axis=1))
    expected = brute_force(a, b, "cosine", True, "mean")
    assert found.chamfer(symmetric=True, reduction="mean") == pytest.approx(expected)
    for batch in (np.stack([a, 2 * a]), [a, 2 * a]):
        values = dc.chamfer_distance(batch, b, metric="cosine", symmetric=True, reduction="mean")
        assert values == pytest.approx([expected] * 2)
    with pytest.raises(ValueError, match="other neighbours"):
        found.chamfer(metric="sqeuclidean")


@pytest.mark.parametrize("length", [5e-324, 1e-170, 1.0, 1e100])
def test_any_length_gives_the_same(length):
    found = dc.compare(length * np.array([[1, 0], [0, 1], [-1, 0]]), [[7, 0]], metric="cosine")
    assert found.a_to_b.tolist() == [0, 1, 2]


def test_small_angles_keep_their_digits():
    assert dc.chamfer_distance([[1, 1e-9]], [[3, 0]], metric="cosine") / 5e-19 == pytest.approx(1)


@pytest.mark.parametrize("dim", [3, 40])
@pytest.mark.parametrize("kind", TRACKERS)
def test_trackers_follow_updates_and_keep_what_was_inserted(rng, tmp_path, kind, dim):
    a, b, options = vectors(rng, 1200, dim), vectors(rng, 300, dim), {"metric": "cosine"}
    tracker = filled(kind, a, b, symmetric=True, **options)
    for _ in range(3):
        assert value_of(tracker) == pytest.approx(true_value(tracker, symmetric=True, **options))
        tracker.delete_b(tracker.ids_b[:3])
        tracker.insert_a(rng.normal(size=(2, dim)))
        tracker.move(tracker.ids_b[-1], rng.normal(size=dim))
    tracker.save(tmp_path / "state")
    for twin in (tracker, dc.load(tmp_path / "state"), pickle.loads(pickle.dumps(tracker))):
        np.testing.assert_array_equal(twin.points(np.arange(1200)), a)
        assert value_of(twin) == pytest.approx(true_value(tracker, symmetric=True, **options))


def test_the_farthest_are_in_cosine_distance():
    tracker = filled(dc.ExactChamfer, [[9, 0], [0, 2], [-1, 0]], [[3, 0]], metric="cosine")
    assert tracker.farthest(2).distances.tolist() == [2, 1]


@pytest.mark.parametrize("dim", [3, 40])
def test_the_interval_holds(rng, dim):
    a, b = vectors(rng, 3000, dim), vectors(rng, 200, dim)
    tracker = filled(dc.DynamicChamfer, a, b, metric="cosine", seed=0)
    truth, results = brute_force(a, b, "cosine"), [tracker.estimate() for _ in range(60)]
    assert sum(result.low <= truth <= result.high for result in results) >= 52
    assert np.mean([result.value for result in results]) == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize(
    "factory", [dc.ExactOracle, dc.FaissFlat(), dc.FaissIVF(), dc.FaissHNSW(ef_search=200)]
)
def test_oracles(rng, factory):
    a, b = vectors(rng, 50, 12), vectors(rng, 200, 12)
    oracle = factory(12, "cosine")
    oracle.add(np.arange(200), b)
    np.testing.assert_array_equal(oracle.nearest(a), cdist(a, b, "cosine").argmin(axis=1))
    tracker = filled(dc.DynamicChamfer, a, b, metric="cosine", oracle=factory)
    assert value_of(tracker) == pytest.approx(brute_force(a, b, "cosine"))


@pytest.mark.parametrize("kind", TRACKERS)
def test_a_zero_vector_is_named_and_changes_nothing(kind):
    tracker, rows = filled(kind, [[1, 0]], [[0, 1]], metric="cosine"), [[0, 1], [0, -0.0]]
    for call in (tracker.insert_a, lambda rows: tracker.move([0, 1], rows)):
        with pytest.raises(ValueError, match=r"points\[1\] is a zero vector"):
            call(rows)
    assert (tracker.size_a, value_of(tracker)) == (1, 1)
    with pytest.raises(ValueError, match=r"b\[0, 1\] is a zero vector"):
        dc.chamfer_distance([[1, 0]], np.array([rows]), metric="cosine")


def test_the_commands(command, rng):
    a, b = vectors(rng, 60, 3), vectors(rng, 80, 3)
    np.save("a.npy", a), np.save("b.npy", b), np.save("zero.npy", 0 * b)
    result = json.loads(command("distance a.npy b.npy --metric cosine --json")[1])
    assert result["chamfer"] == pytest.approx(brute_force(a, b, "cosine"))
    assert result["precision"] == np.mean(nearest_distances(a, b, "cosine") <= 0.02)
    last = command("track a.npy b.npy --window 30 --metric cosine --exact")[1].splitlines()[-1]
    assert float(last.split(",")[2]) == pytest.approx(brute_force(a, b[-30:], "cosine"))
    for line in ("distance a.npy zero.npy", "track a.npy zero.npy --window 5"):
        assert "zero.npy[0] is a zero vector" in command(f"{line} --metric cosine")[2]
