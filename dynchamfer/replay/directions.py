"""A stream replayed both ways: from the fixed A to the window, and from the window back to A."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np
import pandas as pd

from dynchamfer.core.definitions import Definition
from dynchamfer.core.inputs import Floats, Points
from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import Reading, replay
from dynchamfer.replay.streams import Stream, Update
from dynchamfer.replay.table import tabulate

Measure = Callable[[Points], Floats]  # Each point's distance to A.
_ADDED = ["oracle_calls", "build_seconds", "update_seconds", "query_seconds"]


def _turned(stream: Stream) -> Stream:
    def turn(updates: list[Update]) -> list[Update]:
        return [update._replace(side=1 - update.side) for update in updates]

    rounds = [each._replace(updates=turn(each.updates)) for each in stream.rounds]
    return Stream((stream.points[1], stream.points[0]), turn(stream.build), rounds)


def _measured_once(stream: Stream, measure: Measure, reduction: str) -> Iterator[Reading]:
    """A never changes, so neither does an arrival's distance to it."""
    present: dict[int, tuple[float, int]] = {}
    for step, steps, updates in stream.rounds:
        arrivals = {each.start: each.rows(stream.points[1]) for each in updates if each.inserts}
        started = perf_counter()
        for gone in (each.start for each in updates if not each.inserts):
            present.pop(gone, None), arrivals.pop(gone, None)
        if parts := list(map(np.atleast_2d, arrivals.values())):
            sizes = list(map(len, parts))
            sums = np.add.reduceat(measure(np.vstack(parts)), np.cumsum([0, *sizes[:-1]]))
            present.update(zip(arrivals, zip(sums.tolist(), sizes, strict=True), strict=True))
        totals, counts = zip(*present.values(), strict=True)
        value = math.fsum(totals) / (sum(counts) if reduction == "mean" else 1)
        yield Reading(step, 0, value, value, value, 0, steps, 0.0, perf_counter() - started, 0.0)


def replay_both(
    stream: Stream, method: Method, definition: Definition, measure: Measure | None
) -> Iterator[tuple[Reading, Reading]]:
    """`method` is for one direction. With `measure` the way back is exact."""
    if measure:
        back = _measured_once(stream, measure, definition.reduction)
    else:
        if definition.symmetric:  # The two intervals are added, so they share the risk.
            method = replace(method, confidence=(1 + method.confidence) / 2)
        back = replay(_turned(stream), method, stream.points[0].shape[1])
    return zip(replay(stream, method), back, strict=True)


def tabulate_both(
    method: Method, definition: Definition, readings: Iterable[tuple[Reading, Reading]]
) -> pd.DataFrame:
    """`value` follows the definition, and each direction has columns of its own."""
    table, back = (tabulate(method, each) for each in zip(*readings, strict=True))
    for name, end in (("value", ""), ("low", "_low"), ("high", "_high")):
        table[f"a_to_b{end}"], table[f"b_to_a{end}"] = table[name], back[name]
        if definition.symmetric:
            table[name] = definition.factor * (table[name] + back[name])
    if definition.symmetric:
        table[_ADDED] += back[_ADDED]
    return table
