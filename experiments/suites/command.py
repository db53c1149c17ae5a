"""The command of each suite."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import typer

from datasets import LOADERS
from datasets.pair import Pair
from datasets.sources import Unavailable
from dynchamfer.cli import app as reading
from dynchamfer.cli.workers import workers
from experiments import options
from experiments.suites import choices, report
from experiments.suites.runner import open_data, run_plan
from experiments.suites.suite import Settings, Suite, loaders
from experiments.tables import LEGEND, say


def _run_data_set(
    suites: dict[str, Suite],
    name: str,
    load: Callable[[], Pair],
    settings: Settings,
    out: Path,
    parallel: bool,
) -> list[str]:
    """Gives the reason for each thing that could not run."""
    try:
        data, failures = open_data(name, load), []
    except Unavailable as error:
        return [f"{name} did not run: {error}"]
    for title, suite in suites.items():
        # Among other suites, a sweep keeps its own range.
        sweeps_alone = suite.sweeps == "samples" and len(suites) > 1
        own = settings._replace(samples=()) if sweeps_alone else settings
        try:
            outcome = run_plan(title, suite.plan(data.pair(), own), data, out, parallel)
        except Unavailable as error:
            failures.append(f"{name} did not run in {title}: {error}")
            continue
        say(f"\n{title}: {outcome.measured} runs measured, and {outcome.reused} reused")
        report.publish(title, outcome.table, out)
    return failures


def _command(*titles: str) -> Callable[..., None]:
    suites: dict[str, Suite] = {x: import_module(f"experiments.suites.{x}").SUITE for x in titles}
    first = suites[titles[0]]

    def main(
        data: options.Data = "",
        sets: options.Sets = "",
        a: choices.FileA = None,
        b: choices.FileB = None,
        name: choices.Name = "",
        window: choices.Window = None,
        every: choices.Every = None,
        samples: choices.Samples = "",
        seeds: choices.Seeds = None,
        methods: choices.Methods = "",
        oracle: choices.Oracle = "",
        out: Path = Path("results"),
        jobs: choices.Jobs = 1,
        scheduler: choices.Scheduler = "",
        columns: reading.Columns = None,
        key: reading.Key = None,
        index: reading.Index = None,
        width: reading.Width = None,
        decimal: reading.Decimal = None,
        header: reading.Header = None,
        sample: reading.Sample = None,
    ) -> None:
        """A run is reused while its data, settings and source stay the same.

        The exit status is 1 if something could not run.
        """
        each = {"columns": columns, "key": key, "index": index, "width": width, "decimal": decimal}
        own = choices.own_data(a, b, name, each, {"header": header, "sample": sample})
        known, folders = {**loaders(*LOADERS), **first.datasets}, options.folders(data)
        chosen = options.names(sets, known) or (() if own else first.datasets)
        for option, text in (("samples", samples), ("oracle", oracle)):
            if len(options.split(text)) > 1 and option != first.sweeps:
                raise typer.BadParameter(f"--{option} takes one value here, not {text}")
        if out.exists() and not out.is_dir():
            raise typer.BadParameter(f"--out takes a folder, and {out} is a file")
        settings = Settings(
            seeds=seeds or first.seeds,
            window=window or 0,
            every=every or 0,
            samples=choices.counts(samples),
            methods=choices.methods(methods),
            oracles=choices.oracles(oracle),
        )
        grid = [(x, partial(known[x], folders), settings._replace(dataset=x)) for x in chosen]
        grid += [(x, load, settings) for x, load in own.items()]
        failures = []
        with workers(jobs, scheduler):
            for entry in grid:
                failures += _run_data_set(suites, *entry, out, jobs > 1 or bool(scheduler))
        if len(failures) < len(grid):
            say(f"\n{LEGEND}\nThe readings, and their summaries in CSV and TeX, are in {out}")
        for failure in failures:
            say(failure, sys.stderr)
        raise typer.Exit(1 if failures else 0)

    signature = inspect.signature(main)
    taken = [each for each in signature.parameters.values() if each.name not in first.lacks]
    main.__signature__ = signature.replace(parameters=taken)  # type: ignore[attr-defined]
    return main


paper = _command("window", "outlier", "both", "samples")
window = _command("window")
outlier = _command("outlier")
both = _command("both")
samples = _command("samples")
tradeoff = _command("tradeoff")
ann = _command("ann")
workloads = _command("workloads")
scaling = _command("scaling")
