"""Sequences of updates, with the moments at which the distance is read."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dynchamfer.core.definitions import A, B
from dynchamfer.core.inputs import Points


class Update(NamedTuple):
    """Insert the rows `start:stop` of a side's points, or delete what was inserted at `start`."""

    inserts: bool
    side: int
    start: int
    stop: int

    def rows(self, points: Any) -> Points:
        """One row comes alone: a point, or a whole frame."""
        return points[self.start if self.stop == self.start + 1 else slice(self.start, self.stop)]


def insertion(side: int, start: int, stop: int | None = None) -> Update:
    return Update(True, side, start, start + 1 if stop is None else stop)


def deletion(side: int, start: int) -> Update:
    return Update(False, side, start, start)


class Round(NamedTuple):
    """The updates of `steps` steps, the last of which is `step`. A reading follows."""

    step: int
    steps: int
    updates: list[Update]


@dataclass
class Stream:
    """`build` runs before step 0. Steps after the last reading are dropped."""

    points: tuple[Points, Points]
    build: list[Update] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    _step: int = 0
    _waiting: list[Update] = field(default_factory=list)

    def add_step(self, updates: list[Update], read: bool) -> None:
        self._waiting += updates
        if read:
            steps = self._step - (self.rounds[-1].step if self.rounds else -1)
            self.rounds.append(Round(self._step, steps, self._waiting))
            self._waiting = []
        self._step += 1


def reading_steps(arrivals: int, window: int, interval: int, ends: bool) -> list[int]:
    extra = (window - 1, arrivals - 1) if ends else ()
    return sorted({*range(window + -window % interval, arrivals, interval), *extra})


def _slide(
    stream: Stream, arrivals: list[Update], window: int, interval: int, ends: bool = False
) -> Stream:
    readings = set(reading_steps(len(arrivals), window, interval, ends))
    for step, arrival in enumerate(arrivals):
        updates = [arrival]
        if step >= window:
            oldest = arrivals[step - window]
            updates.append(deletion(oldest.side, oldest.start))
        stream.add_step(updates, read=step in readings)
    return stream


def sliding_window(a: Points, b: Any, window: int, interval: int, ends: bool = False) -> Stream:
    """A is fixed. Step i inserts b[i], a point or a frame, and deletes the one `window` before it.

    `ends` adds readings of the first full window and the last to those of the paper's protocol.
    """
    arrivals = [insertion(B, row) for row in range(len(b))]
    return _slide(Stream((a, b), [insertion(A, 0, len(a))]), arrivals, window, interval, ends)


def batched_window(a: Points, b: Points, window: int, interval: int) -> Stream:
    """The readings of `sliding_window` with `ends`, by as few calls as possible."""
    steps = reading_steps(len(b), window, interval, ends=True)
    cuts = sorted({step + 1 - back for step in steps for back in (0, window)})
    coming = deque(insertion(B, *batch) for batch in pairwise(cuts))
    present: deque[Update] = deque()
    stream = Stream((a, b), [insertion(A, 0, len(a))])
    for before, step in pairwise([-1, *steps]):
        updates = []
        while present and present[0].start <= step - window:
            updates.append(deletion(B, present.popleft().start))
        while coming and coming[0].start <= step:
            batch = coming.popleft()
            if batch.start > step - window:
                present.append(batch)
                updates.append(batch)
        stream.rounds.append(Round(step, step - before, updates))
    return stream


def both_sliding(a: Points, b: Points, window: int, interval: int) -> Stream:
    """The two sets share one window, interleaved in proportion to their sizes."""
    times = np.concatenate([(np.arange(len(side)) + 0.5) / len(side) for side in (a, b)])
    arrivals = [
        insertion(A, row) if row < len(a) else insertion(B, row - len(a))
        for row in times.argsort(kind="stable").tolist()
    ]
    return _slide(Stream((a, b)), arrivals, window, interval)


def with_outlier(a: Points) -> Points:
    """Append the paper's outlier: c + 0.1 |A| (a[0] - c), where c is the mean."""
    centre = a.mean(axis=0, dtype=np.float64)
    return np.vstack([a, (centre + 0.1 * len(a) * (a[0] - centre)).astype(a.dtype)])
