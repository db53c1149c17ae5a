"""The command of each suite."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated

import joblib
import pandas as pd
import typer

from datasets.sources import Unavailable
from experiments import options
from experiments.protocols import FIXED_A
from experiments.report import report
from experiments.runner import Source, read_table, run_suite, write_atomically


@contextmanager
def _workers(jobs: int, scheduler: str) -> Iterator[None]:
    if not scheduler:
        with joblib.parallel_config(n_jobs=jobs):
            yield
        return
    from distributed import Client

    with Client(scheduler), joblib.parallel_config("dask", n_jobs=-1):
        yield


def _merge_into(path: Path, table: pd.DataFrame) -> None:
    """Replace this data set's rows, and keep those of the others."""
    if path.exists():
        earlier = read_table(path)
        table = pd.concat([earlier[earlier["dataset"] != table["dataset"].iloc[0]], table])
    write_atomically(path, table.to_csv(index=False))


def _command(*titles: str) -> Callable[..., None]:
    suites = {title: import_module(f"experiments.suites.{title}").SUITE for title in titles}

    def main(
        data: options.Data = "",
        sets: options.Sets = "",
        seeds: Annotated[int, typer.Option(min=0, help="0 takes the suite's own count.")] = 0,
        out: Path = Path("results"),
        jobs: Annotated[int, typer.Option(min=1, help="Processes. Over 1 spoils the times.")] = 1,
        scheduler: Annotated[str, typer.Option(help="The address of a Dask scheduler.")] = "",
    ) -> None:
        """Finished runs are kept. The exit status is 1 if a data set could not be had."""
        chosen, folders = options.names(sets, FIXED_A), options.folders(data)
        grid: dict[str, list[str]] = {}
        for title in suites:
            own = suites[title].datasets
            for name in chosen if chosen and set(own) <= set(FIXED_A) else own:
                grid.setdefault(name, []).append(title)
        missing = {}
        with _workers(jobs, scheduler):
            for name, titles in grid.items():
                try:
                    for title in titles:
                        suite = suites[title]
                        table = run_suite(
                            title, suite, Source(name, folders), seeds or suite.seeds, out
                        )
                        _merge_into(out / f"{title}.csv", table)
                        summary = report(table, at_equal_time=title == "tradeoff")
                        print(f"\n{out / title}.csv\n{summary}", flush=True)
                except Unavailable as error:
                    missing[name] = error
        for name, reason in missing.items():
            print(f"{name} did not run: {reason}", file=sys.stderr)
        raise typer.Exit(1 if missing else 0)

    return main


paper = _command("window", "outlier", "both", "samples")
window = _command("window")
outlier = _command("outlier")
both = _command("both")
samples = _command("samples")
tradeoff = _command("tradeoff")
ann = _command("ann")
workloads = _command("workloads")
