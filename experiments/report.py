"""The short table that a suite prints."""

import numpy as np
import pandas as pd

from dynchamfer.replay.table import added_bias, summarise


def error_at_equal_time(summary: pd.DataFrame) -> pd.Series[float]:
    """The default's RMS error over the better rival's, for the rows of one case.

    A rival's error is interpolated in logarithms. There is no ratio past the time of its largest
    sample.
    """
    logs, methods = (
        np.log(summary[["step_us", "rms_error_%"]] + 1e-300),
        summary.index.get_level_values("method"),
    )
    own, best = logs[methods == "stratified"], np.inf
    for rival in ("importance", "uniform"):
        curve = logs[methods == rival].sort_values("step_us")
        errors = np.interp(
            own["step_us"], curve["step_us"], curve["rms_error_%"].cummin(), right=np.nan
        )
        best = np.minimum(best, errors)
    return np.exp(own["rms_error_%"] - best)


def report(table: pd.DataFrame, at_equal_time: bool) -> str:
    by = ["label", "case", "method", "samples"]
    if table["oracle"].nunique() > 1:
        by.append("oracle")
    summary = summarise(table, by)
    if "oracle" in by:
        summary["bias_%"] = added_bias(table).groupby([table[key] for key in by]).mean()
    if at_equal_time:
        summary["rms/rival's_at_equal_time"] = error_at_equal_time(summary)
    return summary.to_string(float_format="{:,.2f}".format, na_rep="")
