"""Where a cloud lies, for searches that lose digits far from the origin."""

import numpy as np

from dynchamfer.core.inputs import Floats, Points, Slots

_CENTRE_SAMPLE = 32


def robust_centre(points: Points, rows: Slots) -> tuple[Floats, float]:
    """A centre of `points[rows]` that outliers do not pull away, and the spread around it."""
    sample = points[rows[:: -(-len(rows) // _CENTRE_SAMPLE)]].astype(np.float64)
    spreads = np.square(sample - sample.mean(axis=0)).sum(axis=1)
    core = sample[spreads.argsort()[: -(-3 * len(sample) // 4)]]
    centre = core.mean(axis=0)
    return centre, float(np.abs(core - centre).max())
