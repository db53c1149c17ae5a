"""A stream's readings against their band."""

import pandas as pd
from matplotlib.axes import Axes

from dynchamfer.figures.style import COLORS


def draw_band(axes: Axes, table: pd.DataFrame, rate: float) -> None:
    steps, marked = table["step"], table[table["drift"] > 0]
    few = len(table) <= 30
    axes.plot(steps, table["value"], color=COLORS[0], marker="o" * few, label="Reading")
    axes.plot(steps, table["band"], color=COLORS[4], linestyle="--", marker="_" * few)
    floor = axes.get_ylim()[0]
    label = f"No drift ({100 * rate:g}% false alarms)"
    axes.fill_between(
        steps, floor, table["band"], color=COLORS[4], alpha=0.15, linewidth=0, label=label
    )
    if len(marked):
        axes.plot(marked["step"], marked["value"], "^", color=COLORS[1], label="Above the band")
    axes.locator_params("x", integer=True)
    axes.set(xlabel="Step", ylabel="Chamfer distance", ylim=(floor, None))
