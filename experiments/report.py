"""The short table that a suite prints."""

import pandas as pd

from dynchamfer.replay.table import summarise


def _added_bias(table: pd.DataFrame) -> "pd.Series[float]":
    """Each row against the exact oracle's on the very same draws, in percent."""
    keys = ["label", "case", "method", "seed", "step"]
    exact = table[table["oracle"] == "exact"].set_index(keys)["value"].rename("exact_value")
    return 100 * (table["value"] / table.join(exact, on=keys)["exact_value"] - 1)


def report(table: pd.DataFrame) -> str:
    by = ["label", "case", "method", "samples"]
    if table["oracle"].nunique() > 1:
        by.append("oracle")
    summary = summarise(table, by)
    if "oracle" in by:
        summary["bias_%"] = _added_bias(table).groupby([table[key] for key in by]).mean()
    return summary.to_string(float_format="{:,.2f}".format, na_rep="")
