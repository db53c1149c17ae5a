"""The suites' options, and what they name: data, methods and oracles."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from datasets.pair import Pair
from datasets.sources import readable
from dynchamfer.cli import sources
from dynchamfer.oracles import ORACLES
from dynchamfer.replay.methods import DETERMINISTIC, ESTIMATING, Method
from experiments import options, plugins

_METHODS = ESTIMATING + DETERMINISTIC
_MOST_SAMPLES = 10_000_000  # Uniform sampling holds every draw in memory.


def _option(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, show_default=False, **settings)


FileA = Annotated[Path | None, _option("Your own A, in place of --sets: any file of points.")]
FileB = Annotated[Path | None, _option("Your own B. Its rows arrive in order.")]
Name = Annotated[str, _option("What the tables call your data; the files' names by default.")]
Window = Annotated[int | None, _option("Points in the sliding window.", min=1)]
Every = Annotated[int | None, _option("Steps between readings.", min=1)]
Samples = Annotated[str, _option("Oracle calls a reading. A sweep takes several, with commas.")]
Seeds = Annotated[int | None, _option("Runs of each estimator.", min=1)]
Methods = Annotated[str, _option(f"With commas: {', '.join(_METHODS)}, or file.py:name.")]
Oracle = Annotated[str, _option(f"{', '.join(ORACLES)}, or file.py:name.")]
Jobs = Annotated[int, _option("Local processes. Over 1 spoils the times.", min=1)]
Scheduler = Annotated[str, _option("The address of a Dask scheduler.")]


def _read_pair(label: str, *files: sources.Source) -> Pair:
    with readable():
        a, b = (file.read() for file in files)
        return Pair(label, a.points, sources.aligned((files[0].path, files[1].path), a, b).points)


def own_data(
    a: Path | None, b: Path | None, name: str, each: dict[str, Any], shared: dict[str, Any]
) -> dict[str, partial[Pair]]:
    """The loader of the user's files by its name, or nothing. The options are the readers'."""
    if a is None or b is None:
        if a or b or name:
            raise typer.BadParameter("your own data need both --a and --b")
        return {}
    try:
        files = sources.both(a.expanduser().absolute(), b.expanduser().absolute(), each, shared)
    except (OSError, ValueError) as error:
        raise typer.BadParameter(str(error)) from None
    name = name.strip() or f"{a.stem} to {b.stem}"
    return {name: partial(_read_pair, name, *files)}


def counts(text: str) -> tuple[int, ...]:
    parts = options.split(text)
    if not all(part.isdecimal() and 0 < int(part) <= _MOST_SAMPLES for part in parts):
        raise typer.BadParameter(f"--samples takes whole numbers from 1 to {_MOST_SAMPLES:,}")
    return tuple(sorted(set(map(int, parts))))


def _named(text: str, built_in: Collection[str]) -> list[str | plugins.Plugin]:
    """A plugin goes by its own name, or by `file.py:name` if another has that too."""
    given = options.split(text)
    own = {each: each.rpartition(":")[2] for each in given if ":" in each}
    options.check_names([each for each in given if each not in own], [*built_in, "file.py:name"])
    taken = [*built_in, *own.values()]
    try:
        return [
            plugins.read(each, own[each] if taken.count(own[each]) == 1 else each)
            if each in own
            else each
            for each in given
        ]
    except plugins.NotDefined as error:
        raise typer.BadParameter(str(error)) from None


def methods(text: str) -> tuple[Method, ...]:
    return tuple(
        Method(each) if isinstance(each, str) else Method(each.label, estimator=each)
        for each in _named(text, _METHODS)
    )


def oracles(text: str) -> tuple[str | plugins.Plugin, ...]:
    return tuple(_named(text, ORACLES))
