"""`ExactChamfer` in 3-d with a million points in A, a window of 100,000, read at each step."""

import itertools
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

import dynchamfer as dc
from benchmarks import peers
from benchmarks.timing import Row, best_seconds, print_table
from datasets import generated
from datasets.sources import Folders
from dynchamfer.core.inputs import Points
from dynchamfer.replay.baselines import IncrementalScan

_SIZE, _WINDOW = 1_000_000, 100_000
# Two turnovers of the window, so that the time includes every kind of rebuild.
_STEPS, _SCAN_STEPS = 2 * _WINDOW, 500


def _step_seconds(tracker: Any, ids: list[int], arrivals: Points, read: bool) -> float:
    started = perf_counter()
    for step, point in enumerate(arrivals):
        ids.append(tracker.insert_b(point))
        tracker.delete_b(ids[step])
        if read:
            tracker.value()
    return (perf_counter() - started) / len(arrivals)


def _scan_seconds(a: Points, b: Points) -> float:
    """The scan is spared its readings, and its quadratic start: it is handed the first matches."""
    scan = IncrementalScan(3)
    scan.insert_a(a)
    ids = scan._b.add(b[:_WINDOW]).tolist()
    nearest = dc.compare(a, b[:_WINDOW]).nearest_in_b
    scan._matches[:] = nearest
    scan._scores[:] = np.einsum("ij,ij->i", a, b[nearest]) - scan._b.halves[nearest]
    return _step_seconds(scan, ids, b[_WINDOW : _WINDOW + _SCAN_STEPS], read=False)


def _measure(label: str, a: Points, b: Points) -> Row:
    tracker = dc.ExactChamfer(3)
    ids_a, ids = tracker.insert_a(a), tracker.insert_b(b[:_WINDOW]).tolist()
    tracker.value()
    _step_seconds(tracker, ids, b[_WINDOW : _WINDOW + 10], read=True)
    step = _step_seconds(tracker, ids[10:], b[_WINDOW + 10 :], read=True)
    window = b[-_WINDOW:]
    np.testing.assert_allclose(tracker.value(), dc.chamfer_distance(a, window), rtol=1e-9)
    places = itertools.cycle([a + np.float32(0.001), a])

    def move_all() -> None:
        tracker.move(ids_a, next(places))
        tracker.value()

    move_all()
    rivals = itertools.chain(*peers.TREES.values())
    calls: dict[str, Any] = {"move": move_all, "static": partial(dc.chamfer_distance, a, window)}
    calls |= {str(index): partial(peer, a, window) for index, peer in enumerate(rivals)}
    seconds = best_seconds(calls)
    move, static = seconds.pop("move"), seconds.pop("static")
    return {
        "Input": label,
        "µs a step": 1e6 * step,
        "Fastest peer's recomputation / step": min(seconds.values()) / step,
        "Scan / step": _scan_seconds(a, b) / step,
        "Moving all of A, ms": 1e3 * move,
        "That / `chamfer_distance`": move / static,
    }


def rows(rng: np.random.Generator) -> Iterator[Row]:
    sizes = _SIZE, _WINDOW + _STEPS
    yield _measure("Uniform cube", *(rng.random((size, 3), np.float32) for size in sizes))
    yield _measure("Torus", *(generated.torus(size, rng) for size in sizes))


def run(folders: Folders) -> None:
    print_table("Exact maintenance, 3-d", rows(np.random.default_rng(0)))
