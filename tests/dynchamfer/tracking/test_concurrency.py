import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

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


def test_a_tracker_goes_to_a_child_by_the_default_start_method(rng):
    tracker = filled(dc.ExactChamfer, *rng.random((2, 300, 3)))
    with multiprocessing.Pool(1) as pool:
        assert pool.apply_async(dc.ExactChamfer.value, (tracker,)).get(120) == tracker.value()


FORKING = """
import os, signal, numpy as np
points = np.random.default_rng(0).random((3000, 64), np.float32)

def use_oracles():
    import dynchamfer as dc
    for factory in (dc.FaissFlat(), dc.FaissIVF(), dc.FaissHNSW()):
        oracle = factory(64, "euclidean")
        oracle.add(np.arange(3000), points)
        oracle.remove([2999])
        assert np.mean(oracle.nearest(points[:500]) == np.arange(500)) > 0.9

{parent}
if os.fork() == 0:
    signal.alarm(120)
    use_oracles()
    os._exit(0)
print(os.wait()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("parent", ["use_oracles()", "import faiss; faiss.knn(points, points, 1)"])
def test_faiss_oracles_work_in_a_forked_child(parent):
    assert subprocess.check_output([sys.executable, "-c", FORKING.format(parent=parent)]) == b"0\n"


@pytest.mark.parametrize("factory", [dc.Certified(0.0), dc.FaissFlat()])
def test_ctrl_c_at_any_line_leaves_an_oracle_consistent(rng, factory):
    """An oracle takes in removals as it answers, after a tracker's flush has ended."""
    points = rng.random((100, 3))
    for lines in range(10_000):
        oracle = factory(3, "euclidean")
        oracle.add(np.arange(100), points)
        oracle.remove(np.arange(5))
        if lines and not interrupted(partial(oracle.nearest, points), lines):
            break
        np.testing.assert_array_equal(
            oracle.nearest(points), 5 + cdist(points, points[5:]).argmin(axis=1)
        )
    assert 20 < lines < 9_999


@pytest.mark.skipif(sys.platform == "win32", reason="sets a timer")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dim", [3, 64])
def test_real_interrupts_leave_the_right_value(kind, dim):
    """In a process of its own, since a failure may be a crash."""
    subprocess.run(
        [sys.executable, "-m", "tests.interrupts", kind.__name__, str(dim), "300"],
        check=True,
        timeout=600,
    )
