"""Inputs that have broken other libraries, through every entry point."""

from functools import partial

import numpy as np
import pytest

import dynchamfer as dc
from tests.fixtures import CONVENTION_VALUES, FIXTURE_A, FIXTURE_B, brute_force, filled, value_of


def _tracked(kind, a, b, **options):
    return value_of(filled(kind, a, b, **options))


@pytest.fixture(params=["static", "exact", "estimate", "faiss"])
def chamfer(request):
    return {
        "static": dc.chamfer_distance,
        "exact": partial(_tracked, dc.ExactChamfer),
        "estimate": partial(_tracked, dc.DynamicChamfer),
        "faiss": partial(_tracked, partial(dc.DynamicChamfer, oracle="faiss-flat")),
    }[request.param]


def padded(first, dim, copies=1, dtype=np.float32):
    points = np.zeros((copies, dim), dtype)
    points[:, : np.size(first)] = first
    return points


@pytest.mark.parametrize("convention", CONVENTION_VALUES)
def test_conventions(chamfer, convention):
    expected = CONVENTION_VALUES[convention]
    assert chamfer(FIXTURE_A, FIXTURE_B, convention=convention) == pytest.approx(expected)


@pytest.mark.parametrize("dim", [3, 128])
def test_nothing_cancels(chamfer, rng, dim):
    assert chamfer(padded(512695, dim, 2000), padded(512804, dim, 2000)) == 109 * 2000
    cloud = 1e4 + rng.random((700, dim), np.float32)
    assert chamfer(cloud, cloud[::-1], symmetric=True) == 0


@pytest.mark.parametrize("dim", [3, 128])
def test_map_coordinates(chamfer, dim):
    a = padded((5e5, 5e6), dim, 100, float) + padded(1, dim) * np.arange(100)[:, None]
    b = a + padded((0, 0.01), dim, 1, float)
    assert chamfer(a, b, reduction="mean") == pytest.approx(0.01, abs=1e-8)


def test_small_types_do_not_overflow(chamfer):
    assert chamfer(np.uint8([[10]]), np.uint8([[250]])) == 240
    assert chamfer(np.float16([[0]]), np.float16([[300]]), metric="sqeuclidean") == 90_000


def test_tiny_and_huge_coordinates_together(chamfer):
    assert chamfer([[1e-9], [1e9]], [[2e-9], [1e9]]) == pytest.approx(1e-9, abs=0)
    assert chamfer([[-0.0], [1e100]], [[0.0], [-1e100]]) == 1e100


def test_layout_in_memory_makes_no_difference(chamfer, rng):
    a, b = rng.random((2, 100, 3))
    frozen = a.copy()
    frozen.flags.writeable = False
    for form in (a.T.copy().T, a.repeat(2, 1)[:, ::2], frozen, a.astype(">f8"), a.tolist()):
        assert chamfer(form, b) == pytest.approx(brute_force(a, b), rel=1e-12)
    assert chamfer(np.broadcast_to(a[0], (5, 3)), b) == pytest.approx(5 * brute_force(a[:1], b))


@pytest.mark.parametrize("dim", [3, 20])
def test_a_hundred_thousand_copies(dim):
    a, b = padded(0, dim, 100_000), padded((3, 4), dim, 100_000)
    assert dc.chamfer_distance(a, b) == _tracked(dc.ExactChamfer, a, b) == 500_000
    assert _tracked(dc.DynamicChamfer, a, b) == 500_000
    estimate = filled(dc.DynamicChamfer, a, b, oracle="faiss-ivf").estimate()
    assert estimate.value == pytest.approx(500_000)


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        ([[0, 0], [1, np.nan]], ValueError, r"\[1, 1\] is nan"),
        ([[0, 0], [-np.inf, 0]], ValueError, r"\[1, 0\] is -inf"),
        ([[0, 0], [1e101, 0]], ValueError, "at most 1e"),
        (np.empty((0, 2)), ValueError, "empty"),
        ([[0, 0, 0]], ValueError, "coordinates a point|must have shape"),
        ([[0, 0], [1]], ValueError, "rows of one length"),
        ([["0", "1"]], TypeError, "real numbers"),
        ([[1j, 0]], TypeError, "real numbers"),
        ([[2**53 + 1, 0]], ValueError, "would round"),
        (np.ma.masked_equal([[0, 1]], 1), ValueError, "masked"),
    ],
)
def test_bad_points_are_named(chamfer, bad, error, message):
    with pytest.raises(error, match=message):
        chamfer([[0, 0]], bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "l2"}, "metric must be one of"),
        ({"reduction": "max"}, "reduction must be one of"),
        ({"convention": "pcl"}, "convention must be one of"),
        ({"convention": "pcu", "symmetric": False}, "leave those out"),
    ],
)
def test_bad_options_are_named(chamfer, options, message):
    with pytest.raises(ValueError, match=message):
        chamfer(FIXTURE_A, FIXTURE_B, **options)
