"""Measured values beside their bounds, which are dashed."""

import pandas as pd
from matplotlib.figure import Figure

from dynchamfer.figures.style import COLORS, Look
from plots import column

_LOOKS = {
    "measured": Look("Measured", COLORS[0], "-", "o"),
    "bound": Look("The title's bound", COLORS[1], "--", ""),
}
# What each axis shows. The other statements are one number each, and are only printed.
_PANELS = {
    "P(parted) ≤ r / s": ("s / r, side over distance", "Share of shifts"),
    "P(joined) ≤ exp(-r / s)": ("s / r, side over distance", "Share of shifts"),
    "NN / L ≤ S": ("n, points", "Most NN / L"),
    "V ≤ 2 S levels / delta": ("n, points", "V = S W / CH"),
    "Variance ≤ V / m": ("m, samples", "Relative variance"),
    "P(median fails) ≤ exp(-k / 8)": ("k, repeats", "Share of medians"),
    "Embedding's distortion ≤ t": ("k, projections", "Most distortion"),
    "Cells ≤ c": ("n, points", "Most cells"),
    "Update's nodes ≤ 6c + 2": ("n, points", "Most nodes"),
    "Recourse ≥ 3n / 4": ("n, points", "Points moved"),
}


def draw(table: pd.DataFrame) -> Figure:
    figure, panels = column.grid(len(_PANELS) // 2, 2, 1.25)
    figure.get_layout_engine().set(hspace=0.08)  # type: ignore[union-attr, call-arg]
    for axes, (statement, (xlabel, ylabel)) in zip(panels.flat, _PANELS.items(), strict=True):
        rows = table[table["statement"] == statement]
        for key, look in _LOOKS.items():
            axes.plot(rows["x"], rows[key].where(rows[key] > 0), **look._asdict())
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.set_title(statement, loc="right")
        column.log_scale(axes, "xy")
    column.label(figure, "Log scales. c = ceil(log2(3n / delta)); delta = 0.05")
    column.add_legend(figure, _LOOKS.values())
    return figure
