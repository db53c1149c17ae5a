"""The picture of one comparison: where the clouds differ, and by how much."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dynchamfer.core.inputs import Floats, Points
from dynchamfer.figures import cloud, style

_BINS, _CURVE_POINTS = 60, 400
_DASHES = ("-", "--")


def _draw_histogram(axes: Axes, distances: Sequence[Floats], top: float) -> None:
    edges = np.linspace(0, top, _BINS + 1)
    for side, label in enumerate(("A to B", "B to A")):
        shares = np.histogram(distances[side].clip(max=top), edges)[0] / len(distances[side])
        axes.stairs(shares, edges, label=label, color=style.COLORS[side], linestyle=_DASHES[side])
    is_cut = any(top < each.max() for each in distances)
    axes.set(xlabel="Distance" + " (the last bin has all beyond it)" * is_cut, ylabel="Points")


def _draw_curves(
    axes: Axes, distances: Sequence[Floats], top: float, thresholds: Sequence[float]
) -> None:
    steps = np.linspace(0, max([top, *(1.1 * each for each in thresholds)]), _CURVE_POINTS)
    for side, label in enumerate(("Precision", "Recall")):
        shares = np.sort(distances[side]).searchsorted(steps, "right") / len(distances[side])
        axes.plot(steps, shares, label=label, color=style.COLORS[side], linestyle=_DASHES[side])
    for at, threshold in enumerate(thresholds):
        axes.axvline(threshold, color="0.4", linestyle=":", label=None if at else "Reported")
    axes.set(xlabel="Threshold", ylabel="Points within it", ylim=(0, 1.02))


def draw(
    clouds: Sequence[Points],
    distances: Sequence[Floats],
    titles: Sequence[str],
    thresholds: Sequence[float],
) -> Figure:
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    parts = figure.subfigures(2, height_ratios=(3, 2), squeeze=False)
    upper, lower = (part.subplots(1, 2) for part in parts[:, 0])
    cloud.draw_clouds(upper, clouds, distances, "Distance to the other")
    for axes, title in zip(upper, titles, strict=True):
        style.set_title(axes, title)
    top = cloud.top_of_scale(distances)
    _draw_histogram(lower[0], distances, top)
    _draw_curves(lower[1], distances, top, thresholds)
    for axes in lower:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlim(left=0)
        axes.legend()
    return figure
