import numpy as np
import pytest
from scipy.spatial.distance import cdist

import dynchamfer as dc
from dynchamfer.search.clouds import whole
from dynchamfer.search.products import index
from dynchamfer.search.products.bounds import ENDLESS
from dynchamfer.search.products.codebook import Codebook, Form


def _shifted(points, by):
    points[: len(points) // 8] += by
    return points


def _with_outliers(rng, size):
    points = rng.normal(size=size)
    points[::97] *= 10.0 ** rng.integers(-30, 31, (len(points[::97]), 1))
    return points


def _clusters(rng, size, count, spread):
    centres = rng.normal(size=(count, size[1]))
    return centres[rng.integers(count, size=size[0])] + spread * rng.normal(size=size)


# The first eighth of the rows are the queries.
KINDS = {
    "Gaussian": lambda rng, size: rng.normal(size=size),
    "signs, which fill every sum": lambda rng, size: (
        rng.choice([-1, 1], (size[0], 1)) + 0.05 * rng.normal(size=size)
    ),
    "far queries": lambda rng, size: _shifted(rng.normal(size=size), 1e4),
    "outliers": _with_outliers,
    "heavy tails": lambda rng, size: rng.standard_cauchy(size),
    "sparse": lambda rng, size: 1.0 * (rng.random(size) < 3 / size[1]),
    "mixed scales": lambda rng, size: rng.normal(size=size) * np.logspace(-3, 3, size[1]),
    "tight clusters": lambda rng, size: _clusters(rng, size, 3, 1e-5),
    "clusters in clusters": lambda rng, size: (
        _clusters(rng, size, 2, 0) + 1e-3 * _clusters(rng, size, 2, 1e-3)
    ),
    "far from the origin": lambda rng, size: 1e5 + rng.normal(size=size),
    "tiny": lambda rng, size: 1e-18 * rng.normal(size=size),
}


def _split(points):
    return np.split(np.ascontiguousarray(points), [len(points) // 8])


def _assert_nearest(found, a, b):
    costs = cdist(a, b, "sqeuclidean")
    np.testing.assert_allclose(found.costs, costs.min(axis=1), 1e-12)
    np.testing.assert_allclose(found.costs, costs[np.arange(len(a)), found.rows], 1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", [Form.BYTES, Form.PAIRS])
def test_no_bound_rules_out_the_nearest(rng, kind, form):
    for dim, dtype in ((9, np.float64), (131, np.float32), (258, np.float64)):
        a, b = _split(KINDS[kind](rng, (1900, dim)).astype(dtype))
        found, unsettled = Codebook(whole(b), form).search(b, whole(a[:70]), ENDLESS)
        assert not unsettled
        _assert_nearest(found, a[:70], b)


@pytest.mark.parametrize("kind", KINDS)
def test_no_bound_along_the_axes_rules_out_the_nearest(rng, kind):
    flat = KINDS[kind](rng, (1400, 30)) @ rng.normal(size=(30, 201))
    noise = 0.02 * np.median(np.abs(flat - np.median(flat, axis=0))) * rng.normal(size=flat.shape)
    a, b = _split((flat + noise).astype(np.float32))
    book = Codebook(whole(b), Form.AXES)
    assert book.form is Form.AXES
    _assert_nearest(book.search(b, whole(a), ENDLESS)[0], a, b)


def test_points_that_fill_their_space_get_no_axes(rng):
    assert Codebook(whole(rng.normal(size=(1200, 400))), Form.AXES).form is not Form.AXES


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_left_unsettled_is_searched_again(rng, kind):
    a, b = _split(KINDS[kind](rng, (8400, 20)).astype(np.float32))
    _assert_nearest(index.nearest(whole(a), whole(b[:2000])), a, b[:2000])


def test_clusters_are_searched_apart_and_never_measured_whole(rng, monkeypatch):
    a, b = _split(KINDS["tight clusters"](rng, (4000, 40)))
    searches, search = [], Codebook.search

    def record(book, targets, queries, patience):
        searches.append((book.size, patience))
        return search(book, targets, queries, patience)

    monkeypatch.setattr(Codebook, "search", record)
    _assert_nearest(index.nearest(whole(a), whole(b)), a, b)
    sizes, patiences = zip(*searches, strict=True)
    assert ENDLESS not in patiences
    assert sum(size for size in sizes if size < len(b)) == len(b)


@pytest.mark.parametrize("dim", [16, 400])
def test_an_oracle_stays_exact_as_its_points_change_kind(rng, monkeypatch, dim):
    monkeypatch.setattr(index, "first_form", lambda *sizes: Form.AXES if dim > 128 else Form.BYTES)
    turn, oracle = rng.normal(size=(16, dim)), dc.ExactOracle(dim, "euclidean")
    points, size = np.empty((0, dim)), 1200
    for kind in ("Gaussian", "tight clusters", "outliers"):
        a, b = np.split(KINDS[kind](rng, (40 + size, 16)) @ turn, [40])
        for part in np.split(b, 12 if len(points) else 1):
            if len(points):
                oracle.remove(np.arange(len(part)) + len(points) - size)
            oracle.add(np.arange(len(part)) + len(points), part)
            points = np.vstack([points, part])
            gaps = np.linalg.norm(a - points[oracle.nearest(a)], axis=1)
            np.testing.assert_allclose(gaps, cdist(a, points[-size:]).min(axis=1), 1e-12)
