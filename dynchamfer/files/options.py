"""The options that settle what a file leaves open, and what a reader gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

Columns = str | Sequence[int | str] | None


@dataclass(frozen=True)
class Options:
    columns: Columns = None
    header: bool | None = None
    decimal: str | None = None
    key: str | None = None
    index: int | None = None
    width: int | None = None
    normals: bool = False  # Read these in place of the points.


class Polygons(NamedTuple):
    sizes: NDArray[Any]  # How many corners each has.
    corners: NDArray[Any]  # Their rows among the vertices, one polygon after another.


class Rows(NamedTuple):
    values: NDArray[Any]
    is_scan: bool = False  # Whether a row that is not finite means "no return".
    names: tuple[str, ...] | None = None
    left_out: tuple[str, ...] = ()
    faces: Callable[[], Polygons] | None = None  # Parsed only if they are wanted.
