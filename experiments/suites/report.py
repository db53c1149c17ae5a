"""A suite's readings become its summary, on disk and on the screen."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from dynchamfer.replay.table import added_bias, has_interval, summarise
from experiments.results import read_table, write_table
from experiments.tables import MARGIN, Summary, origins, over_seeds, say

KEYS = ["dataset", "label", "case", "method", "oracle", "samples"]
CLAIMED_ERROR = 0.1  # The paper's.

_RIVALS = ("importance", "uniform")
_ERRORS = {"mean_error_%": "Error %", "worst_error_%": "Worst %"}
_INTERVALS = {"coverage_%": "Covered %", "width_%": "Width %"}
_STEP = {"step_us": "µs a step"}
_SWEEP = {"samples": "Samples", "rms_error_%": "RMS error %"}
_HEADINGS = {
    "samples": _SWEEP | {"worst_error_%": "Worst %"} | _INTERVALS,
    "tradeoff": _SWEEP | _STEP | {"error_over_rivals": "Over rivals"},
    "ann": {"bias_%": "Bias %", "rms_error_%": "RMS error %", "query_us": "µs a query"} | _STEP,
    "scaling": {"n": "n"}
    | {
        f"{kind}_{measure}_us": heading
        for kind in ("update", "query")
        for measure, heading in (
            ("mean", f"{kind.capitalize()} µs"),
            ("p999", "99.9%"),
            ("worst", "worst"),
        )
    },
}


def error_at_equal_time(summary: pd.DataFrame) -> pd.Series[float]:
    """A method's RMS error over the better of the paper's and uniform's, in the rows of one case.

    A rival's error is interpolated in logarithms. There is no ratio past the time of its largest
    sample.
    """
    logs = np.log(summary[["step_us", "rms_error_%"]] + 1e-300)
    rivals = summary["method"].isin(_RIVALS)
    own, best = logs[~rivals & (summary["samples"] > 0)], np.inf if rivals.any() else np.nan
    for _, curve in logs[rivals].sort_values("step_us").groupby(summary["method"]):
        errors = curve["rms_error_%"].cummin()
        best = np.minimum(best, np.interp(own["step_us"], curve["step_us"], errors, right=np.nan))
    return np.exp(own["rms_error_%"] - best)


def _tails(table: pd.DataFrame) -> pd.DataFrame:
    """Of single updates and queries, over all seeds. The forced growth counts only as a worst."""
    past = table["step"] - 4 * table["turns"]
    usual, single = (table[rows].groupby(KEYS, sort=False) for rows in (past < 0, past != 0))
    columns = {"n": usual["size_a"].first()}
    for kind in ("update", "query"):
        times, worst = usual[f"{kind}_seconds"], single[f"{kind}_seconds"].max()
        measures = {"mean": times.mean(), "p999": times.quantile(0.999), "worst": worst}
        columns |= {f"{kind}_{name}_us": 1e6 * values for name, values in measures.items()}
    return pd.DataFrame(columns)


def statistics(title: str, table: pd.DataFrame) -> pd.DataFrame:
    """A row for each method in each case. Errors and widths are in percent of the truth."""
    size = table["error"].abs()
    measures = {
        "under_10_%": 100.0 * (size < CLAIMED_ERROR),
        "square": (100 * size) ** 2,
        "oracle_calls": table["oracle_calls"],
    }
    if title == "ann":
        measures["bias_%"] = added_bias(table)
    width = (100 * (table["high"] - table["low"]) / table["truth"]).where(has_interval(table))
    runs = table.assign(**measures, width=width).groupby([*KEYS, "seed"], sort=False)
    by_seed = summarise(table, [*KEYS, "seed"]).join(runs[list(measures)].mean())
    rows = over_seeds(by_seed.assign(**{"width_%": runs["width"].median()}))
    # The root of the mean square over all seeds, and its margin to first order.
    rows["rms_error_%"] = rms = rows.pop("square") ** 0.5
    rows["rms_error_%" + MARGIN] = rows.pop("square" + MARGIN) / (2 * rms)
    groups = table.assign(size=100 * size).groupby(KEYS, sort=False)
    rows["worst_error_%"], rows["readings"] = groups["size"].max(), groups.size()
    if title == "scaling":  # Its other times would count the batch that fills the arrays.
        rows = rows.drop(columns=rows.filter(like="_us").columns).join(_tails(table))
    rows = rows.join(origins(table, KEYS)).reset_index()
    if title == "tradeoff":
        cases = rows.groupby(["dataset", "case"], sort=False)
        rows["error_over_rivals"] = pd.concat([error_at_equal_time(each) for _, each in cases])
    return rows


def _summary(title: str, rows: pd.DataFrame) -> Summary:
    """The tables keep the margin of the first measure alone, so as to fit a page."""
    headings = _HEADINGS.get(title, _ERRORS | {"under_10_%": "<10%"} | _INTERVALS | _STEP)
    names = rows["method"]
    if (rows["oracle"] != "exact").any():
        names = names.where(rows["samples"] == 0, names + ", " + rows["oracle"])
    first = next(key for key in headings if key != "samples")
    hidden = [key for key in rows if key.endswith(MARGIN) and key != first + MARGIN]
    # A share that is short of all readings must not round up to 100.
    shares = rows[["under_10_%", "coverage_%"]]
    shares = shares.where(shares == 100, shares.clip(upper=99.9))
    shown = rows.drop(columns=hidden).assign(method=names, **shares)
    parts = ["label"] if title == "scaling" else ["label", "case"]
    return Summary(shown, parts, {"method": "Method", **headings})


def _with_other_data_sets(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The file's other data sets stay, unless a method's source has changed since they ran."""
    if not path.exists():
        return table
    earlier = read_table(path).reindex(columns=table.columns)
    earlier = earlier[~earlier["dataset"].isin(table["dataset"])]
    then, now = (x.groupby(["method", "oracle"])["source"] for x in (earlier, table))
    current = now.unique()
    outdated = {
        name
        for method, sources in then
        if method in current
        for name in earlier["dataset"][sources.index[~sources.isin(current[method])]]
    }
    for name in sorted(outdated):
        say(f"{name} ran on other source, and has left {path.name}: run it again", sys.stderr)
    kept = earlier[~earlier["dataset"].isin(outdated)]
    return pd.concat([kept, table], ignore_index=True) if len(kept) else table


def publish(title: str, table: pd.DataFrame, out: Path) -> None:
    """Put one data set's readings in the suite's files, and show their summary."""
    everything = _with_other_data_sets(table, out / f"{title}.csv")
    rows = statistics(title, everything)
    write_table(out / f"{title}.csv", everything)
    _summary(title, rows).write(out / title, rows)
    _summary(title, rows[rows["dataset"].isin(table["dataset"])]).show()
