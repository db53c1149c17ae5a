"""The replay loop."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from dynchamfer.compiled.internals import event
from dynchamfer.core.inputs import Points
from dynchamfer.replay.methods import DETERMINISTIC, Method
from dynchamfer.replay.streams import Stream, Update, sliding_window


class Reading(NamedTuple):
    """`update_seconds` covers the `steps` steps since the reading before."""

    step: int
    samples: int
    value: float
    low: float
    high: float
    oracle_calls: int
    steps: int
    build_seconds: float
    update_seconds: float
    query_seconds: float


class _Player:
    def __init__(self, tracker: Any, points: tuple[Points, Points]) -> None:
        self._points, self._flush = points, tracker.flush
        self._inserts = tracker.insert_a, tracker.insert_b
        self._deletes = tracker.delete_a, tracker.delete_b
        self._ids: tuple[dict[int, Any], dict[int, Any]] = {}, {}

    def play(self, updates: list[Update]) -> float:
        """Make one call an update, and time the calls and the work that they put off."""
        calls: list[tuple[Callable[[Any], Any], dict[int, Any], int, Any]] = []
        for update in updates:
            inserts, side, start, _ = update
            if inserts:
                rows = update.rows(self._points[side])
                calls.append((self._inserts[side], self._ids[side], start, rows))
            else:
                calls.append((self._deletes[side], self._ids[side], start, None))
        started = perf_counter()
        for call, ids, key, rows in calls:
            if rows is None:
                call(ids.pop(key))
            else:
                ids[key] = call(rows)
        self._flush()
        return perf_counter() - started


def replay(stream: Stream, method: Method, dim: int | None = None) -> Iterator[Reading]:
    tracker, read = method.start(dim or stream.points[0].shape[1])
    player = _Player(tracker, stream.points)
    build_seconds = player.play(stream.build)
    for step, steps, updates in stream.rounds:
        update_seconds = player.play(updates)
        for samples in (0,) if method.name in DETERMINISTIC else method.samples:
            started = perf_counter()
            result = read(samples)
            seconds = build_seconds, update_seconds, perf_counter() - started
            yield Reading(
                step,
                samples,
                result.value,
                result.low,
                result.high,
                result.oracle_calls,
                steps,
                *seconds,
            )


def without_compiling[Result](run: Callable[[], Result]) -> Result:
    """Run again if a kernel had to compile, as one that the warm-up's sizes did not reach may."""
    with event.install_recorder("numba:compile") as recorder:
        result = run()
    return run() if recorder.buffer else result


def warm_up(stream: Stream, method: Method) -> None:
    """Load or compile the kernels that a replay will use, so that its times leave that out."""
    rng = np.random.default_rng(0)
    a, b = (
        rng.random((size, points.shape[1])).astype(points.dtype)
        for size, points in zip((min(len(stream.points[0]), 4096), 121), stream.points, strict=True)
    )
    for interval in (1, 20):  # Few changes between readings take other kernels than many.
        list(replay(sliding_window(a, b, 100, interval), method))
