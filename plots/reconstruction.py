"""Test shapes beside their reconstructions under each loss."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from datasets.shapes import frames
from plots import column

_COLUMNS = {
    "target": "Target",
    "none": "Pre-trained\nwith CD",
    "unsquared CD": "+ CD,\nunsquared",
    "GeoCD": "+ GeoCD",
    "GeoCD as released": "+ GeoCD\nas released",
}
# Right, up and towards the viewer, who looks down at a corner. The shapes have y up.
_VIEW = np.array([[0.707, 0, -0.707], [-0.299, 0.906, -0.299], [0.641, 0.423, 0.641]])


def _draw(path: Path) -> Figure:
    about = pd.read_csv(path.with_suffix(".csv")).iloc[0]
    with np.load(path) as examples:
        figure, panels = column.grid(len(examples["target"]), len(_COLUMNS), 0.8)
        centres, units = frames(examples["target"], "box")
        for stack, (name, title) in zip(panels.T, _COLUMNS.items(), strict=True):
            stack[0].set_title(title)
            for axes, shape in zip(stack, (examples[name] - centres) / units, strict=True):
                seen = shape @ _VIEW.T
                x, y, depth = seen[seen[:, 2].argsort()].T
                axes.scatter(x, y, 0.4, depth, cmap="cividis_r", linewidths=0, rasterized=True)
                axes.set(xlim=(-0.7, 0.7), ylim=(-0.65, 0.65), aspect="equal")
                axes.set_axis_off()
    title = (
        f"{about.label}, {about.points:,} points; {about.network}, {about.parameters:,} "
        f"parameters, {about.pretraining_epochs} epochs and one of fine-tuning"
    )
    figure.suptitle(column.wrapped(title))
    return figure


def figures(results: Path) -> Iterator[tuple[str, Figure]]:
    for path in sorted(results.glob("reconstruction/[!.]*.npz")):
        yield f"reconstruction-{path.stem}", _draw(path)
