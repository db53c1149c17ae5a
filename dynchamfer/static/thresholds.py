"""The F-score's default threshold: 1% of the diagonal of the truth's box, less any strays."""

import math

import numpy as np

from dynchamfer.core.inputs import Points

SHARE_OF_DIAGONAL = 0.01
_LEAST_POINTS = 8
_LEAST_GAP, _GAP_AT_ONE_POINT = 0.25, 10.0  # In diagonals. Few points leave wide gaps by chance.


def box_sides(points: Points) -> tuple[Points, int]:
    """The sides of the box, and how many strays it leaves out.

    The *core* is the box without the outer 1% at each end of each axis. Going outward from it,
    whatever lies beyond the first wide gap is a stray. A long tail has no such gap.
    """
    axes, size = np.array(points.T, np.float64, order="C"), len(points)
    if size >= _LEAST_POINTS:
        outer = max(size // 100, 1)
        low, high = np.partition(axes, (outer, size - 1 - outer))[:, [outer, -1 - outer]].T
        wide = np.linalg.norm(high - low) * max(_LEAST_GAP, _GAP_AT_ONE_POINT / math.sqrt(size))
        beyond = np.linalg.norm(axes - axes.clip(low[:, None], high[:, None]), axis=0)
        steps = np.append(0, np.sort(beyond[beyond > 0]))
        if wide > 0 and (gaps := np.flatnonzero(np.diff(steps) > wide)).size:
            axes = axes[:, beyond <= steps[gaps[0]]]
    return np.ptp(axes, axis=1), size - axes.shape[1]
