"""Which points GeoCD pulls, where to, and what that does to CD."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynchamfer.figures.style import COLORS, Look
from experiments.results import read_table
from plots import column

_CLOUDS = {
    "prediction": Look("Predicted points", COLORS[0], "-", "o"),
    "target": Look("Target points", COLORS[1], "--", "s"),
}
_WAYS = {
    "toward_neighbours": Look("All graph neighbours", COLORS[2], "-", "^"),
    "toward_nearest": Look("Nearest target", COLORS[3], "--", "D"),
    "toward_own": Look("Neighbours in own cloud", COLORS[4], ":", "v"),
}
_CONTROL = Look("Both, with CD instead", COLORS[4], ":", "v")


def _line(axes: Axes, values: pd.Series, starts: list[float], look: Look) -> None:
    axes.plot(values.reindex(starts).to_numpy(), **look._asdict())


def _draw(table: pd.DataFrame) -> Figure:
    figure, ((unpulled,), (ways,), (changes,)) = column.grid(3, 1, 1.45, sharex=True)
    starts = sorted(table["band_start"].unique())
    before = table[table["loss"] == "none"].set_index(["cloud", "band_start"])
    for cloud, look in _CLOUDS.items():
        _line(unpulled, (100 * before["unpulled"] / before["share"])[cloud], starts, look)
    for way, look in _WAYS.items():
        _line(ways, before[way]["prediction"], starts, look)
    cd = table.pivot_table("cd_e3", "band_start", ["loss", "cloud"], fill_value=0)
    for cloud, look in _CLOUDS.items():
        _line(changes, cd["GeoCD", cloud] - cd["none", cloud], starts, look)
    _line(changes, (cd["CD"] - cd["none"]).sum(axis=1), starts, _CONTROL)
    unpulled.set(title="Before fine-tuning: points with no gradient", ylabel="% of the band")
    ways.set(title="Where the other predicted points are pulled", ylabel="Mean cosine")
    ways.set_ylim(-0.3, 1)
    changes.set(title="What an epoch of GeoCD adds to each band's part of CD", ylabel="1,000 x CD")
    changes.axhline(0, **column.GUIDE)
    ends = [*(f"–{start:g}" for start in starts[1:]), "+"]  # noqa: RUF001
    changes.set_xticks(range(len(starts)), [f"{a:g}{b}" for a, b in zip(starts, ends, strict=True)])
    for axes in (unpulled, ways, changes):
        axes.legend()
    column.label(figure, "Distance to the other cloud, % of the diagonal")
    about = table.iloc[0]
    title = f"{about.label}, {about.network}: {about.measured} validation shapes"
    figure.suptitle(column.wrapped(title))
    return figure


def figures(results: Path) -> Iterator[tuple[str, Figure]]:
    for path in sorted(results.glob("reconstruction/[!.]*-pulls.csv")):
        yield f"pulls-{path.stem.removesuffix('-pulls')}", _draw(read_table(path))
