"""Runs a suite's grid. A run is a file, named by its data, settings and source, and made once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from datasets.pair import Pair
from datasets.sources import Unavailable
from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import replay, warm_up, without_compiling
from dynchamfer.replay.table import tabulate, with_errors
from experiments import provenance
from experiments.plugins import Plugin
from experiments.results import read_table, write_table
from experiments.suites.suite import Case, Plan

# This process's last data and stream, each with its identity. Runs come in order of these.
_held: dict[str, tuple[object, Any]] = {}


def _hold[Value](kind: str, identity: object, make: Callable[[], Value]) -> Value:
    if kind not in _held or _held[kind][0] != identity:
        _held.pop(kind, None)  # Frees its memory first.
        _held[kind] = identity, make()
    return _held[kind][1]


def _contents(pair: Pair) -> dict[str, str]:
    return {key: value for key, value in pair.provenance.items() if key != "label"}


@dataclass(frozen=True)
class Data:
    """A data set as a worker gets it: how to load it, and what it must then find."""

    name: str
    label: str
    contents: dict[str, str]
    load: Callable[[], Pair] = field(repr=False)

    def pair(self) -> Pair:
        def checked() -> Pair:
            if _contents(pair := self.load()) != self.contents:
                raise Unavailable("a worker found other data under the same paths")
            return pair

        return _hold("pair", self.contents, checked)


def open_data(name: str, load: Callable[[], Pair]) -> Data:
    _held.clear()
    pair = load()
    _held["pair"] = _contents(pair), pair
    return Data(name, pair.label, _contents(pair), load)


class _Run(NamedTuple):
    data: Data
    case: Case
    method: Method

    @property
    def plugins(self) -> list[Plugin]:
        return [x for x in (self.method.estimator, self.method.oracle) if isinstance(x, Plugin)]

    @property
    def libraries(self) -> list[str]:
        return [library for plugin in self.plugins for library in plugin.libraries]

    def source(self) -> str:
        ours = provenance.source_digest(__name__, self.case.make.__module__)
        return provenance.digest([ours, *(plugin.source for plugin in self.plugins)])

    def key(self) -> str:
        stream = self.case.make.__module__, self.case.settings, self.case.replays
        code = self.source(), provenance.versions(*self.libraries)
        return provenance.digest((self.data.contents, stream, self.method, code))


def _measure(run: _Run, source: str, path: Path) -> tuple[Path, pd.DataFrame]:
    if run.source() != source:
        raise Unavailable("a worker runs other source than this checkout: update and restart it")
    data, case, method = run
    stream = _hold("stream", (data.contents, case), lambda: case.make(data.pair(), **case.settings))
    warm_up(stream, method)
    table, *others = (
        without_compiling(lambda: tabulate(method, replay(stream, method)))
        for _ in range(case.replays)
    )
    times = table.columns[table.columns.str.endswith("_seconds")]
    table[times] = np.min([each[times] for each in (table, *others)], axis=0)
    return path, table.assign(source=source, **provenance.stamp(*run.libraries))


class Outcome(NamedTuple):
    table: pd.DataFrame
    measured: int
    reused: int


def run_plan(title: str, plan: Plan, data: Data, out: Path, parallel: bool) -> Outcome:
    """One data set's rows of a suite. Workers come from joblib's current configuration."""

    def path_of(run: _Run) -> Path:
        """Runs that shared a machine have spoiled times, so a serial suite does not take them."""
        path = out / "runs" / f"{run.key()}.csv"
        return path.with_stem(f"{path.stem}-parallel") if parallel and not path.exists() else path

    cases = [[_Run(data, case, method) for method in methods] for case, methods in plan]
    runs = [run for each in cases for run in each]
    waiting = [run for run in runs if not path_of(run).exists()]
    reused = len(runs) - len(waiting)
    results = Parallel(return_as="generator_unordered")(
        delayed(_measure)(run, run.source(), path_of(run)) for run in waiting
    )
    for path, table in tqdm(results, title, len(runs), False, initial=reused, disable=None):
        write_table(path, table)
    tables = []
    for each in cases:
        case = each[0].case
        rows = pd.concat(
            [read_table(path_of(run)).assign(oracle=str(run.method.oracle)) for run in each],
            ignore_index=True,
        )
        about = {"dataset": data.name, "label": data.label, **data.contents, "case": case.name}
        front = pd.DataFrame(about | case.settings, rows.index)
        tables.append(pd.concat([front, with_errors(rows)], axis=1))
    return Outcome(pd.concat(tables, ignore_index=True), len(waiting), reused)
