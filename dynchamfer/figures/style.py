"""How figures look, and how they are saved."""

from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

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


def _short_number(value: float, position: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def plain_log_ticks(axis: Axis, most: int = 6) -> None:
    """Up to `most` numbers such as 0.3, 10 and 10k, and at least two, so that the scale shows."""
    low, high = axis.get_view_interval()
    for steps in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7), np.arange(10, 100) / 10):
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        ticks = [tick for tick in np.outer(powers, steps).flat if low <= tick <= high]
        if len(ticks) >= 3:
            break
    axis.set_major_locator(FixedLocator(ticks[:: len(ticks) // (most + 1) + 1]))
    axis.set_major_formatter(_short_number)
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
