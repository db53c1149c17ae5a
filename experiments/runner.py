"""Runs a suite's grid. Each run is a file of its own, so finished ones are never repeated."""

import hashlib
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

import datasets
from datasets.pair import Pair
from datasets.sources import Folders, Unavailable
from dynchamfer.core.atomic import replacing
from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import replay, warm_up, without_compiling
from dynchamfer.replay.streams import Stream
from dynchamfer.replay.table import tabulate, with_errors
from experiments.suites.suite import Case, Suite


class Source(NamedTuple):
    """Names a data set, so that a worker can load it for itself."""

    name: str
    folders: Folders


@lru_cache(maxsize=1)
def load(source: Source) -> Pair:
    return datasets.load(*source)


@lru_cache(maxsize=1)
def _stream(source: Source, case: Case) -> Stream:
    return case.make(load(source), *case.settings)


def _run(
    source: Source, provenance: dict[str, str], case: Case, method: Method
) -> tuple[tuple[Case, Method], str]:
    if load(source).provenance != provenance:
        raise Unavailable("a worker found other files under the same DATA folders")
    stream = _stream(source, case)
    if not stream.rounds:
        raise Unavailable(f"it has too few points for one reading of '{case.name}'")
    warm_up(stream, method)
    table = without_compiling(lambda: tabulate(method, replay(stream, method)))
    return (case, method), table.assign(oracle=str(method.oracle)).to_csv(index=False)


def _run_file(out: Path, pair: Pair, case: Case, method: Method) -> Path:
    identity = version("dynchamfer"), pair.provenance, case.name, case.settings, method
    return out / "runs" / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:24]}.csv"


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype={"a_sha256": str, "b_sha256": str})


def run_suite(title: str, suite: Suite, source: Source, seeds: int, out: Path) -> pd.DataFrame:
    """One data set's rows of a suite. Parallelism comes from joblib's current configuration."""
    pair = load(source)
    plan = suite.plan(source.name, pair, seeds)
    runs = [(case, method) for case, methods in plan for method in methods]
    waiting = [run for run in runs if not _run_file(out, pair, *run).exists()]
    results = Parallel(return_as="generator_unordered")(
        delayed(_run)(source, pair.provenance, *run) for run in waiting
    )
    with tqdm(
        desc=f"{title}: {pair.label}",
        total=len(runs),
        initial=len(runs) - len(waiting),
        unit="run",
        disable=None,
    ) as bar:
        for run, text in results:
            write_atomically(_run_file(out, pair, *run), text)
            bar.update()
    tables = []
    for case, methods in plan:
        rows = pd.concat(
            [read_table(_run_file(out, pair, case, method)) for method in methods],
            ignore_index=True,
        )
        about = pd.DataFrame(
            {"dataset": source.name, **pair.provenance, "case": case.name}, rows.index
        )
        tables.append(pd.concat([about, with_errors(rows)], axis=1))
    return pd.concat(tables, ignore_index=True)
