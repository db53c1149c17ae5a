"""The intervals' coverage and width, and the calls that a target error takes."""

from collections.abc import Callable, Iterator

import numpy as np

import dynchamfer as dc
from benchmarks.harness import available
from benchmarks.timing import Row, print_table
from datasets import PAPER_SETS, adversarial, generated
from datasets.sources import Folders
from dynchamfer.core.inputs import Floats, Points
from dynchamfer.replay.streams import with_outlier
from experiments.protocols import FIXED_A

_RUNS, _TARGET_RUNS = 1_000, 40
_METRICS = ("euclidean", "sqeuclidean")
Reading = Callable[[dc.DynamicChamfer], dc.Estimate]


def _runs(a: Points, b: Points, metric: str, runs: int, *readings: Reading) -> Floats:
    """[reading, (value, low, high, calls), run], with the first three over the truth."""
    shifts = runs // (10 if a.size < 10**7 else 50) or 4
    found = []
    for seed in range(shifts):
        tracker = dc.DynamicChamfer(a.shape[1], metric=metric, seed=seed)
        tracker.insert_a(a), tracker.insert_b(b)
        found += [[read(tracker) for read in readings] for _ in range(runs // shifts)]
    table = np.array([[(e.value, e.low, e.high, e.oracle_calls) for e in run] for run in found])
    table[..., :3] /= dc.chamfer_distance(a, b, metric=metric)
    return table.transpose(1, 2, 0)


def _coverage(low: Floats, high: Floats) -> float:
    return 100 * float(np.mean((low <= 1 + 1e-12) & (high >= 1 - 1e-12)))


def _half_width(low: Floats, high: Floats) -> float:
    return 50 * float(np.median(high - low))


def _windows(folders: Folders) -> Iterator[tuple[str, Points, Points, int]]:
    for name, pair in available((*PAPER_SETS, "kitti"), folders):
        window, samples = (
            (FIXED_A[name].window, FIXED_A[name].samples) if name in FIXED_A else (0, 200)
        )
        yield pair.label, pair.a, pair.b[-window:], samples


def _real_row(a: Points, b: Points, metric: str, samples: int) -> Row:
    readings = dc.DynamicChamfer.estimate, lambda tracker: tracker.estimate(samples)
    (_, low, high, _), (values, *_) = _runs(a, b, metric, _RUNS, *readings)
    return {
        "Coverage %": _coverage(low, high),
        "Half-width %": _half_width(low, high),
        "RMS %": 100 * float(np.sqrt(np.mean((values - 1) ** 2))),
    }


def _real(folders: Folders) -> Iterator[Row]:
    for label, a, b, samples in _windows(folders):
        for case, points, metric in (
            ("Clean", a, "euclidean"),
            ("Outlier", with_outlier(a), "euclidean"),
            ("Squared", a, "sqeuclidean"),
        ):
            yield {"Data": label, "Case": case, **_real_row(points, b, metric, samples)}


def _built_to_break() -> Iterator[Row]:
    for name, make in adversarial.CASES.items():
        row: Row = {"Input": name.capitalize()}
        for metric, mark in zip(_METRICS, ("", ", squared"), strict=True):
            a, b = make(np.random.default_rng(1))
            ((_, low, high, _),) = _runs(a, b, metric, _RUNS, dc.DynamicChamfer.estimate)
            row |= {f"Coverage %{mark}": _coverage(low, high)}
            row |= {f"Half-width %{mark}": _half_width(low, high)}
        yield row


def _targets(folders: Folders) -> Iterator[Row]:
    one, other = (generated.torus(1_000_000, np.random.default_rng(seed)) for seed in (0, 1))
    for label, a, b, _ in (*_windows(folders), ("Two tori", one, other, 0)):
        targeted, guaranteed = _runs(
            a,
            b,
            "euclidean",
            _TARGET_RUNS,
            lambda tracker: tracker.estimate(rel_error=0.01),
            lambda tracker: tracker.estimate_with_guarantee(0.1),
        )
        yield {
            "Data": label,
            "Points in A": len(a),
            "`rel_error=0.01`, median calls": int(np.median(targeted[3])),
            "Most": int(targeted[3].max()),
            "Worst error %": 100 * float(np.abs(targeted[0] - 1).max()),
            "Guarantee of 0.1, most calls": int(guaranteed[3].max()),
        }


def run(folders: Folders) -> None:
    print_table("The 95% interval at 200 calls", _real(folders))
    print_table("On inputs built to break it", _built_to_break())
    print_table("Calls for a target error", _targets(folders))
