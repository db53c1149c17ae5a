"""Loading data and replaying streams for the benchmarks."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any, NamedTuple

import datasets
from benchmarks.timing import SPIN_SECONDS
from datasets import shapes
from datasets.pair import Pair
from datasets.sources import Folders, Unavailable
from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import replay, warm_up
from dynchamfer.replay.streams import Stream

missing: set[str] = set()


class Race(NamedTuple):
    task: str
    ours: Callable[[], Any]
    baseline: str
    theirs: Callable[[], Any]


@contextmanager
def leaving_out(name: str) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        missing.add(name)
        print(f"{name} is left out: {error}", file=sys.stderr)


def available(names: Iterable[str], folders: Folders) -> Iterator[tuple[str, Pair]]:
    for name in names:
        with leaving_out(name):
            yield name, datasets.load(name, folders)


def available_shapes(name: str, folders: Folders) -> Iterator[shapes.Splits]:
    with leaving_out(name):
        yield shapes.load(name, folders, 2048)


def replay_seconds(stream: Stream, method: Method, runs: int = 1) -> tuple[float, float, float]:
    """Seconds for a step in all, for a step's updates, and for a query; from the best run.

    The steps up to the first reading only fill the window, and are left out.
    """
    warm_up(stream, method)
    results = []
    for _ in range(runs):
        sleep(SPIN_SECONDS)
        readings = list(replay(stream, method))[1:]
        steps = sum(reading.steps for reading in readings)
        updates = sum(reading.update_seconds for reading in readings)
        queries = sum(reading.query_seconds for reading in readings)
        results.append(((updates + queries) / steps, updates / steps, queries / len(readings)))
    return min(results)
