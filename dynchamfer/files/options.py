"""The options that settle what a file leaves open, and what a reader gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

Columns = str | Sequence[int | str] | None

# 16 GiB of float64.
MAX_VALUES = 2**31


@dataclass(frozen=True)
class Options:
    columns: Columns
    header: bool | None
    decimal: str | None
    key: str | None
    index: int | None
    sample: int | None
    seed: int


class Rows(NamedTuple):
    values: NDArray[Any]
    is_scan: bool = False  # Whether a row of NaN means "no return".


def check_claim(claimed: int, held: int, what: str = "points") -> None:
    if claimed > held:
        raise ValueError(f"its header claims {claimed:,} {what}, more than the file holds")


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise ValueError(f"its {values:,} values are past the limit of {MAX_VALUES:,}")
