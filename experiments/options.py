"""Command-line options that the experiments and the benchmarks share."""

from collections.abc import Collection
from typing import Annotated

import typer

from datasets.sources import Folders, parse_folders

Data = Annotated[str, typer.Option(help="Data folders, separated as in PATH.")]
Device = Annotated[str, typer.Option(help="A GPU if there is one, by default.")]
Sets = Annotated[str, typer.Option(help="Data sets, with commas; all by default.")]


def folders(data: str) -> Folders:
    try:
        return parse_folders(data)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def check_names(given: list[str], known: Collection[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise typer.BadParameter(f"{', '.join(unknown)}: not one of {', '.join(known)}")


def split(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def names(text: str, known: Collection[str]) -> list[str]:
    given = split(text)
    check_names(given, known)
    return given
