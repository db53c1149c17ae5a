"""Runs kernels, which release the GIL, on all cores.

Numba's `parallel=True` on GNU OpenMP kills forked children. A plain pool can be made anew.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread takes tens of microseconds, so shorter work stays on the caller's.
_SECONDS_WORTH_A_THREAD = 150e-6
WORTH_SPLITTING = 2 * _SECONDS_WORTH_A_THREAD
_PIECES_PER_THREAD = 8

_allowed: ContextVar[int] = ContextVar("allowed_threads", default=sys.maxsize)


def thread_count() -> int:
    """The usable cores, or `NUMBA_NUM_THREADS` where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Keep the calls in this block to so many threads."""
    token = _allowed.set(threads)
    try:
        yield
    finally:
        _allowed.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="dynchamfer")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_each(work: Callable[[Item], Result], items: Sequence[Item], seconds: float) -> list[Result]:
    """`[work(item) for item in items]`, on as many threads as about `seconds` of work repay."""
    threads = min(
        thread_count(), _allowed.get(), len(items), int(seconds / _SECONDS_WORTH_A_THREAD)
    )
    if threads <= 1:
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    waiting = iter(range(len(items)))

    def take_turns() -> None:
        for position in waiting:
            results[position] = work(items[position])

    helpers = [_pool().submit(copy_context().run, take_turns) for _ in range(threads - 1)]
    try:
        take_turns()
    finally:
        for _ in waiting:  # After an error or Ctrl-C, leave the helpers nothing more to start.
            pass
        for helper in helpers:
            # Never waiting for a helper that has not started lets calls nest without deadlock.
            if not helper.cancel():
                helper.result()
    return [results[position] for position in range(len(items))]


def run_ranges(
    work: Callable[[int, int], Result], count: int, seconds: float, multiple: int = 1
) -> list[Result]:
    """Cover `range(count)` with calls of `work(start, stop)` that start at a `multiple`."""
    threads = min(thread_count(), _allowed.get())
    pieces = min(threads * _PIECES_PER_THREAD, int(seconds / _SECONDS_WORTH_A_THREAD))
    if min(threads, pieces) <= 1 or count <= multiple:
        return [work(0, count)]
    step = -(-count // (pieces * multiple)) * multiple
    starts = range(0, count, step)
    return run_each(lambda start: work(start, min(start + step, count)), starts, seconds)
