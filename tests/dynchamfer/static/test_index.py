import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import dynchamfer as dc
from dynchamfer.search.boxes import index as box_index
from dynchamfer.search.products import index as product_index
from tests.fixtures import METRICS, brute_force, filled


@pytest.mark.parametrize("metric", [*METRICS, "cosine"])
@pytest.mark.parametrize(("size", "dim"), [(20, 2), (3000, 3), (700, 40)])
def test_an_index_stands_for_its_cloud(rng, size, dim, metric):
    a, b = rng.normal(size=(2, size, dim)).astype(np.float32)
    index, table = dc.Index(b, metric=metric), cdist(a, b, metric)
    distances, rows = index.nearest(a)
    np.testing.assert_allclose(distances, table.min(axis=1), atol=1e-14)
    np.testing.assert_array_equal(rows, table.argmin(axis=1))
    assert index.nearest(a[5]) == (distances[5], rows[5])
    assert dc.chamfer_distance(index, a) == pytest.approx(table.min(axis=0).sum())
    assert dc.chamfer_distance([a, a[:9]], index)[1] == pytest.approx(distances[:9].sum())
    np.testing.assert_array_equal(dc.compare(a, index).nearest_in_a, table.argmin(axis=0))
    for other in ("cityblock", "cosine"):
        value = dc.chamfer_distance(a.astype(float), index, metric=other)
        assert value == pytest.approx(brute_force(a, b, other))


@pytest.mark.parametrize("dim", [3, 40])
def test_an_index_stands_for_its_batch(rng, dim):
    a, *clouds = (rng.random((size, dim)) for size in (50, 1, 700, 33))
    index = pickle.loads(pickle.dumps(dc.Index(clouds, metric="cosine")))
    there = [brute_force(a, cloud, "cosine") for cloud in clouds]
    back = [brute_force(cloud, a, "cosine") for cloud in clouds]
    assert dc.chamfer_distance(a, index) == pytest.approx(there)
    assert dc.chamfer_distance(index, a) == pytest.approx(back)
    assert dc.chamfer_distance([a] * 3, index) == pytest.approx(there)
    assert [each.chamfer() for each in dc.compare(index, dc.Index(a))] == pytest.approx(back)
    assert index.nearest(a)[0].sum(axis=1) == pytest.approx(there)
    assert index.nearest(a[:0])[1].shape == (3, 0)
    np.testing.assert_array_equal(dc.pairwise(index), dc.pairwise(clouds, metric="cosine"))


@pytest.mark.parametrize("dim", [3, 100])
def test_threads_share_what_was_built_once(rng, monkeypatch, dim):
    b, *queries = rng.random((9, 2000, dim))
    index, expected = dc.Index(b), [dc.chamfer_distance(a, b) for a in queries]
    built = []
    for module, name in ((box_index, "build_tree"), (product_index, "Codebook")):
        original = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *given, f=original: built.append(given[0]) or f(*given)
        )
    b[:] = 0  # The index has its own copy.
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda a: dc.chamfer_distance(a, index), queries)) == expected
    assert len(built) == (len(queries) if dim == 3 else 0)


def test_it_gives_back_its_points_and_knows_their_names():
    table = pd.DataFrame({"x": [0.0, 3], "y": [1.0, 4]})
    index, swapped = dc.Index(table, metric="cosine"), table[["y", "x"]]
    assert dc.chamfer_distance(swapped, index) == dc.chamfer_distance(index, swapped) == 0
    assert dc.chamfer_distance(dc.Index([swapped]), index) == [0]
    assert index.nearest(swapped)[0].tolist() == [0, 0]
    tracker = filled(dc.ExactChamfer, np.asarray(index), index)
    np.testing.assert_array_equal(tracker.points(tracker.ids_b), table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dc.Index([]), "empty"),
        (lambda: dc.Index(np.empty((0, 5, 3))), "no clouds"),
        (lambda: dc.Index([[[1]], [[1, 2]]]), r"and clouds\[1\] 2"),
        (lambda: dc.Index(np.ones((8, 3, 99))), "channels-first"),
        (lambda: dc.Index([[[1]], [[1], [0]]], metric="cosine"), r"clouds\[1\]\[1\] is a zero"),
        (lambda: dc.chamfer_distance([[1]], dc.Index([[0]]), metric="cosine"), "zero vector"),
        (lambda: dc.Index([[1]], metric="l2"), "metric must be"),
        (lambda: dc.Index([[1]]).nearest([[np.nan]]), r"points\[0, 0\] is nan"),
        (lambda: dc.Index([[1]]).nearest([[1, 2]]), "must have shape"),
        (lambda: dc.chamfer_distance([[1, 2]], dc.Index([[[1]]])), "a has 2 coordinates"),
        (lambda: dc.chamfer_distance([[1]], dc.Index([[1]]), b_lengths=1), "no padding"),
        (
            lambda: dc.compare(*(dc.Index([[1]], metric=each) for each in METRICS[:2])),
            "give metric",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
