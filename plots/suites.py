"""The figures of the dynamic suites."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynchamfer.figures import style, tracking
from dynchamfer.figures.style import COLORS, LOOKS
from dynchamfer.replay.table import added_bias, summarise


def _by_data_and_case(table: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None]) -> Figure:
    """A column for each data set, and a row for each of its cases."""
    sets = table.groupby("label", sort=False)
    figure, panels = style.grid(int(sets["case"].nunique().max()), sets.ngroups)
    for column, (label, own) in enumerate(sets):
        for row, (case, rows) in enumerate(own.groupby("case", sort=False)):
            draw(panels[row, column], rows)
            style.set_title(panels[row, column], f"{label}\n{case}")
    for axes in panels.flat:
        axes.set_visible(axes.has_data())
    style.add_legend(figure)
    return figure


def error_over_time(table: pd.DataFrame) -> Figure:
    return _by_data_and_case(table, tracking.draw_error)


def error_by_samples(table: pd.DataFrame) -> Figure:
    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        summary = summarise(rows[rows["samples"] > 0], ["method", "samples"])
        for method, errors in summary["rms_error_%"].groupby(level="method", sort=False):
            errors = errors[errors > 1e-9].droplevel("method")  # Enough samples make it exact.
            axes.loglog(errors, **LOOKS[str(method)]._asdict())
        axes.set_xticks(summary.index.unique("samples"))
        axes.set_xticks([], minor=True)
        axes.xaxis.set_major_formatter("{x:g}")
        style.plain_log_ticks(axes.yaxis)
        axes.set(xlabel="Oracle calls", ylabel="RMS error (%)")

    return _by_data_and_case(table, draw)


def error_by_time(table: pd.DataFrame) -> Figure:
    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        for method, own in summarise(rows, ["method", "samples"]).groupby("method", sort=False):
            look = LOOKS[str(method)]._asdict()
            if method == "exact":
                look["marker"] = ""
                axes.axvline(own["step_us"].item(), **look)
            else:
                axes.loglog(own["step_us"], own["rms_error_%"], **look)
        style.plain_log_ticks(axes.xaxis)
        style.plain_log_ticks(axes.yaxis)
        axes.set(xlabel="µs a step, updates and queries", ylabel="RMS error (%)")

    return _by_data_and_case(table, draw)


def time_per_step(table: pd.DataFrame) -> Figure:
    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        times = summarise(rows, ["method"])["step_us"]
        for place, (method, look) in enumerate(LOOKS.items()):
            bar = axes.bar(place, times[method], color=look.color, label=look.label, log=True)
            axes.bar_label(bar, fmt="{:,.1f}" if times[method] < 100 else "{:,.0f}")
        axes.set_xticks(range(len(LOOKS)), list(LOOKS), rotation=25, ha="right")
        axes.set(ylabel="µs a step, queries included", ylim=(times.min() / 3, times.max() * 3))
        style.plain_log_ticks(axes.yaxis)

    return _by_data_and_case(table, draw)


def oracles(table: pd.DataFrame) -> Figure:
    table = table.assign(bias=added_bias(table))[table["samples"] > 0]
    sets = table.groupby(["label", "case"], sort=False)
    figure, panels = style.grid(sets.ngroups, 4)
    measures = {
        "bias": "Added bias (%)",
        "rms_error_%": "RMS error (%)",
        "query_ms": "ms an estimate",
        "step_us": "µs a step, queries included",
    }
    for row, (names, rows) in zip(panels, sets, strict=True):
        summary = summarise(rows, ["oracle"]).assign(bias=rows.groupby("oracle")["bias"].mean())
        summary["query_ms"] = summary["query_us"] / 1e3
        for axes, (measure, label) in zip(row, measures.items(), strict=True):
            bars = axes.bar(
                summary.index.str.removeprefix("faiss-"), summary[measure], color=COLORS
            )
            axes.bar_label(bars, fmt=lambda value: f"{value:.{2 if value < 10 else 0}f}")
            axes.set(xlabel="Oracle", ylabel=label, ymargin=0.12)
            style.set_title(axes, ", ".join(map(str, names)))
    return figure


def workloads(table: pd.DataFrame) -> Figure:
    summary = summarise(table[table["samples"] > 0], ["method", "case"])
    figure, panels = style.grid(1, 2, 4.5, 4.2)
    measures = {"mean_error_%": "Mean absolute error (%)", "coverage_%": "Coverage of 95% (%)"}
    cases = summary.index.unique("case")
    for axes, (measure, label) in zip(panels[0], measures.items(), strict=True):
        for offset, method in enumerate(summary.index.unique("method")):
            look = LOOKS[method]._replace(linestyle="none")._asdict()
            places = np.arange(len(cases)) + 0.2 * (offset - 1)
            axes.plot(summary[measure][method][cases], places, clip_on=False, **look)
        axes.set_yticks(range(len(cases)), cases)
        axes.set(xlabel=label, ylim=(len(cases) - 0.5, -0.5))
    panels[0, 1].axvline(95, color=COLORS[4], linewidth=0.8)
    style.add_legend(figure)
    return figure
