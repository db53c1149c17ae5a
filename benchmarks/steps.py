"""A step of the paper's protocol: the estimator and `ExactChamfer` beside the incremental scan."""

from collections.abc import Iterator

from benchmarks.harness import available, replay_seconds
from benchmarks.timing import Row, print_table
from datasets import PAPER_SETS
from datasets.sources import Folders
from dynchamfer.replay.methods import Method
from dynchamfer.replay.streams import sliding_window
from experiments.protocols import FIXED_A

_LARGE = 10_000


def _rows(folders: Folders) -> Iterator[Row]:
    for name, pair in available(PAPER_SETS, folders):
        window, interval, samples = FIXED_A[name]
        stream = sliding_window(pair.a, pair.b, window, interval)
        step, update, query = replay_seconds(stream, Method("stratified", (samples,)), runs=5)
        # The exact methods cost the same at every step, so a large set replays only the start.
        runs = 5
        if len(pair.a) > _LARGE:
            stream, runs = (
                sliding_window(pair.a, pair.b[: window + 9 * interval], window, interval),
                1,
            )
        scan, exact = (replay_seconds(stream, Method(kind), runs)[0] for kind in ("scan", "exact"))
        yield {
            "Data": pair.label,
            "Scan, µs a step": 1e6 * scan,
            "Estimator, µs a step": 1e6 * step,
            "Its updates, µs a step": 1e6 * update,
            "Its query, µs": 1e6 * query,
            "Scan / estimator": scan / step,
            "`ExactChamfer`, µs a step": 1e6 * exact,
            "Scan / `ExactChamfer`": scan / exact,
            "`ExactChamfer` / estimator": exact / step,
        }


def run(folders: Folders) -> None:
    print_table("A step of the sliding window", _rows(folders))
