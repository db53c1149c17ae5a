"""One data set's main results, on one screen."""

from pathlib import Path

import pandas as pd

from dynchamfer.replay.table import summarise
from experiments.results import read_table
from experiments.tables import WIDTH, say

_SUITES = ("window", "outlier", "both")
_HEADINGS = {"mean_error_%": "Mean error %", "coverage_%": "Coverage %", "step_us": "us a step"}
_LEGEND = """\
stratified is the default estimator, and importance the paper's.
exact is ExactChamfer, and scan the paper's exact baseline.
Coverage is how often the 95% interval held the true value."""


def main(results: Path = Path("results"), figures: Path = Path("figures")) -> None:
    """Sum up the sliding-window suites, and say where the figures are."""
    paths = [path for name in _SUITES if (path := results / f"{name}.csv").exists()]
    if not paths:
        raise SystemExit(f"{results} has no results of {', '.join(_SUITES)}")
    table = pd.concat(map(read_table, paths), ignore_index=True)
    for label, rows in table.groupby("label", sort=False):
        summary = summarise(rows, ["case", "method"])[list(_HEADINGS)].rename(columns=_HEADINGS)
        text = summary.rename_axis([None, None]).to_string(
            float_format="{:,.1f}".format, na_rep="", col_space=10, line_width=WIDTH
        )
        say(f"\n{label}")
        print(text)
    say(f"{_LEGEND}\nTables:  {results}/\nFigures: {figures}/ (start with errors.png)")
