"""Error and interval coverage over 1,000 seeded runs on one window of each data set."""

from collections.abc import Iterator

import numpy as np

import dynchamfer as dc
from benchmarks.harness import available
from benchmarks.timing import Row, print_table
from datasets import PAPER_SETS
from datasets.sources import Folders
from dynchamfer.core.inputs import Points
from dynchamfer.replay.streams import with_outlier
from experiments.protocols import FIXED_A, Protocol

_RUNS = 1_000
# A tree over more points takes about a second, so it serves five runs.
_MOST_POINTS_FOR_A_SHIFT_EACH, _RUNS_A_SHIFT = 200_000, 5


def _measure(label: str, a: Points, b: Points, metric: str, samples: int) -> Iterator[Row]:
    spoiled = with_outlier(a)
    repeats = 1 if len(a) <= _MOST_POINTS_FOR_A_SHIFT_EACH else _RUNS_A_SHIFT
    results: list[list[tuple[float, ...]]] = [[], []]
    for seed in range(_RUNS // repeats):
        tracker = dc.DynamicChamfer(a.shape[1], metric=metric, seed=seed)
        tracker.insert_b(b)
        for found, arrivals in zip(results, (a, spoiled[-1]), strict=True):
            tracker.insert_a(arrivals)
            for _ in range(repeats):
                ours = tracker.estimate(samples)
                others = (tracker.estimate(samples, method=m) for m in ("importance", "uniform"))
                found.append((ours.low, ours.high, ours.value, *map(float, others)))
    for case, points, found in zip(("no", "yes"), (a, spoiled), results, strict=True):
        low, high, *values = np.array(found).T / dc.chamfer_distance(points, b, metric=metric) - 1
        rms = [100 * float(np.sqrt(np.mean(errors**2))) for errors in values]
        yield {
            "Data": label,
            "Metric": metric,
            "Outlier": case,
            "Coverage %": 100 * float(np.mean((low <= 1e-12) & (high >= -1e-12))),
            "Half-width / RMS": 100 * float(np.median(high - low)) / 2 / rms[0],
            **dict(zip(("RMS %", "`importance` RMS %", "`uniform` RMS %"), rms, strict=True)),
        }


def _rows(folders: Folders) -> Iterator[Row]:
    for name, pair in available(("kitti", *PAPER_SETS), folders):
        window, _, samples = FIXED_A.get(name, Protocol(len(pair.b), 0, 200))
        for metric in ("euclidean", "sqeuclidean"):
            yield from _measure(pair.label, pair.a, pair.b[-window:], metric, samples)


def run(folders: Folders) -> None:
    print_table("Coverage of the 95% interval", _rows(folders))
