"""The FAISS oracles: speed and bias with a million points in B, and the cost of their updates."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import numpy as np

import dynchamfer as dc
from benchmarks.harness import available
from benchmarks.timing import Row, print_table
from datasets.pair import Pair
from datasets.sources import Folders
from dynchamfer.core.inputs import Points
from dynchamfer.oracles import ORACLES

_ESTIMATES = 30
_FAISS = [name for name in ORACLES if name != "exact"]


def _large_b(pair: Pair) -> Iterator[Row]:
    """The last tenth of B is held back, and replaces a stand-in tenth after the index is built."""
    kept, exact = len(pair.a) * 9 // 10, None
    # The stand-ins are other vectors, with their halves swapped, so that none is a duplicate.
    stand_ins = np.roll(pair.a[kept:], pair.a.shape[1] // 2, axis=1)
    for name, oracle in (ORACLES | {"FaissHNSW(ef_search=16)": dc.FaissHNSW(ef_search=16)}).items():
        started = perf_counter()
        tracker = dc.DynamicChamfer(pair.a.shape[1], oracle=oracle, seed=0)
        tracker.insert_a(pair.b)
        tracker.insert_b(pair.a[:kept])
        old = tracker.insert_b(stand_ins)
        tracker.flush()
        built = perf_counter() - started
        for start in range(0, len(old), 1_000):
            tracker.delete_b(old[start : start + 1_000])
            tracker.insert_b(pair.a[kept + start : kept + start + 1_000])
            tracker.flush()
        values, seconds = [], []
        for _ in range(_ESTIMATES):
            started = perf_counter()
            values.append(tracker.estimate().value)
            seconds.append(perf_counter() - started)
        time = statistics.median(seconds)
        exact = exact or (time, sum(values))  # One seed draws the same points under each oracle.
        yield {
            "Oracle": f"`{name}`",
            "Build, s": built,
            "Estimate, ms": 1e3 * time,
            "Exact / this": exact[0] / time,
            "Added bias %": 100 * (sum(values) / exact[1] - 1),
        }


def _update_seconds(name: str, points: Points, size: int) -> float:
    """Over a whole cycle from one rebuild to the next, with a flush after every update."""
    tracker = dc.DynamicChamfer(points.shape[1], oracle=name, seed=0)
    ids = tracker.insert_b(points[:size]).tolist()
    tracker.flush()
    steps = size // 2 + 1
    started = perf_counter()
    for step in range(steps):
        tracker.insert_b(points[size + step])
        tracker.flush()
        tracker.delete_b(ids[step])
        tracker.flush()
    return (perf_counter() - started) / (2 * steps)


def _resident_megabytes() -> float:
    """FAISS allocates outside Python, so ask Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def _turnovers(name: str, points: Points, window: int = 5_000) -> list[float]:
    """The process's memory at its highest in turnovers 6 to 10, and in 46 to 50."""
    tracker, batch = dc.DynamicChamfer(points.shape[1], oracle=name, seed=0), window // 10
    batches, peaks = [], [0.0] * 10
    for turn in range(500):
        start = turn * batch % (len(points) - batch)
        batches.append(tracker.insert_b(points[start : start + batch]))
        if len(batches) > 10:
            tracker.delete_b(batches.pop(0))
        tracker.flush()
        peaks[turn // 50] = max(peaks[turn // 50], _resident_megabytes())
    return [peaks[1], peaks[-1]]


def _updates(points: Points) -> Iterator[Row]:
    large = min(100_000, len(points) * 6 // 10)
    for name in _FAISS:
        _update_seconds(name, points, 600)
        seconds = [_update_seconds(name, points, size) for size in (large // 10, large)]
        early, late = _turnovers(name, points)
        yield {
            "Oracle": f"`{name}`",
            f"µs an update, {large // 10:,} in B": 1e6 * seconds[0],
            f"{large:,} in B": 1e6 * seconds[1],
            "Ratio": seconds[1] / seconds[0],
            "MB gained from turnover 10 to 50": late - early,
        }


def run(folders: Folders) -> None:
    for _, pair in available(["sift"], folders):
        print_table(f"Oracles with {len(pair.a):,} vectors in B: {pair.label}", _large_b(pair))
        print_table(f"Oracle updates: {pair.label}", _updates(pair.a))
