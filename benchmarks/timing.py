"""Timing calls, and printing tables. It needs only the standard library."""

import math
from collections.abc import Callable, Iterable, Mapping
from time import perf_counter, sleep
from typing import Any

Row = dict[str, Any]

_TURNS = 3
# OpenMP and OpenBLAS threads spin for a while after a call, on the cores that the next one needs.
SPIN_SECONDS = 0.12


def _best_within(call: Callable[[], Any], seconds: float) -> float:
    best, deadline = math.inf, perf_counter() + seconds
    while (started := perf_counter()) < deadline:
        call()
        best = min(best, perf_counter() - started)
    return best


def best_seconds(
    calls: Mapping[str, Callable[[], Any]], budget: float = 0.45, rest: float = SPIN_SECONDS
) -> dict[str, float]:
    """Each call's best time. The calls take turns, so that all meet the same noise."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(_TURNS):
        for name, call in calls.items():
            if budget < best[name] < math.inf and best[name] > 4 * min(best.values()):
                continue
            sleep(rest)
            best[name] = min(best[name], _best_within(call, budget / _TURNS))
    return best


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


def quickest(
    settings: Iterable[Callable[[], Any]], hopeless: float = math.inf
) -> Callable[[], Any]:
    """Of one library's settings, each tried briefly until one takes over `hopeless` seconds."""
    sleep(SPIN_SECONDS)
    seconds = {}
    for call in settings:
        seconds[call] = _best_within(call, 0.02)
        if min(seconds.values()) > hopeless:
            break
    return min(seconds, key=seconds.__getitem__)
