"""`dynchamfer distance`"""

import json
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynchamfer.cli import folders, outputs, progress, report
from dynchamfer.cli.scoring import Protocol, Row, Scored, score
from dynchamfer.cli.sources import Source
from dynchamfer.files import fields

_Sources = tuple[Source, Source]


class Outputs(NamedTuple):
    as_json: bool
    csv: Path | None
    per_point: list[Path]
    plot: Path | None

    @property
    def clouds(self) -> list[Path]:
        """The per-point files that hold one set each: A, and then B."""
        return [path for path in self.per_point if path.suffix.lower() in fields.SUFFIXES]

    @property
    def point_tables(self) -> list[Path]:
        return [path for path in self.per_point if path not in self.clouds]


def _write_point_table(path: Path, scored: Scored) -> None:
    """Rows count as in the files. Samples and voxel means are in none, so they get coordinates."""
    found, sides = scored.comparison, scored.sides
    dim = scored.row["dim"] * any(side.rows is None for side in sides)
    rows = [np.arange(len(side.points)) if side.rows is None else side.rows for side in sides]

    def lines() -> Iterator[tuple[Any, ...]]:
        ways = (found.a_to_b, found.nearest_in_b), (found.b_to_a, found.nearest_in_a)
        for at, (distances, nearest) in enumerate(ways):
            theirs = nearest if sides[1 - at].surface else rows[1 - at][nearest]
            columns = rows[at], distances, theirs, *sides[at].points.T[:dim]
            yield from zip(repeat("AB"[at]), *(column.tolist() for column in columns))

    axes = list("xyz"[:dim]) if dim <= 3 else [f"x{axis}" for axis in range(dim)]
    outputs.write_csv(path, ["set", "row", "distance", "nearest_row", *axes], lines())


def _write_clouds(paths: list[Path], scored: Scored) -> None:
    from dynchamfer.figures.cloud import colours

    distances = scored.comparison.a_to_b, scored.comparison.b_to_a
    for path, side, own, tints in zip(
        paths, scored.sides, distances, colours(distances), strict=False
    ):
        fields.write_field(path, side.points, own, tints)


def _draw(picture: Path, scored: Scored, paths: folders.Pair) -> None:
    from dynchamfer.figures import comparison, style

    distances = scored.comparison.a_to_b, scored.comparison.b_to_a
    titles = [f"{name}: {path.name}" for name, path in zip("AB", paths, strict=True)]
    thresholds = [each["threshold"] for each in scored.row["f_scores"]]
    with style.style():
        clouds = [side.points for side in scored.sides]
        style.save(comparison.draw(clouds, distances, titles, thresholds), picture)


def _write_table(path: Path, rows: dict[str, Row]) -> None:
    cells = {name: report.flat(row) for name, row in rows.items()}
    lines = ([outputs.as_text(name), *row.values()] for name, row in cells.items())
    outputs.write_csv(path, ["name", *next(iter(cells.values()))], lines)


def _run_files(sources: _Sources, protocol: Protocol, wanted: Outputs) -> Row:
    paths = sources[0].path, sources[1].path
    if len(wanted.clouds) > 2:
        raise ValueError("--per-point takes one PLY or LAS file for A, and a second for B")
    outputs.check(paths, [wanted.csv, *wanted.point_tables], wanted.plot, wanted.clouds)
    scored = score(sources, protocol, paths)
    if wanted.clouds and scored.row["dim"] > 3:
        raise ValueError(f"{wanted.clouds[0]}: it holds up to 3 dimensions. Write a .csv")
    with progress.waiting("Writing"):
        if wanted.csv:
            _write_table(wanted.csv, {paths[0].name: scored.row})
        for path in wanted.point_tables:
            _write_point_table(path, scored)
        if wanted.clouds:
            _write_clouds(wanted.clouds, scored)
        if wanted.plot:
            _draw(wanted.plot, scored, paths)
    return scored.row


def _row(sources: _Sources, protocol: Protocol, paths: folders.Pair) -> Row:
    return score(sources, protocol, paths).row


def _run_folders(
    sources: _Sources, protocol: Protocol, wanted: Outputs, jobs: int, scheduler: str
) -> dict[str, Row]:
    if wanted.per_point or wanted.plot:
        raise ValueError("--per-point and --plot need two files, not two folders")
    pairs = folders.pair_folders(sources[0].path, sources[1].path)
    outputs.check([path for pair in pairs.values() for path in pair], [wanted.csv], None)
    work = partial(_row, sources, protocol)
    rows = folders.for_each(work, list(pairs.values()), jobs, scheduler)
    named = dict(zip(pairs, rows, strict=True))
    if len({row["definition"] for row in rows}) > 1:
        raise ValueError("some files are surfaces and some are not: give --reduction for them all")
    if wanted.csv:
        _write_table(wanted.csv, named)
    return named


def run(sources: _Sources, protocol: Protocol, wanted: Outputs, jobs: int, scheduler: str) -> None:
    a, b = paths = sources[0].path, sources[1].path
    if a.is_dir() != b.is_dir():
        raise ValueError(f"{a} and {b} must be two files or two folders")
    with progress.compiling():
        if a.is_dir():
            rows = _run_folders(sources, protocol, wanted, jobs, scheduler)
            pairs: list[Row] = [{"name": name, **row} for name, row in rows.items()]
            result = {"definition": pairs[0]["definition"], "pairs": pairs, **report.means(rows)}
        else:
            result = _run_files(sources, protocol, wanted)
    if wanted.as_json:
        print(json.dumps({"a": str(a), "b": str(b), "definition": None} | result, indent=2))
    elif a.is_dir():
        report.print_table(rows, protocol)
    else:
        report.print_pair(paths, result, protocol)
