"""`dynchamfer distance`"""

import json
import math
import statistics
import sys
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from dynchamfer.cli import outputs, progress
from dynchamfer.cli.sources import Source, aligned, left_out
from dynchamfer.core.definitions import define
from dynchamfer.core.metrics import METRICS
from dynchamfer.files.points import PointFile, point_files
from dynchamfer.static.comparison import Comparison
from dynchamfer.static.distance import compare

_MEASURES = ("chamfer", "hausdorff", "f_score", "precision", "recall")

Row = dict[str, Any]


class Outputs(NamedTuple):
    as_json: bool
    csv: Path | None
    per_point: Path | None
    plot: Path | None


class _Measured(NamedTuple):
    files: tuple[PointFile, PointFile]
    comparison: Comparison
    row: Row


def _by_name(folder: Path, with_suffix: bool) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in point_files(folder):
        name = (path if with_suffix else path.with_suffix("")).relative_to(folder).as_posix()
        if named.setdefault(name, path) != path:
            raise ValueError(
                f"{named[name]} and {path.name} have one name, so they cannot be paired"
            )
    return named


def _pair_folders(a: Path, b: Path) -> dict[str, tuple[Path, Path]]:
    """By whole names if those agree, and otherwise without the suffixes."""
    firsts, seconds = _by_name(a, True), _by_name(b, True)
    if firsts.keys() != seconds.keys():
        firsts, seconds = _by_name(a, False), _by_name(b, False)
    for own, other, folder in ((firsts, seconds, b), (seconds, firsts, a)):
        if alone := [path for name, path in own.items() if name not in other]:
            more = f", nor have {len(alone) - 1} more" * (len(alone) > 1)
            raise ValueError(f"{alone[0]}: it has no partner in {folder}{more}")
    return {name: (path, seconds[name]) for name, path in firsts.items()}


def _measure(
    a: Source, b: Source, paths: tuple[Path, Path], options: Row, threshold: float | None
) -> _Measured:
    first = a.read(paths[0])
    second = aligned(paths, first, b.read(paths[1]))
    name = define(**options).metric
    metric = METRICS[name]
    if metric.has_neighbours_of(METRICS["euclidean"]):
        name = "euclidean"  # Only the Chamfer distance is ever squared.
    for path, file in zip(paths, (first, second), strict=True):
        metric.check(file.points, str(path))
    with progress.waiting("Searching"):
        comparison = compare(first.points, second.points, metric=name)
    if threshold is None and metric.unit:
        threshold = 0.02  # The distance is at most 2.
    elif threshold is None:
        sides = second.points.max(axis=0).astype(np.float64) - second.points.min(axis=0)
        threshold = 0.01 * float(np.linalg.norm(sides, 1 if metric.l1 else 2))
    row = {
        "chamfer": comparison.chamfer(**options),
        "hausdorff": comparison.hausdorff(),
        "f_score": comparison.f_score(threshold),
        "precision": comparison.precision(threshold),
        "recall": comparison.recall(threshold),
        "threshold": threshold,
        "dim": first.points.shape[1],
    }
    for name, file in (("a", first), ("b", second)):
        row |= {f"points_{name}": len(file.points), f"dropped_{name}": len(file.dropped)}
    return _Measured((first, second), comparison, row)


def _per_point_rows(measured: _Measured) -> Iterator[tuple[Any, ...]]:
    """Rows count as in the files, dropped ones included."""
    found = measured.comparison
    rows = [
        np.delete(np.arange(len(points) + len(dropped)), dropped)
        for points, dropped in measured.files
    ]
    ways = (found.a_to_b, found.nearest_in_b), (found.b_to_a, found.nearest_in_a)
    for side, (distances, nearest) in enumerate(ways):
        columns = rows[side], distances, rows[1 - side][nearest]
        yield from zip(repeat("AB"[side]), *(column.tolist() for column in columns))


def _draw(measured: _Measured, paths: tuple[Path, Path], picture: Path) -> None:
    from dynchamfer.figures import cloud, style

    with style.style():
        figure, (panels,) = style.grid(1, 2, 5.5, 4)
        for side, distances in enumerate((measured.comparison.a_to_b, measured.comparison.b_to_a)):
            cloud.draw_distances(
                panels[side], measured.files[side].points, distances, f"Distance to {'BA'[side]}"
            )
            style.set_title(panels[side], f"{'AB'[side]}: {paths[side].name}")
        style.save(figure, picture)


def _print_pair(paths: tuple[Path, Path], measured: _Measured, definition: str) -> None:
    row = measured.row
    for side, path, file in zip("ab", paths, measured.files, strict=True):
        dropped = row[f"dropped_{side}"]
        note = f', after dropping {dropped:,} "no return" rows' * (dropped > 0)
        note += f", without the {left_out(file.left_out)}" if file.left_out else ""
        print(f"{side.upper():<10} {path}: {row[f'points_{side}']:,} points, {row['dim']}-d{note}")
    print(f"{'Chamfer':<10} {row['chamfer']:<16.10g} {definition}")
    print(f"{'Hausdorff':<10} {row['hausdorff']:<16.10g} largest nearest distance, either way")
    print(
        f"{'F-score':<10} {row['f_score']:<16.6g} within {row['threshold']:.6g}: "
        f"precision {row['precision']:.6g}, recall {row['recall']:.6g}"
    )


def _print_table(rows: dict[str, Row], mean: Row, definition: str) -> None:
    width = max(map(len, [*rows, "(mean)"]))
    thresholds = {row["threshold"] for row in rows.values()}
    within = "1% of each B's box diagonal" if len(thresholds) > 1 else f"{thresholds.pop():g}"
    print(f"chamfer: {definition}\nf_score: within {within}")
    if dropped := sum(row["dropped_a"] + row["dropped_b"] for row in rows.values()):
        print(f'{dropped:,} "no return" rows were dropped')
    print(f"{'name':<{width}}", *(f"{measure:>14}" for measure in _MEASURES))
    for name, row in [*rows.items(), ("(mean)", mean)]:
        print(f"{name:<{width}}", *(f"{row[measure]:>14.8g}" for measure in _MEASURES))


def run(a: Source, b: Source, options: Row, threshold: float | None, wanted: Outputs) -> None:
    definition, folders = str(define(**options)), a.path.is_dir()
    if threshold is not None and not 0 <= threshold < math.inf:
        raise ValueError(f"--threshold must be finite and not negative, not {threshold}")
    if folders != b.path.is_dir():
        raise ValueError(f"{a.path} and {b.path} must be two files or two folders")
    if folders and (wanted.per_point or wanted.plot):
        raise ValueError("--per-point and --plot need two files, not two folders")
    pairs = _pair_folders(a.path, b.path) if folders else {a.path.name: (a.path, b.path)}
    outputs.check(
        [path for pair in pairs.values() for path in pair],
        [wanted.csv, wanted.per_point],
        wanted.plot,
    )
    rows, unread = {}, list[str]()
    with progress.compiling():
        for name, paths in tqdm(
            pairs.items(), unit=" pairs", leave=False, disable=not folders or None
        ):
            measured = _measure(a, b, paths, options, threshold)
            rows[name] = measured.row
            unread += [column for file in measured.files for column in file.left_out]
    with progress.waiting("Writing"):
        if wanted.csv:
            lines = (
                [outputs.as_text(name), *row.values(), definition] for name, row in rows.items()
            )
            outputs.write_csv(wanted.csv, ["name", *measured.row, "definition"], lines)
        if wanted.per_point:
            outputs.write_csv(
                wanted.per_point,
                ["set", "row", "distance", "nearest_row"],
                _per_point_rows(measured),
            )
        if wanted.plot:
            _draw(measured, paths, wanted.plot)
    mean = {
        measure: statistics.fmean(row[measure] for row in rows.values()) for measure in _MEASURES
    }
    if unread and (wanted.as_json or folders):
        print(f"Left out: the {left_out(unread)}", file=sys.stderr)
    if wanted.as_json:
        table = {"pairs": [{"name": name, **row} for name, row in rows.items()], "mean": mean}
        about = {"a": str(a.path), "b": str(b.path), "definition": definition}
        print(json.dumps(about | (table if folders else measured.row), indent=2))
    elif folders:
        _print_table(rows, mean, definition)
    else:
        _print_pair(paths, measured, definition)
