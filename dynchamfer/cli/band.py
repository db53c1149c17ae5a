"""`dynchamfer track --band`"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from dynchamfer.cli import outputs, progress
from dynchamfer.cli.sources import Source, aligned, check_no_surface, left_out
from dynchamfer.cli.track import Plan, reading_interval
from dynchamfer.core.definitions import Definition, define
from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.core.metrics import METRICS
from dynchamfer.files.points import point_files
from dynchamfer.replay.streams import reading_steps
from dynchamfer.static.drift import Windows, drift_band, held_out_rows
from dynchamfer.static.index import Index

_NAMED_ROWS, _MOST_STRETCHES = 5, 10


class _Stream(NamedTuple):
    """What is kept of the files: by point, and each file's first point."""

    held: Floats
    distances: Floats
    rows: Ids  # As in its file, where dropped ones count.
    starts: Ids
    notes: list[str]


def _measure(
    a: Source, b: Source, paths: list[Path], metric: str, plan: Plan, rng: np.random.Generator
) -> _Stream:
    fixed, index = a.read(), None
    check_no_surface(a.path, fixed)
    METRICS[metric].check(fixed.points, str(a.path))
    if len(fixed.points) < 2:
        raise ValueError(f"{a.path}: it has one point, and --band holds out some of them")
    distances, rows, dropped, ignored = [], [], len(fixed.dropped), list(fixed.left_out)
    for path in tqdm(paths, unit=" frames", leave=False, disable=len(paths) == 1 or None):
        frame = aligned((a.path, path), fixed, b.read(path))
        check_no_surface(path, frame)
        METRICS[metric].check(frame.points, str(path))
        if index is None:
            window = plan.window * (len(frame.points) if b.path.is_dir() else 1)
            is_held = held_out_rows(len(fixed.points), window, rng)
            index = Index(fixed.points[~is_held], metric=metric)
            held = index.nearest(fixed.points[is_held])[0]
        distances.append(index.nearest(frame.points)[0])
        rows.append(np.delete(np.arange(len(frame.points) + len(frame.dropped)), frame.dropped))
        dropped, ignored = dropped + len(frame.dropped), ignored + list(frame.left_out)
    notes = [
        f"{len(held):,} of A's {len(fixed.points):,} rows were held out at random, for the band"
    ]
    notes += [f'{dropped:,} "no return" rows were dropped'] * (dropped > 0)
    notes += [f"Left out: the {left_out(ignored)}"] if ignored else []
    starts = np.cumsum([0, *map(len, rows)])
    return _Stream(held, np.concatenate(distances), np.concatenate(rows), starts, notes)


def _farthest(stream: _Stream, names: list[str] | None, start: int, stop: int) -> str:
    """The rows that add most, with their frames if there are `names`."""
    own = stream.distances[start:stop]
    (top,) = (own >= np.partition(own, -min(_NAMED_ROWS, len(own)))[-_NAMED_ROWS:].min()).nonzero()
    top = start + top[np.argsort(-own[top], stable=True)[:_NAMED_ROWS]]
    frames = stream.starts.searchsorted(top, "right") - 1
    return " ".join(
        f"{names[frame]}:{row}" if names else str(row)
        for frame, row in zip(frames, stream.rows[top], strict=True)
    )


def _verdict(
    table: pd.DataFrame, windows: Windows, stream: _Stream, names: list[str] | None
) -> list[str]:
    edges = np.flatnonzero(np.diff(table["drift"], prepend=0, append=0)).reshape(-1, 2)
    if not len(edges):
        return ["No reading is above the band"]
    lines = [f"Drift: {table['drift'].sum():,} of {len(table):,} readings are above the band"]
    for first, stop in edges[:_MOST_STRETCHES]:
        rows = _farthest(stream, names, windows.starts[first], windows.stops[stop - 1])
        lines.append(
            f"  Steps {table['step'][first]} to {table['step'][stop - 1]}; farthest rows: {rows}"
        )
    return lines + [f"  And {len(edges) - _MOST_STRETCHES:,} more stretches"] * (
        len(edges) > _MOST_STRETCHES
    )


def _draw(table: pd.DataFrame, title: str, rate: float, picture: Path) -> None:
    from dynchamfer.figures import drift, style

    with style.style():
        figure, panels = style.grid(1, 1, 7.5, 3.2)
        drift.draw_band(panels[0, 0], table, rate)
        style.set_title(panels[0, 0], title)
        style.add_legend(figure)
        style.save(figure, picture)


def _definition(options: dict[str, Any], plan: Plan, rate: float) -> Definition:
    if (definition := define(**options)).symmetric:
        raise ValueError(
            "--band reads one direction, from the window to A: give --metric and --reduction alone"
        )
    if plan.baselines:
        raise ValueError("--band reads exact values, so it takes no --baselines")
    if not 0.001 <= rate <= 0.5:
        raise ValueError(f"--false-alarms must be from 0.001 to 0.5, not {rate}")
    return definition


def run(
    a: Source,
    b: Source,
    options: dict[str, Any],
    plan: Plan,
    rate: float,
    csv: Path | None,
    plot: Path | None,
) -> None:
    definition, folder = _definition(options, plan, rate), b.path.is_dir()
    paths, rng = point_files(b.path) if folder else [b.path], np.random.default_rng(plan.seed or 0)
    outputs.check([a.path, *paths], [csv], plot)
    with progress.compiling():
        stream = _measure(a, b, paths, definition.metric, plan, rng)
    starts = stream.starts if folder else np.arange(len(stream.distances) + 1)
    every = reading_interval(b.path, len(starts) - 1, plan)
    steps = np.array(reading_steps(len(starts) - 1, plan.window, every, ends=True))
    windows = Windows(starts[steps + 1 - plan.window], starts[steps + 1])
    with progress.waiting("Shuffling"):
        band = drift_band(stream.held, stream.distances, windows, rate, rng)
    means, sizes = windows.means(stream.distances), windows.stops - windows.starts
    names = [path.relative_to(b.path).as_posix() for path in paths] if folder else None
    scale, alarms = sizes * definition.weight(sizes), means > band
    table = pd.DataFrame(
        {"step": steps, "value": scale * means, "band": scale * band, "drift": alarms.astype(int)}
    )
    table["farthest_rows"] = [
        outputs.as_text(_farthest(stream, names, start, stop)) if alarm else ""
        for start, stop, alarm in zip(*windows, alarms, strict=True)
    ]
    if names:
        table.insert(1, "frame", [outputs.as_text(names[step]) for step in steps])
    reading = str(definition).replace("A to B", "the window to A")
    if plot:
        _draw(
            table,
            f"A is {a.path.name}, and the window slides over {b.path.name}\n{reading}",
            rate,
            plot,
        )
    if csv:
        outputs.write_csv(csv, list(table), table.itertuples(index=False))
    else:
        outputs.print_csv(sys.stdout, list(table), table.itertuples(index=False))
    unit = "frames" if folder else "points"
    print(
        f"value: {reading}; the window is the latest {plan.window:,} {unit}",
        f"band: with no drift, at most {100 * rate:g}% of whole runs go above it anywhere",
        "That assumes exchangeable rows. Rows that come in related runs alarm more often",
        *stream.notes,
        *_verdict(table, windows, stream, names),
        sep="\n",
        file=sys.stdout if csv else sys.stderr,
    )
