"""A cloud's codes in one of three forms, from the quickest to multiply to the most precise."""

from enum import IntEnum

import numpy as np

from dynchamfer.compiled.internals import typed
from dynchamfer.compiled.threads import run_ranges, thread_count
from dynchamfer.core.centre import robust_centre
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import METRICS
from dynchamfer.search.clouds import Cloud, Joined, Matches, room_for, whole
from dynchamfer.search.products import axes, bounds, codes
from dynchamfer.search.products.bounds import Patience, own_scratch
from dynchamfer.search.products.codes import Codes, Frame
from dynchamfer.search.products.panels import GROUP, own_panels
from dynchamfer.search.products.tile import HAS_BYTE_DOT, LANES, PAIR_SECONDS
from dynchamfer.tracking.store import grown

_ENCODE_SECONDS, _FLOOR_SECONDS = 4e-10, 1e-10  # A coordinate, and a pair of points; roughly.
_QUERY_SECONDS = 2e-7  # To pack a query, and measure its candidates.
# Bytes leave more candidates to measure, which only a long search repays.
_FEWEST_BYTE_TARGETS, _FEWEST_BYTE_COORDINATES, _MOST_BYTE_DIMS = 128, 1 << 14, 1024
_FEWEST_FOR_AXES = 3000  # Points a side, to repay finding the axes and projecting on them.


class Form(IntEnum):
    AXES = 0  # Bytes, along the principal axes.
    BYTES = 1
    PAIRS = 2  # Of int16.


def seconds(queries: int, targets: int, dim: int, to_encode: int) -> float:
    """For one search in pairs, roughly."""
    pairs = -(-queries // LANES) * LANES * targets
    encoding = to_encode * (30e-9 + dim * _ENCODE_SECONDS)
    return pairs * (_FLOOR_SECONDS + dim * PAIR_SECONDS) + encoding + queries * _QUERY_SECONDS


def framing_seconds(dim: int) -> float:
    """To find a new codebook's centre and make its arrays, roughly."""
    return 40e-6 + dim * 8e-8


def first_form(queries: int, targets: int, dim: int) -> Form:
    """The one to try, for so many queries in all."""
    if targets < _FEWEST_BYTE_TARGETS or targets * dim < _FEWEST_BYTE_COORDINATES:
        return Form.PAIRS
    is_large = dim >= 3 * axes.WIDTH and min(queries, targets) >= _FEWEST_FOR_AXES
    return Form.AXES if is_large else after(Form.AXES, dim)


def after(form: Form, dim: int) -> Form:
    has_bytes = HAS_BYTE_DOT and dim <= _MOST_BYTE_DIMS
    return Form.BYTES if form is Form.AXES and has_bytes else Form.PAIRS


def _frame_of(cloud: Cloud) -> Frame:
    centre, spread = robust_centre(*cloud)
    # Where most points coincide, their spread is only rounding.
    return Frame(centre, max(spread, 1e-7 * float(np.abs(centre).max())) or 1.0, 0.0, False)


class Codebook:
    """The first `size` codes are in use, each labelled by its point's row."""

    def __init__(self, cloud: Cloud, form: Form, spare: int = 0) -> None:
        frame, dim, rows = _frame_of(cloud), cloud.points.shape[1], len(cloud.rows) + spare
        self.centre, self._axes = frame.centre, None
        if form is Form.AXES and (found := axes.find(cloud, frame)):
            self._axes, dim = found, axes.WIDTH
            frame = Frame(np.zeros(dim), frame.unit, found.blur, HAS_BYTE_DOT)
        else:
            form = after(form, dim) if form is Form.AXES else form
            frame = frame._replace(in_bytes=form is Form.BYTES)
        self.form, self._frame, self.size = form, frame, 0
        words = np.empty((rows + LANES, -(-dim // (4 if frame.in_bytes else 2))), np.int32)
        self.codes = Codes(
            words, np.zeros((3, rows + LANES), np.float32), grown(cloud.rows[:0], rows)
        )
        self.add(cloud)

    @property
    def labels(self) -> Slots:
        return self.codes.labels[: self.size]

    def _coded(self, cloud: Cloud) -> Cloud:
        return axes.project(cloud, self._axes) if self._axes else cloud

    def add(self, cloud: Cloud) -> None:
        (points, rows), first = self._coded(cloud), self.size
        encode = typed(codes.encode, points.itemsize)

        def work(start: int, stop: int) -> None:
            encode(points, rows[start:stop], self._frame, self.codes, first + start)

        run_ranges(work, len(rows), len(rows) * points.shape[1] * _ENCODE_SECONDS)
        self.size += len(rows)
        self.codes.labels[first : self.size] = cloud.rows

    def remove(self, labels: Slots, rows: Slots) -> None:
        """`rows[label]` is where a label's code lies, and is kept so."""
        typed(codes.remove)(self.codes, self.size, labels, rows)
        self.size -= len(labels)

    def distinct(self, points: Points) -> Slots:
        """The labels, less many copies of one point: no bound can tell them apart."""
        bases = self.codes.terms[codes.BASE, : self.size]
        ordered = np.sort(bases)
        if np.count_nonzero(ordered[1:] == ordered[:-1]) <= self.size // 8:
            return self.labels
        labels = self.labels[np.lexsort((self.codes.words[: self.size].sum(axis=1), bases))]
        differs = METRICS["cityblock"].between(points, labels[1:], points, labels[:-1]) > 0
        return np.sort(labels[np.append(True, differs)])

    def search(self, targets: Points, queries: Cloud, patience: Patience) -> tuple[Matches, int]:
        """The matches, and how many of them are UNSETTLED."""
        coded, matches, dim = self._coded(queries), room_for(queries), len(self._frame.centre)
        search, count = (
            typed(bounds.search, targets.itemsize, queries.points.itemsize),
            len(coded.rows),
        )

        def work(start: int, stop: int) -> int:
            pieces = (Cloud(points, rows[start:stop]) for points, rows in (queries, coded))
            own = Matches(matches.rows[start:stop], matches.costs[start:stop])
            return search(
                self.codes,
                self._frame,
                self.size,
                targets,
                *pieces,
                patience,
                own_panels(dim),
                own_scratch(),
                own,
            )

        # Each piece reads all the codes, so pieces should be whole groups if there are enough.
        piece = min(GROUP, LANES * -(-count // (LANES * thread_count())))
        return matches, sum(run_ranges(work, count, seconds(count, self.size, dim, count), piece))

    def fill_costs(self, targets: Joined, chosen: Ids, queries: Points, costs: Floats) -> None:
        """As `bounds.search_clouds`, on the calling thread."""
        space = own_panels(queries.shape[1]), own_scratch(), np.empty(GROUP, np.int32)
        bounds.search_clouds(
            self.codes, self._frame, targets, chosen, whole(queries), *space, costs
        )
