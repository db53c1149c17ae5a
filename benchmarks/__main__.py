"""`python -m benchmarks NAME...`"""

import importlib
import platform
from typing import Annotated

import numpy as np
import threadpoolctl
import typer

from benchmarks import harness
from dynchamfer.compiled.threads import thread_count
from experiments import options

NAMES = (
    *("quick", "static", "wide", "exact", "steps", "scaling", "oracles", "coverage"),
    *("many", "embeddings", "interfaces", "losses", "surfaces"),
)


def main(
    names: Annotated[list[str], typer.Argument(help=f"Any of {', '.join(NAMES)}.")],
    data: options.Data = "",
) -> None:
    """Run benchmarks on an otherwise idle machine. The status is 1 if a data set was missing."""
    options.check_names(names, NAMES)
    folders = options.folders(data)
    blas = {library.get("architecture") for library in threadpoolctl.threadpool_info()} - {None}
    print(
        f"{platform.machine()}, {thread_count()} threads, NumPy {np.__version__}, BLAS for {blas}"
    )
    for name in names:
        importlib.import_module(f"benchmarks.{name}").run(folders)
    raise typer.Exit(1 if harness.missing else 0)


if __name__ == "__main__":
    typer.run(main)
