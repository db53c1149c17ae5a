"""Figures as wide as one column of a two-column paper, so that nothing shrinks on the page."""

import textwrap
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dynchamfer.figures import style
from dynchamfer.figures.style import COLORS, LOOKS, Look

WIDTH = 3.3  # Inches.
GUIDE: dict[str, Any] = {"color": "black", "linewidth": 0.6, "zorder": 1.5}

_LETTERS = 56  # That fit in the width.
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("font.size", "axes.titlesize", "figure.titlesize", "figure.labelsize"), 7),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "axes.labelpad"), 2),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 1.5),
    **dict.fromkeys(("xtick.minor.size", "ytick.minor.size"), 0),
    **dict.fromkeys(("axes.linewidth", "grid.linewidth", "lines.markeredgewidth"), 0.6),
    "axes.titlepad": 3,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 2.6,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 0.9,
    "lines.markersize": 3,
    "savefig.dpi": 200,
    "text.parse_math": False,  # A dollar sign in a user's name is not mathematics.
}
# For users' methods. The cycles' lengths differ, so that no two of 140 methods look alike.
_OWN_COLORS = ("#000000", COLORS[5], COLORS[6], "#882255")
_OWN_LINES: tuple[Any, ...] = ((0, (4, 1, 1, 1, 1, 1)), (0, (6, 2)), (0, (1, 2)), "-.", "-")
_OWN_MARKERS = "X*P<>hd"


def context() -> Any:
    return mpl.rc_context(_STYLE)


def looks(methods: Iterable[str]) -> dict[str, Look]:
    """Each differs from the others in its marker, and not in colour alone."""
    spare = zip(cycle(_OWN_COLORS), cycle(_OWN_LINES), cycle(_OWN_MARKERS))
    return {name: LOOKS.get(name) or Look(name, *next(spare)) for name in dict.fromkeys(methods)}


def grid(rows: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, Any]:
    """`height` is that of a row. The panels sit in a subfigure, which takes their shared labels."""
    figure = Figure(figsize=(WIDTH, height * rows + 0.2), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.02, h_pad=0.02)  # type: ignore[union-attr, call-arg]
    inner = figure.add_subfigure(figure.add_gridspec()[0])
    return figure, inner.subplots(rows, columns, squeeze=False, **sharing)


def wrapped(text: str, share: float = 1.0) -> str:
    lines = text.encode(errors="replace").decode().split("\n")
    return "\n".join(textwrap.fill(line, int(_LETTERS * share)) for line in lines)


def label(figure: Figure, x: str, y: str = "") -> None:
    figure.subfigs[0].supxlabel(wrapped(x))
    if y:
        figure.subfigs[0].supylabel(y)


def log_scale(axes: Axes, which: str) -> None:
    """Call it after drawing. Ticks are plain numbers."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        style.plain_log_ticks(getattr(axes, f"{name}axis"), most=4 if name == "x" else 6)


def add_legend(figure: Figure, entries: Iterable[Look]) -> None:
    """Beneath the panels, and the figure grows to hold it."""
    handles = [Line2D([], [], **look._asdict()) for look in entries]
    labels = [wrapped(str(handle.get_label()), 0.85) for handle in handles]
    columns = 2 if max(map(len, labels)) <= _LETTERS * 0.4 else 1
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, borderpad=0.3)
    figure.set_figheight(figure.get_figheight() + 0.13 * -(-len(handles) // columns))
