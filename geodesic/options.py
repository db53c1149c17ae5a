"""The options as the back ends take them, and the checks that the reference shares."""

import math
from typing import Literal, NamedTuple

from dynchamfer.core.inputs import as_count

Scale = float | Literal["auto"]


# The fields of the next two, for an operator's schema.
MEASURE = "str metric, bool symmetric, bool own"
SETTINGS = (
    "SymInt k, SymInt hops, float fill, float temperature, float mask, bool undirected, "
    "bool one_fill, float repulsion"
)


class Measure(NamedTuple):
    """Which nearest distances are wanted."""

    metric: str
    symmetric: bool = True  # Those of y's points too.
    own: bool = False  # From each point of x to another of x, or 0 if there is none.


class Settings(NamedTuple):
    """GeoCD's options."""

    k: int
    hops: int
    fill: float
    temperature: float
    mask: float = -1.0  # Negative for no masking.
    undirected: bool = False
    one_fill: bool = False  # One point lies at `fill`, in place of all that no path reaches.
    repulsion: float = 0.0  # This share of the softmin over a point's own cloud is taken off.

    def has_few_walks(self) -> bool:
        """Whether a GPU kernel can list every walk from a point, of which there are under 256."""
        return not self.undirected and self.hops <= 2 and self.k <= 15


def check_positive(value: float, name: str) -> None:
    if isinstance(value, str | bool) or not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")


def check_not_negative(value: float, name: str) -> None:
    if isinstance(value, str | bool) or not 0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value!r}")


def check_anchored_options(
    k: int, hops: int, fill: float, temperature: float, repulsion: float, weight: float
) -> None:
    check_options(k, hops, fill, 1.0, temperature, None)
    check_not_negative(repulsion, "repulsion")
    check_not_negative(weight, "weight")


def check_options(
    k: int, hops: int, fill: float, scale: Scale, temperature: float, mask: float | None
) -> None:
    as_count(k, "k", 1, 2**62)
    as_count(hops, "hops", 1, 2**62)
    check_positive(fill, "fill")
    check_positive(temperature, "temperature")
    if scale != "auto":
        check_positive(scale, 'scale, unless it is "auto",')
    if mask is not None and (isinstance(mask, str | bool) or not mask >= 0):
        raise ValueError(f"mask must be None or a distance of at least 0, not {mask!r}")
