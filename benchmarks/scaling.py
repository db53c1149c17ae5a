"""How time and memory grow with the points, and how soon the estimator starts."""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

import dynchamfer as dc
from benchmarks.harness import replay_seconds
from benchmarks.timing import Row, best_seconds, print_table
from datasets import generated
from datasets.sources import Folders
from dynchamfer.core.inputs import Points
from dynchamfer.replay.methods import Method
from dynchamfer.replay.streams import sliding_window

_FIRST_ESTIMATE = """
import numpy as np, dynchamfer as dc
points = np.random.default_rng(0).random((2000, 3))
tracker = dc.DynamicChamfer(3)
tracker.insert_a(points[:1000]), tracker.insert_b(points[1000:]), tracker.estimate()
"""


def _filled(a: Points) -> dc.DynamicChamfer:
    tracker = dc.DynamicChamfer(a.shape[1], seed=0)
    tracker.insert_a(a)
    tracker.flush()
    return tracker


def _bytes_a_point(a: Points) -> float:
    """All that the tracker has allocated, spare room included, but for the coordinates."""
    tracemalloc.start()
    tracker = _filled(a)
    tracker.insert_b(a[:500] + 0.001)
    tracker.estimate()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return (held - tracker._store.points.nbytes) / len(a)


def _growth(rng: np.random.Generator) -> Iterator[Row]:
    for dim in (3, 128):
        for size in (10_000, 100_000, 1_000_000):
            a, b = rng.random((size, dim), np.float32), rng.random((10_000, dim), np.float32)
            _, update, query = replay_seconds(
                sliding_window(a, b, 500, 166), Method("stratified"), 3
            )
            yield {
                "Dimensions": dim,
                "Points in A": f"{size:,}",
                "µs an update": 1e6 * update / 2,
                "µs an estimate": 1e6 * query,
                "Bytes a point": _bytes_a_point(a),
            }


def _first_value(a: Points, b: Points) -> None:
    tracker = dc.ExactChamfer(a.shape[1])
    tracker.insert_a(a)
    tracker.insert_b(b)
    tracker.value()


def _cost(job: Callable[[], Any]) -> tuple[float, float]:
    """Seconds, and the peak of allocated bytes."""
    seconds = best_seconds({"job": job}, 0.1)["job"]
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak


def _tenfold(rng: np.random.Generator) -> Iterator[Row]:
    jobs: dict[str, Callable[[Points, Points], Any]] = {
        "`compare`": dc.compare,
        "`ExactChamfer`, fill and read": _first_value,
        "`DynamicChamfer`, fill A": lambda a, b: _filled(a),
    }
    pairs = [[generated.torus(size, rng) for _ in "ab"] for size in (500_000, 5_000_000)]
    for task, job in jobs.items():
        small, large = np.array([_cost(partial(job, *pair)) for pair in pairs])
        yield {
            "5 million 3-d points a set": task,
            "Seconds": large[0],
            "Over a tenth of them": large[0] / small[0],
            "Peak MB": large[1] / 1e6,
            "Over a tenth of them ": large[1] / small[1],
        }


def run(folders: Folders) -> None:
    rng = np.random.default_rng(0)
    print_table("Growth with the size of A", _growth(rng))
    print_table("Ten times the size", _tenfold(rng))
    a = rng.random((1_000_000, 3))
    _filled(a)
    subprocess.run([sys.executable, "-c", _FIRST_ESTIMATE], check=True)
    seconds = best_seconds(
        {
            "Insert and flush a million 3-d points": lambda: _filled(a),
            "Build SciPy's `cKDTree` on them": lambda: cKDTree(a),
            "A second process, from launch to first estimate": lambda: subprocess.run(
                [sys.executable, "-c", _FIRST_ESTIMATE], check=True
            ),
        },
        budget=0.1,
    )
    print_table("Start", ({"Task": task, "Seconds": time} for task, time in seconds.items()))
