"""Runs kernels, which release the GIL, on all cores.

Numba's `parallel=True` on GNU OpenMP kills forked children. A plain pool can be made anew. This one
uses only locks and queues that are written in C: Ctrl-C can leave those of `concurrent.futures`
locked for good.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from threading import RLock, Thread

import numba

from dynchamfer.compiled.cpu_quota import cpu_quota
from dynchamfer.compiled.internals import threads_are_launched

# Waking a thread takes tens of microseconds, so shorter work stays on the caller's.
_SECONDS_WORTH_A_THREAD = 150e-6
WORTH_SPLITTING = 2 * _SECONDS_WORTH_A_THREAD
_PIECES_PER_THREAD = 8

MOST_THREADS: int = numba.config.NUMBA_NUM_THREADS
if "NUMBA_NUM_THREADS" not in os.environ:
    MOST_THREADS = min(MOST_THREADS, cpu_quota() or MOST_THREADS)

_allowed: ContextVar[int] = ContextVar("allowed_threads", default=sys.maxsize)
# Numba keeps a count for each thread, so a helper takes that of the thread that it helps.
_callers_count: ContextVar[int] = ContextVar("callers_thread_count", default=0)


def thread_count() -> int:
    """The usable cores or `NUMBA_NUM_THREADS`, or fewer after `numba.set_num_threads`."""
    # Asking Numba sooner would load OpenMP, and fix the start method of `multiprocessing`.
    if not threads_are_launched():
        return MOST_THREADS
    return _callers_count.get() or min(numba.get_num_threads(), MOST_THREADS)


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Keep the calls in this block to so many threads."""
    token = _allowed.set(threads)
    try:
        yield
    finally:
        _allowed.reset(token)


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._size = 0

    def grow_to(self, size: int) -> None:
        while self._size < size:
            Thread(target=self._serve, name="dynchamfer", daemon=True).start()
            self._size += 1

    def _serve(self) -> None:
        while True:
            self.jobs.get()()


_pool = cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _share[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], helpers: int
) -> list[Result]:
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    waiting, count = iter(range(len(items))), thread_count()
    seats = [RLock() for _ in range(helpers)]  # Each is held by its helper while that works.

    def take_turns() -> None:
        for position in waiting:
            results[position] = work(items[position])

    def cancel() -> None:
        for _ in waiting:
            pass

    def assist(seat: RLock) -> None:
        if seat.acquire(blocking=False):
            try:
                _callers_count.set(count)
                take_turns()
            except BaseException as error:
                errors.append(error)
                cancel()
            finally:
                seat.release()

    def dismiss() -> None:
        # Never waiting for a helper that has not started lets calls nest without deadlock.
        for seat in seats:
            seat.acquire()

    pool = _pool()
    pool.grow_to(helpers)
    try:
        for seat in seats:
            pool.jobs.put(partial(copy_context().run, assist, seat))
        take_turns()
        dismiss()
    except BaseException:  # No helper may still use the arrays when the caller changes them.
        cancel()
        dismiss()
        raise
    if errors:
        raise errors[0]
    return [results[position] for position in range(len(items))]


def run_each[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], seconds: float
) -> list[Result]:
    """`[work(item) for item in items]`, on as many threads as about `seconds` of work repay."""
    if seconds >= WORTH_SPLITTING:
        repaid = int(seconds / _SECONDS_WORTH_A_THREAD)
        if (threads := min(thread_count(), _allowed.get(), len(items), repaid)) > 1:
            return _share(work, items, threads - 1)
    return [work(item) for item in items]


def run_ranges[Result](
    work: Callable[[int, int], Result], count: int, seconds: float, multiple: int = 1
) -> list[Result]:
    """Cover `range(count)` with calls of `work(start, stop)` that start at a `multiple`."""
    threads = min(thread_count(), _allowed.get()) if seconds >= WORTH_SPLITTING else 1
    if threads <= 1 or count <= multiple:
        return [work(0, count)]
    pieces = min(threads * _PIECES_PER_THREAD, int(seconds / _SECONDS_WORTH_A_THREAD))
    step = -(-count // (pieces * multiple)) * multiple
    starts = range(0, count, step)
    return run_each(lambda start: work(start, min(start + step, count)), starts, seconds)
