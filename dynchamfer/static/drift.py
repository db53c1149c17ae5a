"""How high a sliding window's mean distance goes by chance, if no row differs from held-out ones.

With no drift, the held-out rows and the stream's are exchangeable. Every shuffle of them all is
then as likely as the order that was seen, so the highest excess of a window over the held-out
mean ranks uniformly among the shuffles' own. That is a permutation test, which is exact for any
distribution, however the windows overlap and however few rows were held out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.core.inputs import Floats, Ids

_SHUFFLED_ROWS = 1 << 25  # In all, unless the rate needs more shuffles.
_FEWEST_ABOVE, _MOST_ABOVE = 5, 25  # Shuffles that exceed the band.
_ROUNDING = 1e-9


class Windows(NamedTuple):
    starts: Ids
    stops: Ids

    def means(self, values: Floats) -> Floats:
        """Each is summed anew, so a huge value leaves no error behind it."""
        sums = np.add.reduceat(np.append(values, 0), np.stack(self, axis=1).ravel())[::2]
        return sums / (self.stops - self.starts)


def held_out_rows(size: int, window: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Half of the rows, or fewer once their mean's noise is small beside a window's."""
    return rng.permutation(size) < min(size // 2, max(4 * window, 1000))


def _chance_excess(
    pool: Floats, held: int, windows: Windows, noise: Floats, rate: float, rng: np.random.Generator
) -> float:
    """The excess, in units of `noise`, that at most `rate` of all orders of `pool` go above."""
    above = int(np.clip(rate * _SHUFFLED_ROWS / len(pool), _FEWEST_ABOVE, _MOST_ABOVE))
    (starts, stops), highest = windows, np.empty(math.ceil(above / rate) - 1)
    pool, sums = pool - pool.mean(), np.zeros(len(pool) + 1)
    for turn in range(len(highest)):
        rng.shuffle(pool)
        np.cumsum(pool, out=sums[1:])
        means = (sums[held + stops] - sums[held + starts]) / (stops - starts)
        highest[turn] = ((means - sums[held] / held) / noise).max()
    return float(np.sort(highest)[-above])


def drift_band(
    held: Floats, stream: Floats, windows: Windows, rate: float, rng: np.random.Generator
) -> Floats:
    """For each window, a level for its mean. With no drift, the chance that any is above is `rate`.

    Args:
        held, stream: Each row's distance to a set that holds none of them.
        windows: Ranges of the stream, chosen without a look at the distances.
    """
    pool, means = np.append(held, stream), windows.means(stream)
    noise = np.sqrt(1 / (windows.stops - windows.starts) + 1 / len(held))

    def band_for(pool: Floats) -> Floats:
        excess = _chance_excess(pool, len(held), windows, noise, rate, rng)
        return held.mean() + excess * noise + _ROUNDING * pool.mean()

    band = band_for(pool)
    if (alarms := means > band).any():
        # Rows that have drifted widen the band, and could hide a smaller drift. Leaving them out
        # only after an alarm does not change the chance of a first one.
        edges = np.zeros(len(stream) + 1, np.int64)
        np.add.at(edges, windows.starts[alarms], 1)
        np.add.at(edges, windows.stops[alarms], -1)
        quiet = np.append(held, stream[edges.cumsum()[:-1] == 0])
        band = np.minimum(band, band_for(rng.choice(quiet, len(pool))))
    return band
