"""Timing, loading and printing for the benchmarks."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter, sleep
from typing import Any, NamedTuple

import datasets
from datasets import shapes
from datasets.pair import Pair
from datasets.sources import Folders, Unavailable
from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import replay, warm_up
from dynchamfer.replay.streams import Stream

Row = dict[str, Any]

_TURNS = 3
# OpenMP and OpenBLAS threads spin for a while after a call, on the cores that the next one needs.
_SPIN_SECONDS = 0.12

missing: set[str] = set()


class Race(NamedTuple):
    task: str
    ours: Callable[[], Any]
    baseline: str
    theirs: Callable[[], Any]


@contextmanager
def _leaving_out(name: str) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        missing.add(name)
        print(f"{name} is left out: {error}", file=sys.stderr)


def available(names: Iterable[str], folders: Folders) -> Iterator[tuple[str, Pair]]:
    for name in names:
        with _leaving_out(name):
            yield name, datasets.load(name, folders)


def available_shapes(name: str, folders: Folders) -> Iterator[shapes.Splits]:
    with _leaving_out(name):
        yield shapes.load(name, folders, 2048)


def best_seconds(calls: Mapping[str, Callable[[], Any]], budget: float = 0.45) -> dict[str, float]:
    """Each call's best time. The calls take turns, so that all meet the same noise."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(_TURNS):
        for name, call in calls.items():
            if budget < best[name] < math.inf and best[name] > 4 * min(best.values()):
                continue
            sleep(_SPIN_SECONDS)
            deadline = perf_counter() + budget / _TURNS
            while (started := perf_counter()) < deadline:
                call()
                best[name] = min(best[name], perf_counter() - started)
    return best


def replay_seconds(stream: Stream, method: Method, runs: int = 1) -> tuple[float, float, float]:
    """Seconds for a step in all, for a step's updates, and for a query; from the best run.

    The steps up to the first reading only fill the window, and are left out.
    """
    warm_up(stream, method)
    results = []
    for _ in range(runs):
        sleep(_SPIN_SECONDS)
        readings = list(replay(stream, method))[1:]
        steps = sum(reading.steps for reading in readings)
        updates = sum(reading.update_seconds for reading in readings)
        queries = sum(reading.query_seconds for reading in readings)
        results.append(((updates + queries) / steps, updates / steps, queries / len(readings)))
    return min(results)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if not math.isfinite(value) or value == 0:
        return f"{value:g}"
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def print_table(title: str, rows: Iterable[Row]) -> None:
    """Print each row as soon as it is measured, to three significant figures."""
    print(f"\n### {title}\n")
    for index, row in enumerate(rows):
        if index == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)
