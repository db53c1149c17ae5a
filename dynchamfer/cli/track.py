"""`dynchamfer track`"""

import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from dynchamfer.cli import outputs, progress
from dynchamfer.cli.frames import FrameReader
from dynchamfer.cli.sources import Source
from dynchamfer.core.definitions import Definition, define
from dynchamfer.core.inputs import Points
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.dynamic.tracker import DEFAULT_SAMPLES
from dynchamfer.files.points import point_files
from dynchamfer.oracles import oracle_factory
from dynchamfer.replay.directions import Measure, replay_both, tabulate_both
from dynchamfer.replay.methods import DETERMINISTIC, ESTIMATING, Method
from dynchamfer.replay.run import warm_up, without_compiling
from dynchamfer.replay.streams import Stream, batched_window, sliding_window
from dynchamfer.replay.table import summarise, with_errors
from dynchamfer.search import scan
from dynchamfer.search.nearest import MOST_BOX_DIMS
from dynchamfer.search.products import codebook
from dynchamfer.static.index import Index

_MOST_READINGS = 200
_COLUMNS = ["step", "method", "value", "low", "high", "oracle_calls"]
_COMPARISON_COLUMNS = ["truth", "error", "steps", "update_seconds", "query_seconds"]
_DIRECTION_COLUMNS = ["a_to_b", "b_to_a", "b_to_a_low", "b_to_a_high"]
_AS_LITTLE_SECONDS = 1.0  # Setting up an estimate takes about so long.


class Plan(NamedTuple):
    """An option of the estimate is None unless it was given."""

    window: int
    every: int | None
    exact: bool
    baselines: bool
    samples: int | None
    oracle: str | None
    seed: int | None


def _exact_is_cheap(a: Points, arrivals: int, metric: Metric) -> bool:
    """In many dimensions an exact value compares every arrival with all of A."""
    sizes = arrivals, len(a), a.shape[1]
    seconds = scan.seconds(*sizes, a.itemsize) if metric.l1 else codebook.seconds(*sizes, len(a))
    return a.shape[1] <= MOST_BOX_DIMS or seconds < _AS_LITTLE_SECONDS


def reading_interval(stream: Path, arrivals: int, plan: Plan) -> int:
    unit = "frames" if stream.is_dir() else "points"
    if plan.window > arrivals:
        raise ValueError(
            f"{stream}: its {arrivals:,} {unit} cannot fill a window of {plan.window:,}"
        )
    return plan.every or (1 if stream.is_dir() else (arrivals - plan.window) // _MOST_READINGS + 1)


def _methods(plan: Plan, definition: Definition) -> list[Method]:
    """Each is for one direction."""
    own = (("metric", definition.metric), ("reduction", definition.reduction))
    options = () if definition == Definition() else own
    names = ["exact" if plan.exact else "stratified"]
    if plan.baselines:
        names += [name for name in ESTIMATING + DETERMINISTIC if name != "scan" or not options]
    settings = (plan.samples or DEFAULT_SAMPLES,), plan.seed or 0, plan.oracle or "exact", options
    return [Method(name, *settings) for name in dict.fromkeys(names)]


def _measure(reader: FrameReader, metric: str) -> Measure:
    if surface := reader.surface:
        return lambda points: surface.nearest(points)[0] ** METRICS[metric].power
    index = Index(reader.fixed, metric=metric)
    return lambda points: index.nearest(points)[0]


def _replay(
    stream: Stream, method: Method, definition: Definition, measure: Measure | None
) -> pd.DataFrame:
    readings, total = replay_both(stream, method, definition, measure), len(stream.rounds)
    bar = tqdm(readings, method.name, total, leave=False, unit=" readings", disable=None)
    return tabulate_both(method, definition, bar)


def _stream(reader: FrameReader, b: Path, plan: Plan) -> tuple[Stream, int]:
    """And about how many of its points come to be read."""
    a, first, folder = reader.fixed, reader.frame(0), b.is_dir()
    steps = len(reader if folder else first)
    every = reading_interval(b, steps, plan)
    # The comparison of times follows the paper, which makes a call for each point.
    if folder or plan.baselines:
        stream = sliding_window(a, reader if folder else first, plan.window, every, ends=True)
    else:
        stream = batched_window(a, first, plan.window, every)
    return stream, min(steps, len(stream.rounds) * plan.window) * (len(first) if folder else 1)


def _follow(reader: FrameReader, b: Path, plan: Plan, definition: Definition) -> pd.DataFrame:
    stream, arrivals = _stream(reader, b, plan)
    is_cheap = _exact_is_cheap(reader.fixed, arrivals, METRICS[definition.metric])
    # Where a mesh is sampled, the seed is no sign that an estimate is wanted.
    seeded = plan.seed is not None and not reader.samples
    if is_cheap and not (plan.samples or plan.oracle or seeded or plan.baselines):
        plan = plan._replace(exact=True)
    is_cheap |= arrivals <= len(stream.rounds) * (plan.samples or DEFAULT_SAMPLES)
    tables, measure = [], cache(partial(_measure, reader, definition.metric))
    for method in _methods(plan, definition):
        # Methods that are compared on both directions must each estimate both.
        may_measure = is_cheap and not (plan.baselines and definition.symmetric)
        back = measure() if may_measure or reader.surface or method.name in DETERMINISTIC else None
        run = partial(_replay, stream, method, definition, back)
        if plan.baselines:
            warm_up(Stream((reader.fixed, reader.fixed)), method)
        tables.append(without_compiling(run) if plan.baselines else run())
    return pd.concat(tables, ignore_index=True)


def _draw(table: pd.DataFrame, title: str, symmetric: bool, picture: Path) -> None:
    from dynchamfer.figures import style, tracking

    compared, ways = "error" in table, ["a_to_b", "b_to_a"][not symmetric :]
    with style.style():
        figure, panels = style.grid(1 + len(ways) + compared, 1, 7.5, 2.8)
        tracking.draw_values(panels[0, 0], table[table["method"] != "scan"])
        style.set_title(panels[0, 0], title)
        if not symmetric:
            panels[0, 0].set_ylabel(tracking.WAYS["a_to_b"])
        first = table[table["method"] == table["method"].iloc[0]]
        tracking.draw_directions(panels[1 : 1 + len(ways), 0], first, ways)
        if compared:
            tracking.draw_error(panels[-1, 0], table)
        style.add_legend(figure)
        style.save(figure, picture)


def run(
    a: Source, b: Source, options: dict[str, Any], plan: Plan, csv: Path | None, plot: Path | None
) -> None:
    definition, folder = define(**options), b.path.is_dir()
    oracle_factory(plan.oracle or "exact")
    paths = point_files(b.path) if folder else [b.path]
    outputs.check([a.path, *paths], [csv], plot)
    with progress.compiling():
        reader = FrameReader(a, b, paths, METRICS[definition.metric])
        if reader.surface and not (options["reduction"] or options["convention"]):
            definition = replace(definition, reduction="mean")
        table = _follow(reader, b.path, plan, definition)
    columns, unit = list(_COLUMNS), "frames" if folder else "points"
    notes = [
        f"value: {definition}; B is the latest {plan.window:,} {unit}",
        f"a_to_b, b_to_a: each direction's {definition.reduction}. What is new shows in b_to_a",
        *reader.notes(),
    ]
    if folder:
        names = [outputs.as_text(path.relative_to(b.path).as_posix()) for path in paths]
        table["frame"] = [names[step] for step in table["step"]]
        columns.insert(1, "frame")
    if plan.baselines:
        table, columns = with_errors(table), columns + _COMPARISON_COLUMNS
        notes.append(
            summarise(table, ["method"]).to_string(float_format="{:,.2f}".format, na_rep="")
        )
    if plot:
        title = f"A is {a.path.name}, and B slides over {b.path.name}\n{definition}"
        _draw(table, title, definition.symmetric, plot)
    columns += _DIRECTION_COLUMNS
    rows = table[columns].itertuples(index=False)
    if csv:
        outputs.write_csv(csv, columns, rows)
    else:
        outputs.print_csv(sys.stdout, columns, rows)
    print(*notes, sep="\n", file=sys.stdout if csv else sys.stderr)
