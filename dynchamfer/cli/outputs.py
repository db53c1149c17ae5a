"""Files that a command writes."""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from dynchamfer.core.atomic import check_target, replacing

_PICTURES = (".png", ".pdf", ".svg")


def check(
    inputs: Iterable[Path],
    tables: Sequence[Path | None],
    picture: Path | None,
    clouds: Sequence[Path] = (),
) -> None:
    """Refuse, before any work is done, what could not be written or would destroy something."""
    if picture and picture.suffix.lower() not in _PICTURES:
        raise ValueError(f"{picture}: a picture's name must end in {', '.join(_PICTURES)}")
    taken = list(inputs)
    for table in filter(None, tables):
        if table.suffix.lower() not in (".csv", ".txt", ""):
            raise ValueError(f"{table}: this output is CSV, so its name must end in .csv")
    for path in filter(None, [*tables, picture, *clouds]):
        target = check_target(path)
        if any(target == other.resolve() or _same_file(target, other) for other in taken):
            raise ValueError(f"{path}: it is also an input or another output")
        taken.append(path)


def _same_file(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and os.path.samefile(first, second)


def as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return (
        "'" + name if name.lstrip().startswith(("=", "+", "-", "@")) or name[:1] in "\t\r" else name
    )


def print_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        print_csv(file, header, rows)
