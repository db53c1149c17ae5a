"""The entry points other than `chamfer_distance`, each beside a baseline, the worst ratio first."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from benchmarks.harness import Race
from benchmarks.interfaces import files, losses, processes, trackers
from benchmarks.timing import Row, best_seconds, print_table
from datasets.sources import Folders


def _rows(races: Iterator[Race]) -> list[Row]:
    rows: list[Row] = []
    for task, ours, baseline, theirs in tqdm(races, unit=" tasks", disable=None):
        for _ in range(2):  # A tracker's second update takes other kernels than its first.
            ours()
        own, other = best_seconds({"ours": ours, "theirs": theirs}, 0.15).values()
        rows.append(
            {
                "Task": task,
                "Ours, ms": 1e3 * own,
                "Baseline": baseline,
                "Its time / ours": other / own,
            }
        )
    return sorted(rows, key=lambda row: row["Its time / ours"])


def run(folders: Folders) -> None:
    rng = np.random.default_rng(2)
    with TemporaryDirectory() as name:
        print_table("Trackers", _rows(trackers.races(rng)))
        print_table("Each loss, forward and backward", _rows(losses.races(rng)))
        print_table("Files", _rows(files.races(Path(name), rng)))
        print_table("Commands", _rows(processes.races(Path(name), rng)))
        print_table("The first call after an install", processes.first_calls(Path(name)))
