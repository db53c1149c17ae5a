"""A replayed stream over time."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from dynchamfer.figures.style import LOOKS

WAYS = {"a_to_b": "From A to B: what is missing", "b_to_a": "From B to A: what is new"}


def draw_values(axes: Axes, table: pd.DataFrame) -> None:
    """One run of each method. The first has its interval as a band."""
    for position, (name, rows) in enumerate(table.groupby("method", sort=False)):
        look, marked = LOOKS[str(name)], len(rows) <= 30
        line: dict[str, Any] = {
            "color": look.color,
            "linestyle": look.linestyle,
            "marker": look.marker * marked,
        }
        axes.plot(rows["step"], rows["value"], label=look.label, zorder=9 - position, **line)
        if position == 0 and (rows["low"] < rows["high"]).any():
            band = rows["step"], rows["low"], rows["high"]
            axes.fill_between(*band, color=look.color, alpha=0.2, linewidth=0, label="95% interval")
    axes.locator_params("x", integer=True)
    axes.set(xlabel="Step", ylabel="Chamfer distance")


def draw_directions(panels: Any, rows: pd.DataFrame, ways: list[str]) -> None:
    """One method's readings. Each direction gets its own scale, as they may differ widely."""
    for axes, way in zip(panels, ways, strict=True):
        own = {"value": rows[way], "low": rows[f"{way}_low"], "high": rows[f"{way}_high"]}
        is_exact = (own["low"] == own["high"]).all()
        draw_values(axes, rows.assign(**own, method="exact" if is_exact else rows["method"]))
        axes.set_ylabel(WAYS[way])


def draw_error(axes: Axes, table: pd.DataFrame) -> None:
    """Mean absolute error by step, with the range over seeds as a band."""
    for name, look in LOOKS.items():
        rows = table[(table["method"] == name) & (table["samples"] > 0)]
        if len(rows):
            errors = (100 * rows["error"].abs()).groupby(rows["step"]).agg(["min", "mean", "max"])
            axes.plot(errors["mean"], color=look.color, linestyle=look.linestyle, label=look.label)
            axes.fill_between(
                errors.index,
                errors["min"],
                errors["max"],
                color=look.color,
                alpha=0.12,
                linewidth=0,
            )
    # Logarithmic above 1%, since one drawn outlier puts uniform sampling off by thousands.
    axes.set_yscale("symlog", linthresh=1, linscale=0.5)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(0, max(axes.get_ylim()[1], 12))
    axes.set(xlabel="Step", ylabel="Absolute error (%, log scale above 1)")
