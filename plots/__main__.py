"""`python -m plots [NAME...]`"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from matplotlib.figure import Figure

from dynchamfer.figures import style
from experiments.results import read_table
from experiments.tables import say
from plots import bounds, column, loss_study, pulls, reconstruction, sheet, suites


def _from_tables(
    name: str, draw: Callable[..., Figure], *tables: str
) -> Callable[[Path], Iterator[tuple[str, Figure]]]:
    def figures(results: Path) -> Iterator[tuple[str, Figure]]:
        paths = [path for x in tables or (name,) if (path := results / f"{x}.csv").exists()]
        if paths:
            table = pd.concat(map(read_table, paths), ignore_index=True)
            # With exact methods alone there are times to draw, but no errors.
            if name in ("times", "scaling") or "samples" not in table or table["samples"].any():
                yield name, draw(table)

    return figures


PLOTS = {
    "errors": _from_tables("errors", suites.error_over_time, "window", "outlier"),
    "both": _from_tables("both", suites.error_over_time),
    "samples": _from_tables("samples", suites.error_by_samples),
    "tradeoff": _from_tables("tradeoff", suites.error_by_time),
    "times": _from_tables("times", suites.time_per_step, "window", "both"),
    "ann": _from_tables("ann", suites.oracles),
    "workloads": _from_tables("workloads", suites.workloads),
    "scaling": _from_tables("scaling", suites.time_by_size),
    "bounds": _from_tables("bounds", bounds.draw),
    "sheet": _from_tables("sheet", sheet.draw),
    "reconstruction": reconstruction.figures,
    "pulls": pulls.figures,
    "loss-study": loss_study.figures,
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(PLOTS)}.")] = None,
    results: Path = Path("results"),
    out: Path = Path("figures"),
) -> None:
    """Draw the results that there are, as PNG and PDF."""
    if unknown := set(names or ()) - set(PLOTS):
        raise typer.BadParameter(f"{', '.join(unknown)}: not one of {', '.join(PLOTS)}")
    drawn = False
    with style.style(), column.context():
        for name in names or PLOTS:
            for stem, figure in PLOTS[name](results):
                out.mkdir(parents=True, exist_ok=True)
                for suffix in (".png", ".pdf"):
                    style.save(figure, out / f"{stem}{suffix}")
                say(str(out / f"{stem}.png"))
                drawn = True
    if not drawn:
        raise SystemExit(f"{results} has no results to draw: run `make demo` or a suite first")


if __name__ == "__main__":
    typer.run(main)
