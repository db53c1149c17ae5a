"""Checks on GeoCD's options, shared by the reference and the torch loss."""

import math
from typing import Literal, NamedTuple

from dynchamfer.inputs import as_count

Scale = float | Literal["auto"]


class Settings(NamedTuple):
    """The options as the back ends take them."""

    k: int
    hops: int
    fill: float
    temperature: float
    mask: float  # Negative for no masking.
    undirected: bool


def check_positive(value: float, name: str) -> None:
    if isinstance(value, str | bool) or not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")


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
