"""U(a) = |a - c| + NN(c), where c is the anchor of a. It holds for lengths, in any tree."""

import numpy as np

from dynchamfer.compiled import simd
from dynchamfer.compiled.jit import inline, kernel, subroutine
from dynchamfer.core.inputs import Floats, Slots
from dynchamfer.dynamic.bounds.labels import AN_OCTAVE, ANCHORS, OCTAVES, RADII, STEPS
from dynchamfer.dynamic.bounds.sums import BOUND, CONTROL, ROUNDING, Sums
from dynchamfer.dynamic.direction import Direction

# With fewer samples the anchors' calls cost more than they give.
_FEWEST_SAMPLES = 4 * ANCHORS
_FAR_SHARE = 8  # At most one sample in so many goes to a far point.
# The control is U up to this multiple of its mean. A lower ceiling allows larger bets.
_CEILING = 1.4


@inline
def _raised(length: float, power: int) -> float:
    return length * length if power == 2 else length


@subroutine
def _sum(
    counts: Slots, sizes: Slots, radii: Floats, nearest: Floats, cap: float, power: int
) -> float:
    """Of min(radius + NN(c), cap) ** power, over the points in the octaves that `sizes` covers."""
    totals = simd.full(nearest, 0.0, ANCHORS)
    for octave in range(len(sizes)):
        if sizes[octave]:
            for step in range(octave * STEPS, (octave + 1) * STEPS):
                lengths = simd.minimum(simd.load(nearest, (0,), ANCHORS) + radii[step], cap)
                terms = simd.to_float64(simd.load(counts, (step * ANCHORS,), ANCHORS))
                for _ in range(power):
                    terms = terms * lengths
                totals = totals + terms
    return simd.total(totals)


@kernel
def _find_far(
    counts: Slots, sizes: Slots, radii: Floats, nearest: Floats, size: int, power: int, samples: int
) -> tuple[int, int, int, float]:
    """The octaves of the usual points, how many points lie beyond, and the sum for the usual."""
    start, stop, total = 0, 1, 0.0
    while not sizes[start]:
        start += 1
    for octave in range(start, OCTAVES):
        if sizes[octave]:
            few = size * _FAR_SHARE <= samples
            if few and total > 0 and _raised(radii[octave * STEPS], power) * samples > total:
                break
            part = counts[octave * AN_OCTAVE :], sizes[octave : octave + 1], radii[octave * STEPS :]
            total += _sum(*part, nearest, np.inf, power)
            size, stop = size - sizes[octave], octave + 1
            if not size:
                break
    return start, stop, size, total


@kernel
def _sums(
    counts: Slots, sizes: Slots, radii: Floats, nearest: Floats, power: int, left_out: Slots
) -> tuple[float, float, float]:
    """Of U and of the control, and the control's cap, without the points of those labels.

    They leave the counts for a moment, since subtracting a large U would round the rest away.
    """
    for label in left_out:
        if 0 <= label < len(counts):
            counts[label] -= 1
    size = _sum(counts, sizes, radii, nearest, np.inf, 0)
    cap = _CEILING * _sum(counts, sizes, radii, nearest, np.inf, 1) / max(size, 1)
    bounds = _sum(counts, sizes, radii, nearest, np.inf, power)
    controls = _sum(counts, sizes, radii, nearest, cap, power)
    for label in left_out:
        if 0 <= label < len(counts):
            counts[label] += 1
    return bounds, controls, cap


@kernel
def _fill(
    point_labels: Slots,
    radii: Floats,
    nearest: Floats,
    cap: float,
    power: int,
    unit: float,
    table: Floats,
) -> None:
    for index, label in enumerate(point_labels):
        step = label // ANCHORS
        length = radii[step] + nearest[label % ANCHORS] if step < len(radii) else 0.0
        table[BOUND, index] = unit * _raised(length, power)
        table[CONTROL, index] = _raised(min(length, cap), power)


class AnchorBounds:
    """With few samples, the length to any one point of the other set stands in for NN(c).

    Attributes:
        calls: The oracle calls that `sums` makes.
        far: Points whose radius alone deserves a draw. Their U counts as 0, so measure them.
        slack: About how far the sum of U will be above the truth.
    """

    # These bounds do not follow L, so only levels far above the mean get more draws.
    floor = 10.0

    def __init__(self, direction: Direction, samples: int, with_far: bool) -> None:
        self._direction, anchors, metric = direction, direction.anchors, direction.metric
        self._unit = ROUNDING * metric.factor
        self.calls = ANCHORS if samples >= _FEWEST_SAMPLES else 0
        self._nearest = (
            np.zeros(ANCHORS) if self.calls else direction.lengths_to_any(anchors.as_queries())
        )
        counts, sizes = direction.label_counts, anchors.octave_sizes
        start, stop, far, total = _find_far(
            counts, sizes, RADII, self._nearest, direction.size, metric.power, samples
        )
        if far and not with_far:
            stop, far = OCTAVES, 0
        self.slack, self._start, self._stop = self._unit * total, start, stop
        self.far = anchors.from_octave(stop, far) if far else np.empty(0, np.int32)

    def is_far(self, slots: Slots) -> np.typing.NDArray[np.bool_]:
        return self._direction.labels[slots] >= self._stop * AN_OCTAVE

    def sums(self, first: int, taken: Slots, shares: Floats) -> Sums:
        direction, start, stop = self._direction, self._start, self._stop
        if self.calls:
            self._nearest = direction.lengths_to_nearest(direction.anchors.as_queries())
        bounds, controls, self._cap = _sums(
            direction.label_counts[start * AN_OCTAVE : stop * AN_OCTAVE],
            direction.anchors.octave_sizes[start:stop],
            RADII[start * STEPS :],
            self._nearest,
            power := direction.metric.power,
            direction.labels[taken] - start * AN_OCTAVE if len(taken) else taken,
        )
        return Sums(self._unit * bounds, controls, self._cap**power / shares.item(-1))

    def fill(self, slots: Slots, indexes: np.typing.NDArray[np.int64], table: Floats) -> None:
        labels, power = self._direction.labels.take(slots), self._direction.metric.power
        _fill(
            labels, RADII[: self._stop * STEPS], self._nearest, self._cap, power, self._unit, table
        )
