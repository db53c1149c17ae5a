"""`dynchamfer track`"""

import sys
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from dynchamfer.cli import outputs, progress
from dynchamfer.cli.sources import Source, aligned, left_out
from dynchamfer.core.definitions import Definition, define
from dynchamfer.core.inputs import Points
from dynchamfer.core.metrics import METRICS, Metric
from dynchamfer.files.points import PointFile, point_files
from dynchamfer.oracles import oracle_factory
from dynchamfer.replay.methods import DETERMINISTIC, ESTIMATING, Method
from dynchamfer.replay.run import replay, warm_up, without_compiling
from dynchamfer.replay.streams import Stream, batched_window, sliding_window
from dynchamfer.replay.table import summarise, tabulate, with_errors

_MOST_READINGS = 200
_COLUMNS = ["step", "method", "value", "low", "high", "oracle_calls"]
_COMPARISON_COLUMNS = ["truth", "error", "steps", "update_seconds", "query_seconds"]


class Plan(NamedTuple):
    window: int
    every: int | None
    exact: bool
    baselines: bool
    samples: int
    oracle: str
    seed: int


class _Frames:
    """Files that are read as their turn comes, so that a long drive need not fit in memory."""

    def __init__(
        self, source: Source, paths: list[Path], first: Path, a: PointFile, metric: Metric
    ) -> None:
        self._metric = metric
        self._source, self._paths, self._first, self._a = source, paths, first, a
        self.left_out = dict.fromkeys(a.left_out)
        self.dropped: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Points:
        path = self._paths[index]
        frame = aligned((self._first, path), self._a, self._source.read(path))
        self._metric.check(frame.points, str(path))
        self.dropped[index] = len(frame.dropped)
        self.left_out |= dict.fromkeys(frame.left_out)
        return frame.points


def reading_interval(stream: Path, arrivals: int, plan: Plan) -> int:
    unit = "frames" if stream.is_dir() else "points"
    if plan.window > arrivals:
        raise ValueError(
            f"{stream}: its {arrivals:,} {unit} cannot fill a window of {plan.window:,}"
        )
    return plan.every or (1 if stream.is_dir() else (arrivals - plan.window) // _MOST_READINGS + 1)


def _methods(plan: Plan, options: dict[str, Any]) -> list[Method]:
    own = () if define(**options) == Definition() else tuple(options.items())
    names = ["exact" if plan.exact else "stratified"]
    if plan.baselines:
        names += [name for name in ESTIMATING + DETERMINISTIC if name != "scan" or not own]
    return [
        Method(name, (plan.samples,), plan.seed, plan.oracle, own) for name in dict.fromkeys(names)
    ]


def _replay(stream: Stream, method: Method) -> pd.DataFrame:
    readings, total = replay(stream, method), len(stream.rounds)
    bar = tqdm(readings, method.name, total, leave=False, unit=" readings", disable=None)
    return tabulate(method, bar)


def _replay_all(stream: Stream, methods: list[Method]) -> pd.DataFrame:
    if len(methods) == 1:  # Its times are not shown.
        return _replay(stream, methods[0])
    tables = []
    for method in methods:
        warm_up(Stream((stream.points[0], stream.points[0])), method)
        tables.append(without_compiling(partial(_replay, stream, method)))
    return pd.concat(tables, ignore_index=True)


def _draw(table: pd.DataFrame, title: str, picture: Path) -> None:
    from dynchamfer.figures import style, tracking

    compared = "error" in table
    with style.style():
        figure, panels = style.grid(1 + compared, 1, 7.5, 3.2)
        tracking.draw_values(panels[0, 0], table[table["method"] != "scan"])
        style.set_title(panels[0, 0], title)
        if compared:
            tracking.draw_error(panels[1, 0], table)
        style.add_legend(figure)
        style.save(figure, picture)


def run(
    a: Source, b: Source, options: dict[str, Any], plan: Plan, csv: Path | None, plot: Path | None
) -> None:
    definition, methods, folder = define(**options), _methods(plan, options), b.path.is_dir()
    oracle_factory(plan.oracle)
    paths = point_files(b.path) if folder else [b.path]
    outputs.check([a.path, *paths], [csv], plot)
    with progress.compiling():
        fixed, metric = a.read(), METRICS[definition.metric]
        metric.check(fixed.points, str(a.path))
        frames = _Frames(b, paths, a.path, fixed, metric)
        arrivals, unit = (frames, "frames") if folder else (frames[0], "points")
        every = reading_interval(b.path, len(arrivals), plan)
        # The comparison of times follows the paper, which makes a call for each point.
        if isinstance(arrivals, _Frames) or plan.baselines:
            stream = sliding_window(fixed.points, arrivals, plan.window, every, ends=True)
        else:
            stream = batched_window(fixed.points, arrivals, plan.window, every)
        table = _replay_all(stream, methods)
    columns, notes = (
        list(_COLUMNS),
        [f"value: {definition}; B is the latest {plan.window:,} {unit}"],
    )
    if dropped := len(fixed.dropped) + sum(frames.dropped.values()):
        notes.append(f'{dropped:,} "no return" rows were dropped')
    if frames.left_out:
        notes.append(f"Left out: the {left_out(frames.left_out)}")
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
        _draw(table, f"A is {a.path.name}, and B slides over {b.path.name}\n{definition}", plot)
    rows = table[columns].itertuples(index=False)
    if csv:
        outputs.write_csv(csv, columns, rows)
    else:
        outputs.print_csv(sys.stdout, columns, rows)
    print(*notes, sep="\n", file=sys.stdout if csv else sys.stderr)
