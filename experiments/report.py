"""The short table that a suite prints."""

import pandas as pd

from dynchamfer.replay.table import added_bias, summarise


def report(table: pd.DataFrame) -> str:
    by = ["label", "case", "method", "samples"]
    if table["oracle"].nunique() > 1:
        by.append("oracle")
    summary = summarise(table, by)
    if "oracle" in by:
        summary["bias_%"] = added_bias(table).groupby([table[key] for key in by]).mean()
    return summary.to_string(float_format="{:,.2f}".format, na_rep="")
