"""A folded sheet from the side, coloured by distance from one of its points."""

import pandas as pd
from matplotlib.figure import Figure

from dynchamfer.figures import style
from plots import column


def draw(table: pd.DataFrame) -> Figure:
    figure, panels = column.grid(2, 1, 0.85)
    start = table.loc[table["euclidean"].idxmin()]
    for axes, kind in zip(panels.flat, ("euclidean", "geodesic"), strict=True):
        dots = axes.scatter(
            table["x"], table["z"], 5, table[kind], vmin=0, vmax=table["geodesic"].max()
        )
        axes.plot(start["x"], start["z"], "*", color=style.COLORS[1], markersize=8)
        axes.set(title=f"{kind.capitalize()} distance from the star", xlabel="x", ylabel="z")
        axes.set(aspect="equal", ymargin=0.25)
    figure.subfigs[0].colorbar(dots, ax=panels, label="Distance")
    return figure
