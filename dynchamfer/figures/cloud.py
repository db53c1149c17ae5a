"""A cloud coloured by distance."""

import numpy as np
from matplotlib.axes import Axes

from dynchamfer.core.inputs import Floats, Points

_MOST_POINTS, _ALWAYS_SHOWN = 150_000, 2_000


def _flatten(points: Points) -> tuple[Floats, list[str]]:
    """Up to three dimensions, the two widest axes; above that, the principal ones."""
    dim = points.shape[1]
    if dim == 1:
        return np.column_stack([points[:, 0], np.zeros(len(points))]), ["x", ""]
    if dim <= 3:
        widest = np.sort(points.std(axis=0, dtype=np.float64).argsort()[-2:])
        return points[:, widest].astype(np.float64), ["xyz"[axis] for axis in widest]
    centred = points - points.mean(axis=0, dtype=np.float64)
    sample = np.vstack([centred[:: len(points) // 1000 + 1], np.zeros((1, dim))])
    directions = np.linalg.svd(sample, full_matrices=False).Vh[:2]
    return centred @ directions.T, ["Principal axis 1", "Principal axis 2"]


def draw_distances(axes: Axes, points: Points, distances: Floats, label: str) -> None:
    """Far points are drawn last, and are never among those left out of a large cloud."""
    order = distances.argsort()
    rest = order[:-_ALWAYS_SHOWN]
    shown = np.append(rest[:: len(rest) // _MOST_POINTS + 1], order[-_ALWAYS_SHOWN:])
    flat, names = _flatten(points[shown])
    top = float(np.percentile(distances, 99)) or float(distances.max()) or 1.0
    size = float(np.clip(12_000 / len(shown), 0.3, 25))
    dots = axes.scatter(
        flat[:, 0],
        flat[:, 1],
        size,
        distances[shown],
        vmin=0,
        vmax=top,
        linewidths=0,
        rasterized=True,
    )
    axes.set(xlabel=names[0], ylabel=names[1])
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(False)
    axes.figure.colorbar(dots, label=label, extend="max" if top < distances.max() else "neither")
