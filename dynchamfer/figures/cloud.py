"""Clouds coloured by distance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import NDArray

from dynchamfer.core.inputs import Floats, Ids, Points

_MOST_POINTS, _ALWAYS_SHOWN = 150_000, 2_000


def _view(points: Points) -> tuple[Floats, list[str]]:
    """Two directions: the widest axes, or above three dimensions the principal ones."""
    dim = points.shape[1]
    if dim == 1:
        return np.array([[1.0], [0.0]]), ["x", ""]
    if dim <= 3:
        widest = np.sort(points.std(axis=0, dtype=np.float64).argsort()[-2:])
        return np.eye(dim)[widest], ["xyz"[axis] for axis in widest]
    sample = points[:: len(points) // 1000 + 1]
    centred = np.vstack([sample - sample.mean(axis=0, dtype=np.float64), np.zeros((1, dim))])
    directions = np.linalg.svd(centred, full_matrices=False).Vh[:2]
    return directions, ["Principal axis 1", "Principal axis 2"]


def top_of_scale(distances: Sequence[Floats]) -> float:
    """So that a few far points do not leave all the others one colour."""
    top = max(float(np.percentile(each, 99)) for each in distances)
    return top or max(float(each.max()) for each in distances) or 1.0


def colours(distances: Sequence[Floats]) -> list[NDArray[np.uint8]]:
    """Red, green and blue for each distance, on the scale of `draw_clouds`."""
    top = top_of_scale(distances)
    return [colormaps["viridis"](each / top, bytes=True)[:, :3] for each in distances]


def _shown(distances: Floats) -> Ids:
    """Far points are drawn last, and are never among those left out of a large cloud."""
    order = distances.argsort()
    rest = order[:-_ALWAYS_SHOWN]
    return np.append(rest[:: len(rest) // _MOST_POINTS + 1], order[-_ALWAYS_SHOWN:])


def draw_clouds(
    panels: Sequence[Axes], clouds: Sequence[Points], distances: Sequence[Floats], label: str
) -> None:
    """Each cloud on its panel, all with one view and one colour scale."""
    shown, top = list(map(_shown, distances)), top_of_scale(distances)
    parts = [cloud[rows] for cloud, rows in zip(clouds, shown, strict=True)]
    directions, names = _view(np.vstack(parts))
    flats = [part @ directions.T for part in parts]
    for axes, flat, own, rows in zip(panels, flats, distances, shown, strict=True):
        size = float(np.clip(40_000 / len(rows), 0.3, 25))
        look: dict[str, Any] = {"vmin": 0, "vmax": top, "linewidths": 0, "rasterized": True}
        dots = axes.scatter(flat[:, 0], flat[:, 1], size, own[rows], **look)
        axes.update_datalim(np.vstack(flats))
        axes.set(xlabel=names[0], ylabel=names[1])
        axes.set_aspect("equal", adjustable="datalim")
        axes.grid(False)
    is_cut = any(top < each.max() for each in distances)
    axes.figure.colorbar(dots, ax=list(panels), label=label, extend="max" if is_cut else "neither")


def draw_distances(axes: Axes, points: Points, distances: Floats, label: str) -> None:
    draw_clouds([axes], [points], [distances], label)
