"""The two inputs of a command, each with its own reading options."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dynchamfer.cli import progress
from dynchamfer.core.names import order_by_name
from dynchamfer.files.points import PointFile, read_point_file
from dynchamfer.static.surface import DEFAULT_SAMPLES, Surface

_MOST_LISTED = 8
# With one seed, two meshes that list their faces alike would get the very same points.
_SECOND_SEED = 2**64
NO_SURFACE = "Give --sample-mesh N for points on its faces, or --vertices"


class Source(NamedTuple):
    path: Path
    options: dict[str, Any]

    def read(self, path: Path | None = None, normals: bool = False) -> PointFile:
        """The file itself, or one in the folder."""
        path = path or self.path
        with progress.waiting(f"Reading {path.name}"):
            return read_point_file(path, normals=normals, **self.options)

    def surface(self, file: PointFile, samples: int = DEFAULT_SAMPLES) -> Surface | None:
        if file.faces is None:
            return None
        return Surface(file.points, file.faces, samples=samples, seed=self.options["seed"])


def both(a: Path, b: Path, each: dict[str, Any], shared: dict[str, Any]) -> tuple[Source, Source]:
    """An option in `each` has no value, one for both inputs, or one for each."""
    for path in (a, b):
        path.stat()
    given = {name: values for name, values in each.items() if values}
    for name, values in given.items():
        if len(values) > 2:
            raise ValueError(f"--{name} can be given once, or once for each of the two inputs")
    first, second = ({name: values[end] for name, values in given.items()} for end in (0, -1))
    seed = shared.get("seed") or 0
    first, second = first | shared | {"seed": seed}, second | shared | {"seed": seed + _SECOND_SEED}
    return Source(a, first), Source(b, second)


def aligned(paths: tuple[Path, Path], first: PointFile, second: PointFile) -> PointFile:
    """The second file, with its columns in the first's order."""
    a, b = first.points, second.points
    if a.shape[1] != b.shape[1]:
        raise ValueError(
            f"{paths[0]} has {a.shape[1]} coordinates a point, and {paths[1]} has {b.shape[1]}"
        )
    advice = f"Give --columns to choose those of {paths[0]} and {paths[1]}"
    order = order_by_name(first.names, second.names, advice)
    return replace(second, points=b.take(order, axis=1), names=first.names) if order else second


def check_no_surface(path: Path, file: PointFile) -> None:
    """For what compares points alone. A mesh's vertices would pass for its shape."""
    if file.faces is not None:
        raise ValueError(f"{path}: it is a surface, and this needs points. {NO_SURFACE}")


def left_out(names: Iterable[str]) -> str:
    """Says which columns were taken for no coordinates."""
    *listed, last = dict.fromkeys(names)
    if len(listed) >= _MOST_LISTED:
        listed, last = listed[:_MOST_LISTED], f"{len(listed) + 1 - _MOST_LISTED:,} more"
    return f"columns {', '.join(listed)} and {last}" if listed else f"column {last}"
