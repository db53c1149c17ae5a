"""A group of queries, rounded and laid out with one in each lane."""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import interpreted, subroutine
from dynchamfer.compiled.threads import MOST_THREADS
from dynchamfer.core.inputs import Floats
from dynchamfer.search.clouds import Cloud
from dynchamfer.search.products.codes import Frame, Singles, Words, buffer_length, round_point
from dynchamfer.search.products.tile import BLOCK, LANES, ROWS, set_starts

GROUP = 256


class Panels(NamedTuple):
    words: Words  # [panel, word, lane]
    rounded: Floats  # [field of `Rounded`, query]
    tile: Words
    by_lane: Words  # [lane, word]
    centred: Singles


def own_panels(dim: int) -> Panels:
    return _panels(dim, threading.get_ident())


@lru_cache(maxsize=4 * MOST_THREADS)
def _panels(dim: int, thread: int) -> Panels:
    words = -(-dim // (2 * simd.SQUARE)) * simd.SQUARE
    return Panels(
        simd.aligned_empty((GROUP // LANES, words + words // BLOCK + 1, LANES), np.int32),
        np.empty((4, GROUP)),
        simd.aligned_empty((ROWS, LANES), np.int32),
        np.zeros((LANES, words), np.int32),
        np.zeros(interpreted(buffer_length)(dim), np.float32),
    )


@subroutine
def pack(queries: Cloud, frame: Frame, codes: Words, panels: Panels) -> None:
    """Up to GROUP queries, to be multiplied by `codes`. Lanes past the last have a scale of 0."""
    (points, rows), words, rounded = queries, codes.shape[1], panels.rounded
    for first in range(0, len(rows), LANES):
        for query in range(first, first + LANES):
            if query + 2 < len(rows):
                for axis in range(0, points.shape[1], 16):
                    simd.prefetch(points, (rows[query + 2], axis))
            rounded[0, query] = 0.0
            if query < len(rows):
                own = panels.by_lane[query - first][:words]
                fields = round_point(points[rows[query]], frame, 0, panels.centred, own)
                for field in range(len(fields)):
                    rounded[field, query] = fields[field]
        panel = panels.words[first // LANES]
        for lane in range(0, LANES, simd.SQUARE):
            for word in range(0, words, simd.SQUARE):
                simd.transpose(panels.by_lane, (lane, word), panel, (word, lane))
        if frame.in_bytes:
            set_starts(panel, codes, 0, panels.tile)
