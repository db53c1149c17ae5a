import tracemalloc

import numpy as np
import pytest

import dynchamfer as dc
from datasets import generated
from dynchamfer.search import scan
from dynchamfer.search.boxes import index as box_index
from dynchamfer.search.products import codebook
from tests.fixtures import (
    CONVENTION_VALUES,
    FIXTURE_A,
    FIXTURE_B,
    METRICS,
    brute_force,
    nearest_distances,
)

SHAPES = {
    "uniform": lambda rng, size: rng.random(size),
    "far apart": lambda rng, size: rng.random(size) + 1e3 * rng.random(size[1]),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size) ** 3,
    "line": lambda rng, size: rng.random((size[0], 1)) * np.ones(size[1]),
    "ties": lambda rng, size: rng.integers(3, size=size),
    "huge": lambda rng, size: 1e30 * rng.random(size),
    "tiny": lambda rng, size: 1e-30 * rng.random(size),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dim", [1, 2, 3, 7, 9, 20, 130])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_distance_and_neighbour_is_brute_forces(rng, metric, dim, dtype):
    for shape in SHAPES.values():
        for sizes in [(1, 1), (2, 300), (33, 65), (500, 700)]:
            a, b = (shape(rng, (size, dim)).astype(dtype) for size in sizes)
            found = dc.compare(a, b, metric=metric)
            tolerance = 1e-6 if dtype is np.float32 else 1e-12
            np.testing.assert_allclose(found.a_to_b, nearest_distances(a, b, metric), tolerance)
            np.testing.assert_allclose(found.b_to_a, nearest_distances(b, a, metric), tolerance)
            gaps = np.abs(a.astype(float) - b[found.nearest_in_b])
            costs = (gaps if metric == "cityblock" else gaps**2).sum(axis=1)
            np.testing.assert_allclose(found.a_to_b ** (1 + (metric == "euclidean")), costs, 1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("dim", [3, 12, 70])
@pytest.mark.parametrize("method", ["scan", "boxes", "products"])
def test_each_search_is_right_whichever_would_be_chosen(rng, monkeypatch, metric, dim, method):
    for name, module in (("scan", scan), ("products", codebook)):
        monkeypatch.setattr(module, "seconds", lambda *_, name=name: 1e-3 if name == method else 9)
    monkeypatch.setattr(box_index, "build_seconds", lambda _: 0 if method == "boxes" else 9)
    for shape in SHAPES.values():
        for sizes in [(5, 400), (300, 200)]:
            a, b = (shape(rng, (size, dim)).astype(np.float32) for size in sizes)
            b = b[rng.integers(len(b), size=len(b))]
            found = dc.compare(a, b.astype(float) if sizes[0] == 5 else b, metric=metric)
            np.testing.assert_allclose(found.a_to_b, nearest_distances(a, b, metric), 1e-6)
            np.testing.assert_allclose(found.b_to_a, nearest_distances(b, a, metric), 1e-6)


@pytest.mark.parametrize("flat", [True, False])
def test_a_trial_takes_the_tree_only_where_it_prunes(rng, monkeypatch, flat):
    points = rng.random((16_000, 2)) @ rng.random((2, 24)) if flat else rng.random((16_000, 24))
    verdicts, beats = [], box_index.beats
    monkeypatch.setattr(box_index, "beats", lambda *x: verdicts.append(beats(*x)) or verdicts[-1])
    found = dc.compare(points[:8_000], points[8_000:])
    assert verdicts == ([True, True] if flat else [False])
    np.testing.assert_allclose(found.a_to_b[:99], nearest_distances(points[:99], points[8_000:]))


def test_stacks_of_small_clouds_are_each_brute_forces(rng):
    a, b = rng.random((300, 40, 5), np.float32), rng.random((300, 7, 5))
    expected = [brute_force(*pair, symmetric=True) for pair in zip(a, b, strict=True)]
    np.testing.assert_allclose(dc.chamfer_distance(a, b, symmetric=True), expected, 1e-12)
    assert dc.chamfer_distance(a[:0], b[:0]).shape == (0,)
    b[200, 3, 1] = np.nan
    with pytest.raises(ValueError, match=r"b\[200, 3, 1\] is nan"):
        dc.chamfer_distance(a, b)


def test_the_measures_on_the_fixture():
    found = dc.compare(FIXTURE_A, FIXTURE_B)
    assert (found.a_to_b.tolist(), found.b_to_a.tolist()) == ([0, 1], [0, 5, 2])
    assert (found.nearest_in_b.tolist(), found.nearest_in_a.tolist()) == ([0, 0], [0, 1, 0])
    assert (found.chamfer(), found.hausdorff(), found.hausdorff(symmetric=False)) == (1, 5, 1)
    assert found.hausdorff(percentile=50) == 2
    assert (found.precision(1), found.recall(1), found.f_score(1)) == (1, 1 / 3, 0.5)
    assert {name: found.chamfer(convention=name) for name in CONVENTION_VALUES} == pytest.approx(
        CONVENTION_VALUES
    )
    l1 = {"metric": "cityblock", "symmetric": True, "reduction": "mean"}
    assert dc.chamfer_distance(FIXTURE_A, FIXTURE_B, **l1) == 3.5


def test_a_comparison_refuses_a_metric_with_other_neighbours():
    with pytest.raises(ValueError, match="other neighbours"):
        dc.compare(FIXTURE_A, FIXTURE_B).chamfer(metric="cityblock")


def test_batches_are_arrays_or_lists_and_one_cloud_meets_each(rng):
    a, b = rng.random((4, 200, 3)), [rng.random((size, 3)) for size in (1, 50, 200, 400)]
    np.testing.assert_allclose(dc.chamfer_distance(a, b), [*map(brute_force, a, b, strict=True)])
    np.testing.assert_allclose(dc.chamfer_distance(a[0], b), [brute_force(a[0], y) for y in b])
    assert [len(each.b_to_a) for each in dc.compare(a, b)] == [1, 50, 200, 400]
    with pytest.raises(ValueError, match="4 clouds and b has 3"):
        dc.chamfer_distance(a, b[:3])


def test_point_cloud_utils_agrees(rng):
    """The values are those of its `chamfer_distance` and `hausdorff_distance`, at 0.34.0."""
    a, b = generated.torus(30_000, rng).astype(float), generated.box(20_000, rng).astype(float)
    assert dc.chamfer_distance(a, b, convention="pcu") == pytest.approx(0.6452057506467085)
    assert dc.compare(a, b).hausdorff() == pytest.approx(1.0547204811833526)


@pytest.mark.parametrize(("size", "dim"), [(200_000, 3), (20_000, 32)])
def test_memory_is_linear(rng, size, dim):
    a, b = rng.random((2, size, dim), np.float32)
    dc.compare(a[:5000], b[:5000])
    tracemalloc.start()
    found = dc.compare(a, b)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6
    np.testing.assert_allclose(found.a_to_b[:50], nearest_distances(a[:50], b), 1e-6)


@pytest.mark.parametrize("metric", METRICS)
def test_changing_a_comparisons_arrays_changes_no_measure(rng, metric):
    def measures(found):
        return found.chamfer(), found.hausdorff(), found.precision(0.02), found.recall(0.02)

    a, b = rng.random((2, 100, 2))
    found = dc.compare(a, b, metric=metric)
    found.a_to_b *= 1000
    found.b_to_a[:] = 0
    assert measures(found) == measures(dc.compare(a, b, metric=metric))
    np.testing.assert_allclose(found.a_to_b, 1000 * nearest_distances(a, b, metric))
