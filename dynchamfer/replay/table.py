"""Readings as a tidy table. Importing this loads pandas."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import Reading


def tabulate(method: Method, readings: Iterable[Reading]) -> pd.DataFrame:
    table = pd.DataFrame(list(readings), columns=list(Reading._fields))
    table.insert(0, "method", method.name)
    table.insert(1, "seed", method.seed)
    return table


def with_errors(table: pd.DataFrame) -> pd.DataFrame:
    """Add the true value, from the `exact` rows of one stream, and each row's relative error."""
    truth = table["step"].map(table[table["method"] == "exact"].set_index("step")["value"])
    error = np.where(table["value"] == truth, 0.0, table["value"] / truth - 1)
    return table.assign(truth=truth, error=error)


def added_bias(table: pd.DataFrame) -> "pd.Series[float]":
    """Each row against the exact oracle's on the very same draws, in percent."""
    keys = ["dataset", "case", "method", "samples", "seed", "step"]
    exact = table[table["oracle"] == "exact"].set_index(keys)["value"].rename("exact_value")
    return 100 * (table["value"] / table.join(exact, on=keys)["exact_value"] - 1)


def has_interval(table: pd.DataFrame) -> "pd.Series[bool]":
    """The exact methods need none, and uniform sampling can prove none."""
    return (table["samples"] > 0) & np.isfinite(table["high"])


def summarise(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Errors in percent, the intervals' coverage, and times in microseconds."""
    rounding = 1e-9 * table["truth"]
    covered = table["truth"].between(table["low"] - rounding, table["high"] + rounding)
    groups = table.assign(
        size=table["error"].abs(),
        square=table["error"] ** 2,
        covered=covered.astype(float).where(has_interval(table)),
    ).groupby(by, sort=False)
    seconds = groups[["update_seconds", "query_seconds"]].sum()
    steps = groups["steps"].sum()
    return pd.DataFrame(
        {
            "mean_error_%": 100 * groups["size"].mean(),
            "rms_error_%": 100 * groups["square"].mean() ** 0.5,
            "coverage_%": 100 * groups["covered"].mean(),
            "update_us": 1e6 * seconds["update_seconds"] / steps,
            "query_us": 1e6 * groups["query_seconds"].mean(),
            "step_us": 1e6 * seconds.sum(axis=1) / steps,
        }
    )
