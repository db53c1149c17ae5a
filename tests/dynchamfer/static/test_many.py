"""`pairwise` is brute force's, and the pruned searches are `pairwise`'s, bit for bit."""

import io
import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
from distributed import Client
from joblib import parallel_config

import dynchamfer as dc
from dynchamfer.core.metrics import METRICS
from dynchamfer.search.clouds import join
from dynchamfer.search.many import blocks, grid, pruning
from dynchamfer.search.many.totals import all_totals, listed_totals
from tests.fixtures import brute_force


def blobs(rng, count, size=60, dim=3):
    """Ellipsoids that differ in shape and place, with between `size` and twice as many points."""
    clouds = [rng.normal(size=(rng.integers(size, 2 * size), dim)) for _ in range(count)]
    return [
        cloud / np.linalg.norm(cloud, axis=1)[:, None] * rng.random(dim) + rng.random(dim)
        for cloud in clouds
    ]


KINDS = {
    "blobs": lambda clouds: clouds,
    "twins": lambda clouds: [clouds[at % 37] for at in range(len(clouds))],
    "collapsed": lambda clouds: clouds[:1] * len(clouds),
    "lattice": lambda clouds: [np.round(2 * cloud[:4]) + 0.1 for cloud in clouds],
    "map": lambda clouds: [cloud + 5e6 for cloud in clouds],
    "stray": lambda clouds: [1e90 * clouds[0], 1e-90 * clouds[1], *clouds[2:]],
    "tiny": lambda clouds: [1e-140 * cloud for cloud in clouds],
    "flat": lambda clouds: [cloud[:, :2].astype(np.float32) for cloud in clouds],
    "line": lambda clouds: [cloud[:, :1] for cloud in clouds],
    "five axes": lambda clouds: [
        cloud.take([0, 1, 2, 0, 1], 1) * [1, 2, 1, 3, 4] for cloud in clouds
    ],
    "wide": lambda clouds: [np.tile(cloud[:20], 4) for cloud in clouds],
}
DEFINITIONS = [
    {"convention": "pytorch3d"},
    {"convention": "cd-l1"},
    {"metric": "euclidean", "symmetric": False, "reduction": "sum"},
    {"metric": "cityblock", "symmetric": True, "reduction": "sum"},
    {"metric": "cosine", "symmetric": True, "reduction": "mean"},
]


def scores_of(matrix, made):
    matrix = matrix + np.diag(np.full(len(matrix), np.inf))
    own = (matrix.argmin(axis=1) < made) == (np.arange(len(matrix)) < made)
    covered = set(matrix[:made, made:].argmin(axis=1))
    return matrix[made:, :made].min(axis=1).mean(), len(covered) / (len(matrix) - made), own.mean()


def assert_like_the_matrix(clouds, made, options, k=3):
    matrix = dc.pairwise(clouds, **options)
    scores = dc.generative_scores(clouds[:made], clouds[made:], **options)
    assert astuple(scores) == scores_of(matrix, made)
    for count in (2, made):
        values, rows = dc.nearest_clouds(clouds[:count], clouds[made:], k, **options)
        np.testing.assert_array_equal(rows, matrix[:count, made:].argsort(stable=True)[:, :k])
        np.testing.assert_array_equal(values, np.sort(matrix[:count, made:])[:, :k])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dim", [2, 3, 7, 50])
def test_pairwise_is_brute_forces(rng, dim, metric):
    a = [rng.normal(size=(size, dim)).astype(np.float32) for size in (1, 40, 300, 600)]
    b = [rng.normal(size=(size, dim)) for size in (9000, 2, 70)]
    b[2][20:] = b[2][0]
    for options in ({}, {"symmetric": True, "reduction": "mean"}):
        for others in (b, a):
            expected = [[brute_force(x, y, metric, **options) for y in others] for x in a]
            found = dc.pairwise(a, None if others is a else b, metric=metric, **options)
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("dim", [3, 4])
def test_filtering_and_the_walk_give_the_same_bits(rng, dim, metric):
    clouds = [np.round(cloud, 1) for cloud in blobs(rng, 10, 700, dim)] + blobs(rng, 10, 700, dim)
    block, (rows, columns) = blocks.Block(join(clouds), 0), np.indices((20, 20)).reshape(2, -1)
    listed = listed_totals(block, rows, block, columns, METRICS[metric])
    np.testing.assert_array_equal(listed, all_totals(block, block, METRICS[metric]).ravel())


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock"])
@pytest.mark.parametrize("kind", ["blobs", "lattice", "map", "stray", "flat", "line", "five axes"])
def test_the_bounds_are_below_the_totals_and_near_them(rng, kind, metric):
    block, chosen = blocks.Block(join(KINDS[kind](blobs(rng, 70, 200))), 0), METRICS[metric]
    shared = grid.make_grid([block.joined.part(2, 70)])
    lower = grid.lower_totals(shared, block, grid.make_field(shared, block, chosen), 70, chosen)
    totals = all_totals(block, block, chosen)
    assert (lower <= totals).all()
    assert np.median(lower / (totals + 1e-9)) > (0.1 if kind == "lattice" else 0.3)


@pytest.mark.parametrize("options", DEFINITIONS, ids=lambda each: next(iter(each.values())))
@pytest.mark.parametrize("kind", KINDS)
def test_pruned_searches_give_what_the_matrix_does(rng, kind, options):
    assert_like_the_matrix(KINDS[kind](blobs(rng, 110)), 50, options)


@pytest.mark.parametrize("options", DEFINITIONS[1:3], ids=["symmetric", "directed"])
@pytest.mark.parametrize("kind", ["blobs", "twins", "lattice", "wide"])
def test_blocks_change_nothing(rng, monkeypatch, kind, options):
    clouds = KINDS[kind](blobs(rng, 201))
    matrix = dc.pairwise(clouds, **options)
    monkeypatch.setattr(blocks, "_BLOCK_CLOUDS", 50)
    np.testing.assert_array_equal(dc.pairwise(clouds, **options), matrix)
    np.testing.assert_array_equal(dc.pairwise(clouds[:60], clouds, **options), matrix[:60])
    assert_like_the_matrix(clouds, 101, options, k=55)


def test_few_pairs_are_measured(rng, monkeypatch):
    measured, clouds = [], blobs(rng, 400, 200)
    (
        monkeypatch.setattr(pruning, "all_values", None),
        monkeypatch.setattr(pruning, "all_totals", None),
    )
    monkeypatch.setattr(
        pruning, "listed_totals", lambda *given: measured.extend(given[1]) or listed_totals(*given)
    )
    dc.generative_scores(clouds[:200], clouds[200:])
    assert len(measured) < 0.03 * 400**2


def test_memory_does_not_grow_with_the_pairs(rng, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CLOUDS", 200)
    clouds = rng.random((1600, 1, 3)) + 0.01 * rng.random((1600, 4, 3))
    dc.nearest_clouds(clouds[:200], clouds[:200])
    tracemalloc.start()
    _, rows = dc.nearest_clouds(clouds, clouds)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows.ravel().tolist() == list(range(1600))
    assert peak < 8 * 1600**2 / 3


def test_the_blocks_run_on_dask(rng, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CLOUDS", 50)
    clouds = blobs(rng, 200)
    expected = dc.generative_scores(clouds[:100], clouds[100:])
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None), parallel_config("dask"):
        monkeypatch.setattr(pruning._Search, "run", None)  # Only in this process.
        assert dc.generative_scores(clouds[:100], clouds[100:]) == expected


def test_a_long_call_shows_a_bar_on_a_terminal_only(rng, monkeypatch):
    monkeypatch.setattr("dynchamfer.core.progress._PATIENCE_SECONDS", 0)
    for is_terminal in (True, False):
        monkeypatch.setattr("sys.stderr", screen := io.StringIO())
        screen.isatty = lambda answer=is_terminal: answer
        dc.pairwise(blobs(rng, 3))
        assert ("searches" in screen.getvalue()) == is_terminal


def test_one_cloud_a_side_and_bad_input():
    assert astuple(dc.generative_scores([[0]], [[2]])) == (8, 1, 0)
    with pytest.raises(ValueError, match="k must be from 1 to 1"):
        dc.nearest_clouds([[[0]]], [[[0]]], 2)
    with pytest.raises(ValueError, match=r"reference\[1\]\[0, 0\] is nan"):
        dc.generative_scores([[[0]]], [[[0]], [[np.nan]]])
    with pytest.raises(ValueError, match="clouds_a has 1 coordinates a point, and clouds_b 2"):
        dc.pairwise([[[0]]], [[[0, 0]]])
