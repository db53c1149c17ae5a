"""The figures of the dynamic suites. Each draws whatever methods its table has."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynchamfer.figures.style import Look
from dynchamfer.replay.table import summarise
from experiments.suites.report import CLAIMED_ERROR, statistics
from plots import column

_SPANS = 10
_LEAST_ERROR = 0.001  # In percent. A logarithmic axis has no place for an exact answer.
_CLAIM = Look("10%, the paper's claim", "black", "-", "")

Looks = dict[str, Look]


def _by_data_and_case(
    table: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame, Looks], None]
) -> tuple[Figure, Looks]:
    """A panel for each case of each data set, two to a row. One set's share a scale of error."""
    sets = table.groupby("dataset", sort=False)
    cases = [rows for _, own in sets for _, rows in own.groupby("case", sort=False)]
    columns, looks = min(len(cases), 2), column.looks(table["method"])
    figure, panels = column.grid(-(-len(cases) // 2), columns, 1.15 if len(cases) > 2 else 2.0)
    first: dict[str, Axes] = {}
    for axes, rows in zip(panels.flat, cases, strict=False):
        if (leader := first.setdefault(rows["dataset"].iloc[0], axes)) is not axes:
            axes.sharey(leader)
        draw(axes, rows, looks)
        title = f"{rows['label'].iloc[0]}\n{rows['case'].iloc[0]}"
        axes.set_title(column.wrapped(title, 0.9 / columns))
    for axes in panels.flat[len(cases) :]:
        axes.set_visible(False)
    return figure, looks


def _error_label(figure: Figure, measure: str) -> str:
    lines = [line for axes in figure.axes for line in axes.lines]
    floored = any(_LEAST_ERROR in np.asarray(line.get_ydata()) for line in lines)
    return f"{measure} (%, log scale{f', floor {_LEAST_ERROR}' * floored})"


def error_over_time(table: pd.DataFrame) -> Figure:
    def draw(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
        place = rows["step"].rank(method="dense") - 1
        rows = rows.assign(size=100 * rows["error"].abs(), span=place * _SPANS // (place.max() + 1))
        for method, own in rows.groupby("method", sort=False):
            means = own.groupby("span")[["step", "size"]].mean()
            errors = means["size"].clip(_LEAST_ERROR)
            axes.plot(means["step"], errors, **looks[str(method)]._asdict())
        axes.axhline(100 * CLAIMED_ERROR, **column.GUIDE)
        axes.margins(y=0.1)
        axes.locator_params("x", nbins=3, integer=True)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        column.log_scale(axes, "y")

    figure, looks = _by_data_and_case(table[table["samples"] > 0], draw)
    steps = "Step (means over seeds, in ten spans)"
    column.label(figure, steps, _error_label(figure, "Absolute error"))
    column.add_legend(figure, [*looks.values(), _CLAIM])
    return figure


def _error_against(table: pd.DataFrame, measure: str, label: str) -> Figure:
    def draw(axes: Axes, rows: pd.DataFrame, looks: Looks) -> None:
        summary = summarise(rows, ["method", "samples"]).reset_index()
        for method, own in summary.groupby("method", sort=False):
            look = looks[str(method)]._asdict()
            if own["samples"].any():
                axes.plot(own[measure], own["rms_error_%"].clip(_LEAST_ERROR), **look)
            else:
                axes.axvline(own[measure].item(), **look, markevery=[1], clip_on=False)
        column.log_scale(axes, "xy")

    figure, looks = _by_data_and_case(table, draw)
    column.label(figure, f"{label} (log scale)", _error_label(figure, "RMS error"))
    column.add_legend(figure, looks.values())
    return figure


def error_by_samples(table: pd.DataFrame) -> Figure:
    return _error_against(table[table["samples"] > 0], "samples", "Samples")


def error_by_time(table: pd.DataFrame) -> Figure:
    return _error_against(table, "step_us", "µs a step, updates and queries")


def _dots(axes: Axes, values: pd.Series[float], looks: list[Look], log: bool = True) -> None:
    """A named row for each value, with the number beside its mark."""
    for place, (value, look) in enumerate(zip(values, looks, strict=True)):
        axes.plot(value, place, color=look.color, marker=look.marker, markersize=4)
        text = f"{value:,.{2 if abs(value) < 1 else 1 if value < 100 else 0}f}"
        axes.annotate(text, (value, place), (4, -0.5), textcoords="offset points", va="center")
    axes.set_yticks(range(len(values)), [column.wrapped(name, 0.45) for name in values.index])
    axes.set_ylim(len(values) - 0.4, -0.6)
    axes.tick_params("y", length=0)
    axes.grid(False, axis="y")
    if log:
        axes.set_xlim(values.min() / 1.5, values.max() * (3 * values.max() / values.min()) ** 0.5)
        column.log_scale(axes, "x")
    else:
        low, high = min(values.min(), 0), max(values.max(), 0.01)
        axes.set_xlim(low - 0.08 * (high - low), high + 0.55 * (high - low))
        axes.locator_params("x", nbins=3)


def time_per_step(table: pd.DataFrame) -> Figure:
    times = summarise(table, ["label", "case", "method"])["step_us"]
    looks, sets = column.looks(table["method"]), times.groupby("label", sort=False)
    columns = int(table.groupby("label")["case"].nunique().max())
    figure, panels = column.grid(sets.ngroups, columns, 0.45 + 0.125 * len(looks), sharey="row")
    for row, (label, own) in zip(panels, sets, strict=True):
        methods = own.index.unique("method")
        for axes, (case, rows) in zip(row, own.groupby("case", sort=False), strict=False):
            values = rows.droplevel(["label", "case"]).reindex(methods)
            _dots(axes, values, [looks[name] for name in methods])
            name = "A fixed" if case == "clean" else case
            axes.set_title(column.wrapped(f"{label}\n{name}", 0.9 / columns))
        for axes in row:
            axes.set_visible(axes.has_data())
    column.label(figure, "µs a step, updates and queries (log scale)")
    return figure


def oracles(table: pd.DataFrame) -> Figure:
    summary, looks = statistics("ann", table).query("samples > 0"), column.looks(table["method"])
    names = summary["oracle"]
    if summary["method"].nunique() > 1:
        names = summary["method"] + ", " + names
    summary = summary.set_axis(names).assign(query_ms=lambda rows: rows["query_us"] / 1e3)
    measures = {
        "bias_%": "Added bias (%)",
        "rms_error_%": "RMS error (%)",
        "query_ms": "ms a query (log)",
        "step_us": "µs a step (log)",
    }
    sets = summary.groupby(["label", "case"], sort=False)
    figure, panels = column.grid(2 * sets.ngroups, 2, 0.4 + 0.125 * sets.size().max(), sharey="row")
    for four, (title, rows) in zip(panels.reshape(-1, 4), sets, strict=True):
        for axes, (measure, label) in zip(four, measures.items(), strict=True):
            _dots(axes, rows[measure], [looks[x] for x in rows["method"]], "(log)" in label)
            axes.set_xlabel(label)
        for axes, text in zip(four, title, strict=False):
            axes.set_title(column.wrapped(str(text), 0.4))
    return figure


def workloads(table: pd.DataFrame) -> Figure:
    table = table[table["samples"] > 0]
    if table["label"].nunique() > 1:
        table = table.assign(case=table["label"] + ": " + table["case"])
    cases, looks = table["case"].unique(), column.looks(table["method"])
    summary = summarise(table, ["method", "case"])
    # Exact answers sit just under the other errors, so as not to squeeze those together.
    errors = summary["mean_error_%"]
    least = min(errors[errors > _LEAST_ERROR], default=_LEAST_ERROR)
    floor = 10 ** np.floor(np.log10(least / 2))
    figure, (panels,) = column.grid(1, 2, 0.5 + 0.07 * len(cases) * max(len(looks), 3), sharey=True)
    for axes, measure in zip(panels, ("mean_error_%", "coverage_%"), strict=True):
        for offset, (method, look) in enumerate(looks.items()):
            places = np.arange(len(cases)) + 0.8 * ((offset + 0.5) / len(looks) - 0.5)
            values = summary[measure][method].reindex(cases).clip(floor)
            axes.plot(values, places, color=look.color, marker=look.marker, ls="", clip_on=False)
        axes.set_yticks(range(len(cases)), [column.wrapped(case, 0.4) for case in cases])
        axes.set_yticks(np.arange(len(cases)) + 0.5, minor=True)
        axes.grid(False, axis="y")
        axes.grid(True, "minor", "y")
        axes.set_ylim(len(cases) - 0.5, -0.5)
    column.log_scale(panels[0], "x")
    panels[0].set_xlabel(f"Mean error (%, log\nscale, floor {floor:g})")
    panels[1].set_xlabel("Coverage (%);\nthe line is 95")
    panels[1].axvline(95, **column.GUIDE)
    column.add_legend(figure, [look._replace(linestyle="none") for look in looks.values()])
    return figure


def time_by_size(table: pd.DataFrame) -> Figure:
    """Two rows for each data set, of updates and of queries."""
    sets = statistics("scaling", table).groupby("label", sort=False)
    looks = column.looks(table["method"])
    figure, panels = column.grid(2 * sets.ngroups, 3, 1.15, sharey="row")
    measures = {"mean": "Mean", "p999": "99.9th percentile", "worst": "Worst"}
    for block, (label, rows) in zip(panels.reshape(-1, 2, 3), sets, strict=True):
        for row, kind in zip(block, ("update", "query"), strict=True):
            for axes, (measure, title) in zip(row, measures.items(), strict=True):
                for method, own in rows.groupby("method", sort=False):
                    look: dict[str, Any] = looks[str(method)]._asdict()
                    axes.plot(own["n"], own[f"{kind}_{measure}_us"], **look)
                axes.set_title(title if kind == "update" else "")
            for axes in row:
                column.log_scale(axes, "xy")
            row[0].set_ylabel(f"{kind.capitalize()} (µs, log)")
        block[0, 1].set_title(f"{column.wrapped(str(label))}\n{measures['p999']}")
    column.label(figure, "n, points in A (log scale)")
    column.add_legend(figure, looks.values())
    return figure
