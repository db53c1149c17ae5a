"""What `DynamicChamfer` and `ExactChamfer` have in common."""

import math
import pickle
import tracemalloc

import numpy as np
import pytest

import dynchamfer as dc
from tests.fixtures import FIXTURE_A, FIXTURE_B, METRICS, filled, true_value, value_of

pytestmark = pytest.mark.parametrize("kind", [dc.DynamicChamfer, dc.ExactChamfer])


def test_ids_come_from_one_counter_and_are_never_reused(kind):
    tracker = kind(2)
    first, batch = tracker.insert_a([0, 0]), tracker.insert_b([[1, 1], [2, 2]])
    assert (type(first), first, batch.dtype, batch.tolist()) == (int, 0, np.int64, [1, 2])
    tracker.delete_b(2)
    assert tracker.insert_a([3, 3]) == 3
    assert (tracker.ids_a.tolist(), tracker.ids_b.tolist()) == ([0, 3], [1])
    assert (tracker.size_a, tracker.size_b, tracker.points(3).tolist()) == (2, 1, [3, 3])


def test_coordinates_are_copied_and_never_rounded(kind):
    points = np.float32([[1], [2]])
    tracker = filled(kind, points[:1], points[1:])
    points[:] = 0
    assert value_of(tracker) == 1
    tracker.insert_b([1 + 2**-40])
    assert value_of(tracker) == 2**-40


@pytest.mark.parametrize(
    ("call", "arguments", "error", "message"),
    [
        ("insert_a", [[[0, 0, 0], [0, np.nan, 0]]], ValueError, r"points\[1, 1\] is nan"),
        ("insert_b", [[0, 0]], ValueError, "must have shape"),
        ("delete_a", [[0, 99]], KeyError, "unknown id 99"),
        ("delete_a", [-1], KeyError, "unknown id -1"),
        ("delete_a", [2], KeyError, "id 2 is in B"),
        ("delete_b", [[2, 3, 2]], ValueError, "id 2 is given more than once"),
        ("delete_b", [[2.0]], TypeError, "integers"),
        ("delete_a", [True], TypeError, "integers"),
        ("move", [[0, 1], [[5, 5, 5], [np.inf, 0, 0]]], ValueError, "is inf"),
        ("move", [[0, 0], np.ones((2, 3))], ValueError, "more than once"),
        ("move", [[0, 1], [5, 5, 5]], ValueError, "one point per id"),
        ("points", [[7]], KeyError, "unknown id 7"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(kind, call, arguments, error, message):
    tracker = filled(kind, FIXTURE_A, FIXTURE_B)
    before = pickle.dumps(tracker)
    with pytest.raises(error, match=message):
        getattr(tracker, call)(*arguments)
    assert pickle.dumps(tracker) == before
    assert value_of(tracker) == 1


def test_a_set_may_empty_and_refill(kind):
    tracker = filled(kind, FIXTURE_A, FIXTURE_B)
    assert value_of(tracker) == 1
    tracker.delete_b(tracker.ids_b)
    with pytest.raises(ValueError, match="B is empty"):
        value_of(tracker)
    tracker.insert_b([4, 0, 0])
    assert value_of(tracker) == 7


@pytest.mark.parametrize(("copies", "expected"), [(1, math.sqrt(2)), (2, 1)])
def test_deleting_a_point_leaves_those_that_share_its_coordinates(kind, copies, expected):
    tracker = filled(kind, [[0, 0, 0]], [[1, 0, 0]] * copies + [[1, 1, 0], [1, 2, 0]])
    assert value_of(tracker) == 1
    tracker.delete_b(1)
    assert value_of(tracker) == expected


@pytest.mark.parametrize("dim", [3, 20])
def test_a_huge_outlier_leaves_no_trace(kind, rng, dim):
    tracker = filled(kind, *rng.random((2, 500, dim)), metric="sqeuclidean")
    before, outlier = value_of(tracker), tracker.insert_a(np.full(dim, 1e90))
    assert value_of(tracker) > 1e180
    tracker.delete_a(outlier)
    assert value_of(tracker) == pytest.approx(before, rel=1e-14)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("dim", [2, 3, 12])
def test_single_updates_on_larger_sets_follow_brute_force(kind, rng, metric, symmetric, dim):
    options = {"metric": metric, "symmetric": symmetric}
    tracker = filled(kind, *rng.standard_normal((2, 400, dim)), **options)
    for step in range(600):
        side, point = "ab"[rng.integers(2)], rng.standard_normal(dim).round(1) + step / 200
        chosen = rng.choice(getattr(tracker, f"ids_{side}"))
        if step % 3 == 0:
            tracker.move(chosen, point)
        elif step % 3 == 1:
            getattr(tracker, f"insert_{side}")(point)
        else:
            getattr(tracker, f"delete_{side}")(chosen)
        tracker.flush()
        if step % 60 == 59:
            assert value_of(tracker) == pytest.approx(true_value(tracker, **options), rel=1e-12)


def test_memory_is_bounded_over_a_million_drifting_steps(kind, rng):
    stream = rng.random((1_000_020, 3)) + np.arange(1_000_020)[:, None]
    tracker = filled(kind, rng.random((50, 3)), stream[:20])
    for step, point in enumerate(stream[20:]):
        tracker.delete_b(tracker.insert_b(point) - 20)
        if step % 50 == 0:
            tracker.flush()
        if step == 900_000:
            tracemalloc.start()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200_000
    assert len(tracker._store.points) < 200
    assert value_of(tracker) == pytest.approx(true_value(tracker), rel=1e-12)
