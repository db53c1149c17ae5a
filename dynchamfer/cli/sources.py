"""The two inputs of a command, each with its own reading options."""

from pathlib import Path
from typing import Any, NamedTuple

from dynchamfer.cli import progress
from dynchamfer.core.inputs import Points
from dynchamfer.files.points import PointFile, read_point_file


class Source(NamedTuple):
    path: Path
    options: dict[str, Any]

    def read(self, path: Path | None = None) -> PointFile:
        """The file itself, or one in the folder."""
        path = path or self.path
        with progress.waiting(f"Reading {path.name}"):
            return read_point_file(path, **self.options)


def both(a: Path, b: Path, each: dict[str, Any], shared: dict[str, Any]) -> tuple[Source, Source]:
    """An option in `each` has no value, one for both inputs, or one for each."""
    for path in (a, b):
        path.stat()
    given = {name: values for name, values in each.items() if values}
    for name, values in given.items():
        if len(values) > 2:
            raise ValueError(f"--{name} can be given once, or once for each of the two inputs")
    first, second = ({name: values[end] for name, values in given.items()} for end in (0, -1))
    return Source(a, first | shared), Source(b, second | shared)


def check_same_dim(first: Path, a: Points, second: Path, b: Points) -> None:
    if a.shape[1] != b.shape[1]:
        raise ValueError(
            f"{first} has {a.shape[1]} coordinates a point, and {second} has {b.shape[1]}"
        )
