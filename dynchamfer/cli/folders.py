"""Pairs the files of two folders, and spreads the pairs over processes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
from tqdm import tqdm

from dynchamfer.cli.workers import workers
from dynchamfer.files.content import suffix_of
from dynchamfer.files.points import point_files

Pair = tuple[Path, Path]


def _by_name(folder: Path, with_suffix: bool) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in point_files(folder):
        name = path.relative_to(folder).as_posix()
        name = name if with_suffix else name[: -len(suffix_of(path))]
        if named.setdefault(name, path) != path:
            raise ValueError(
                f"{named[name]} and {path.name} have one name, so they cannot be paired"
            )
    return named


def pair_folders(a: Path, b: Path) -> dict[str, Pair]:
    """By whole names if those agree, and otherwise without the suffixes."""
    firsts, seconds = _by_name(a, True), _by_name(b, True)
    if firsts.keys() != seconds.keys():
        firsts, seconds = _by_name(a, False), _by_name(b, False)
    for own, other, folder in ((firsts, seconds, b), (seconds, firsts, a)):
        if alone := [path for name, path in own.items() if name not in other]:
            more = f", nor have {len(alone) - 1} more" * (len(alone) > 1)
            raise ValueError(f"{alone[0]}: it has no partner in {folder}{more}")
    return {name: (path, seconds[name]) for name, path in firsts.items()}


def for_each[Result](
    work: Callable[[Pair], Result], pairs: list[Pair], jobs: int, scheduler: str
) -> list[Result]:
    bar = partial(tqdm, total=len(pairs), unit=" pairs", leave=False, disable=None)
    if jobs == 1 and not scheduler:
        return list(bar(map(work, pairs)))
    # Workers may have other working folders.
    tasks = (joblib.delayed(work)((a.absolute(), b.absolute())) for a, b in pairs)
    with workers(min(jobs, len(pairs)), scheduler):
        return list(bar(joblib.Parallel(return_as="generator")(tasks)))
