"""Measured values beside their bounds. A bound is dashed, in the colour of what it bounds."""

import pandas as pd
from matplotlib.figure import Figure

from dynchamfer.figures import style

# The axes' labels and scales.
_PANELS = {
    "cell side": ("x, cell side over distance", "log", "Probability over shifts", "log"),
    "variance": ("n, with one outlier", "log", "Relative variance of a draw", "log"),
    "error": ("m, samples", "log", "RMS relative error", "log"),
    "failure rate": ("k, repeats", "linear", "Failure rate of the median", "log"),
    "cells touched": ("n", "log", "Cells touched by an update", "linear"),
    "recourse": ("n", "log", "For one insert", "log"),
}


def draw(table: pd.DataFrame) -> Figure:
    figure, panels = style.grid(2, 3, 3.5, 2.9)
    for axes, (check, (xlabel, xscale, ylabel, yscale)) in zip(
        panels.flat, _PANELS.items(), strict=True
    ):
        rows, count = table[(table["check"] == check) & (table["value"] > 0)], 0
        for series, own in rows.groupby("series", sort=False):
            is_bound = own["is_bound"].iloc[0]
            count += not is_bound
            line = "--" if is_bound else "os"[count - 1] + "-"
            axes.plot(own["x"], own["value"], line, color=style.COLORS[count - 1], label=series)
        axes.set(title=check.capitalize(), xlabel=xlabel, ylabel=ylabel)
        axes.set(xscale=xscale, yscale=yscale)
        axes.legend(loc=(0.3, 0.15) if check == "variance" else "best")
    return figure
