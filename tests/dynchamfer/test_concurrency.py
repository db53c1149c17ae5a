import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dynchamfer as dc
from tests.fixtures import filled, true_value, value_of

KINDS = [dc.DynamicChamfer, dc.ExactChamfer]


@pytest.mark.parametrize("kind", KINDS)
def test_threads_may_share_a_tracker(rng, kind):
    tracker = filled(kind, *rng.random((2, 300, 3)))

    def work(points):
        kept = []
        for point in points:
            kept.append(tracker.insert_a(point))
            tracker.delete_b(tracker.insert_b(point + 1))
            value_of(tracker)
        return kept

    batches = rng.random((4, 150, 3))
    with ThreadPoolExecutor(4) as pool:
        ids = np.concatenate(list(pool.map(work, batches)))
    np.testing.assert_array_equal(tracker.points(ids), np.concatenate(batches))
    assert value_of(tracker) == pytest.approx(true_value(tracker), rel=1e-12)


def interrupted(work, lines):
    """Raises Ctrl-C at the library's so-manyth line. Tells whether `work` got that far."""

    def trace(frame, event, _):
        nonlocal lines
        if event == "line" and frame.f_globals.get("__name__", "").startswith("dynchamfer."):
            lines -= 1
            if lines == 0:
                raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dim", [3, 20])
def test_ctrl_c_at_any_line_leaves_a_tracker_consistent(rng, kind, dim):
    a, b, more = rng.random((3, 100, dim), np.float32)

    def work():
        tracker.move(0, more[0])
        value_of(tracker)
        tracker.insert_b(more.astype(float) + 1e-9)
        tracker.delete_a([1, 2])
        value_of(tracker)

    for lines in range(1, 10_000):
        tracker = filled(kind, a, b)
        value_of(tracker)
        if lines == 1:
            work()  # Compiles, which is slow under a tracer.
        elif not interrupted(work, lines - 1):
            break
        assert (tracker.size_a, tracker.size_b) in [(100, 100), (100, 200), (98, 200)]
        assert value_of(tracker) == pytest.approx(true_value(tracker), rel=1e-6)
    assert 100 < lines < 9_999


def test_a_forked_child_can_search_after_its_parent(rng):
    a, b = rng.random((2, 50_000, 3))
    expected = dc.chamfer_distance(a, b)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(dc.chamfer_distance, (a, b)).get(timeout=120) == expected
