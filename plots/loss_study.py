"""Training from scratch: each run's test measures, and validation F1 by epoch."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from dynchamfer.figures.style import COLORS, Look
from plots import column

_LOOKS = {
    "CD": Look("CD", COLORS[4], "-", "v"),
    "unsquared CD": Look("Unsquared CD", COLORS[1], "--", "s"),
    "DCD": Look("Density-aware CD", COLORS[2], ":", "^"),
    "HyperCD": Look("HyperCD", COLORS[3], "-.", "D"),
    "anchor alone": Look("Anchor alone", COLORS[5], "--", "P"),
    "anchored GeoCD, 1 hop": Look("Anchored GeoCD, 1 hop", COLORS[6], ":", "X"),
    "anchored GeoCD": Look("Anchored GeoCD", COLORS[0], "-", "o"),
}


def _draw(table: pd.DataFrame) -> Figure:
    figure, ((finals,), (curves,)) = column.grid(2, 1, 1.8)
    for loss, look in _LOOKS.items():
        rows = table[table["loss"] == loss]
        test, f1 = (
            rows[rows["split"] == "test"],
            rows[rows["split"] == "val"].groupby("epoch")["f1"],
        )
        finals.scatter(test["cd_e3"], test["f1"], 12, look.color, marker=look.marker)
        curves.plot(f1.mean(), **look._asdict(), markevery=[-1])
    finals.set(title="Test split, a mark for each seed", ylabel="F1@1% (higher is better)")
    finals.set(xlabel="1,000 x CD (lower is better)")
    curves.set(title="Validation split, mean over seeds", xlabel="Epoch", ylabel="F1@1%")
    curves.locator_params(axis="x", integer=True)
    figure.suptitle(column.wrapped(f"{table['label'].iloc[0]}: the AE from random weights"))
    column.add_legend(figure, _LOOKS.values())
    return figure


def figures(results: Path) -> Iterator[tuple[str, Figure]]:
    for path in sorted(results.glob("loss-study/[!.]*.csv")):
        if not path.stem.endswith("-summary"):
            yield f"loss-study-{path.stem}", _draw(pd.read_csv(path))
