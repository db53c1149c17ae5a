"""Places the anchors by k-means. Any anchors give true bounds, and good ones give tight bounds."""

import numpy as np

from dynchamfer.core.inputs import Floats, Points, Slots
from dynchamfer.dynamic.bounds import labels
from dynchamfer.dynamic.bounds.labels import ANCHORS, RADII
from dynchamfer.search.clouds import whole

_ROUNDS = 6
# One point in so many may be an outlier, which must neither drag an anchor nor own one.
_RARE = 64


def _nearest(anchors: Floats, sample: Points, l1: bool) -> tuple[Slots, Floats]:
    found = np.empty(len(sample), np.int32)
    labels.fill(labels.by_axis(anchors), *whole(sample), l1, found)
    return found % ANCHORS, RADII[found // ANCHORS]


def spread_around(anchors: Floats, sample: Points, l1: bool) -> float:
    """The sum of the radii, outliers aside."""
    radii = np.sort(_nearest(anchors, sample, l1)[1])
    return float(radii[: len(sample) - len(sample) // _RARE].sum())


def k_means(sample: Points, l1: bool) -> Floats:
    """ANCHORS rows, for a sample in tree order. They fit in float32 if the sample does."""
    size, rare, exact = len(sample), len(sample) // _RARE, sample.astype(np.float64)
    anchors = exact[np.arange(1, 2 * ANCHORS, 2) * size // (2 * ANCHORS)]
    for _ in range(_ROUNDS if size > ANCHORS else 0):
        owners, radii = _nearest(anchors, sample, l1)
        usual = radii.argsort(kind="stable")[: size - rare]
        members = np.zeros((ANCHORS, size))
        members[owners[usual], usual] = 1
        counts = members.sum(axis=1)
        anchors = members @ exact / np.maximum(counts, 1)[:, None]
        idle = np.flatnonzero(counts <= rare // 4)
        anchors[idle] = exact[usual[::-1][: len(idle)]]
    anchors = anchors.clip(exact.min(axis=0), exact.max(axis=0))  # A mean can round past a limit.
    with np.errstate(over="ignore"):
        fits = (sample.astype(np.float32) == sample).all()
    return anchors.astype(np.float32).astype(np.float64) if fits else anchors
