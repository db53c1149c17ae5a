"""`python -m plots [NAME...]`"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from matplotlib.figure import Figure

from dynchamfer.figures import style
from plots import bounds, loss_study, reconstruction, sheet, suites
from plots.tables import read_tables


def _from_tables(
    name: str, draw: Callable[..., Figure], *tables: str
) -> Callable[[Path], Iterator[tuple[str, Figure]]]:
    def figures(results: Path) -> Iterator[tuple[str, Figure]]:
        if (table := read_tables(results, tables or (name,))) is not None:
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
    "bounds": _from_tables("bounds", bounds.draw),
    "sheet": _from_tables("sheet", sheet.draw),
    "reconstruction": reconstruction.figures,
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
    with style.style():
        for name in names or PLOTS:
            for stem, figure in PLOTS[name](results):
                out.mkdir(parents=True, exist_ok=True)
                for suffix in (".png", ".pdf"):
                    style.save(figure, out / f"{stem}{suffix}")
                print(out / f"{stem}.png")
                drawn = True
    if not drawn:
        raise SystemExit(f"{results} has no results to draw: run `make demo` or a suite first")


if __name__ == "__main__":
    typer.run(main)
