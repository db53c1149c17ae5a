"""How figures look, and how they are saved."""

from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from dynchamfer.core.atomic import replacing


class Look(NamedTuple):
    label: str
    color: str
    linestyle: str
    marker: str


# Okabe and Ito's colours. Dashes and markers carry the same information in grey.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#555555", "#E69F00", "#56B4E9")
LOOKS = {
    "stratified": Look("Stratified (default)", COLORS[0], "-", "o"),
    "importance": Look("Importance (paper)", COLORS[1], "--", "s"),
    "uniform": Look("Uniform", COLORS[2], ":", "^"),
    "exact": Look("ExactChamfer", COLORS[3], "-.", "D"),
    "scan": Look("Incremental scan", COLORS[4], "-", "v"),
}

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}


def style() -> Any:
    """A context in which to make and save a figure."""
    return mpl.rc_context(_STYLE)


def grid(rows: int, columns: int, width: float = 3.0, height: float = 2.4) -> tuple[Figure, Any]:
    figure = Figure(figsize=(max(width * columns, 6.0), height * rows + 0.5), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def set_title(axes: Axes, text: str) -> None:
    """Titles hold users' file names, in which a dollar sign is not mathematics."""
    axes.set_title(text.encode(errors="replace").decode(), parse_math=False)


def plain_log_ticks(axis: Axis) -> None:
    """Numbers such as 0.3 and 10, in place of powers of ten."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def add_legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    columns = min(len(entries), max(int(figure.get_figwidth() / 1.9), 1))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch)
