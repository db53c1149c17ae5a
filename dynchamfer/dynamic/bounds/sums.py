"""What each kind of bound tells an estimator.

Beside U a point has a *control*: a capped U, whose sum is known. How far the draws miss that sum
says how far they miss the sum of the distances.
"""

from typing import NamedTuple

BOUND, CONTROL = 0, 1  # Rows of the table that a bound's `fill` writes.
ROUNDING = 1 + 2.0**-20  # Covers float64's errors, and the carry that the grid leaves out.


class Sums(NamedTuple):
    """Over the points that are left to the draws."""

    bounds: float
    controls: float
    ceiling: float  # No point's control over its probability is larger.
