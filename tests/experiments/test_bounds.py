import math

import numpy as np
import pandas as pd
import pytest

from experiments import bounds, theory
from plots import bounds as figure
from tests.theory.thresholds import most_hits

RUNS = 20


@pytest.fixture(scope="module")
def table():
    return bounds.measure(RUNS)


def test_what_is_measured_keeps_to_each_bound(table):
    """A bound on a probability allows what a binomial count of that many trials may reach."""
    shares = table["statement"].str.startswith("P(")
    allowed = most_hits(20 * RUNS, table["bound"], shares.sum()) / (20 * RUNS)
    limit = table["bound"].mask(shares, allowed)
    upper = table["statement"].str.contains("≤")
    holds = (table["measured"] <= limit).where(upper, table["measured"] >= limit)
    assert table[~holds].to_dict("records") == []


def test_each_statement_is_printed_with_its_bound_value_and_ratio(table, tmp_path, capsys):
    bounds.publish(table, tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    for statement, rows in table.groupby("statement"):
        (line,) = (line for line in lines if line.startswith(statement))
        bound, measured, ratio = map(float, line.split()[-3:])
        nearest = rows["ratio"].max() if "≤" in statement else rows["ratio"].min()
        # Each has three digits, so is off by up to half a percent.
        assert (ratio, measured / bound) == pytest.approx((nearest, nearest), rel=0.011)
    assert len(pd.read_csv(tmp_path / "bounds-summary.csv")) == table["statement"].nunique()


def test_the_dashed_lines_are_the_bounds_that_the_docs_state(table):
    """The variance's has V = S W / CH, and not the tree's own, which would always look tight."""
    dashed = {
        axes.get_title("right"): line.get_data()
        for axes in figure.draw(table).axes
        for line in axes.lines
        if line.get_linestyle() == "--"
    }
    tree = theory.FixedShift(theory.cube(200))
    v = math.log(200 * 100 / 0.05) * tree.sides.sum() / tree.distances.sum()
    levels = np.vectorize(lambda n: theory.cube(int(n), outlier=True).levels(0.05))
    stated = {
        "P(parted) ≤ r / s": lambda s: 1 / s,
        "P(joined) ≤ exp(-r / s)": lambda s: np.exp(-1 / s),
        "NN / L ≤ S": lambda n: np.log(n * 100 / 0.05),
        "V ≤ 2 S levels / delta": lambda n: 2 * np.log(n * 100 / 0.05) * levels(n) / 0.05,
        "Variance ≤ V / m": lambda m: v / m,
        "P(median fails) ≤ exp(-k / 8)": lambda k: np.exp(-k / 8),
        # 2 exp(-k t² / π) for each of 4,950 pairs adds up to 0.05.
        "Embedding's distortion ≤ t": lambda k: np.sqrt(np.pi / k * np.log(2 * 4_950 / 0.05)),
        "Cells ≤ c": lambda n: np.ceil(np.log2(3 * n / 0.05)),
        "Update's nodes ≤ 6c + 2": lambda n: 6 * np.ceil(np.log2(3 * n / 0.05)) + 2,
        "Recourse ≥ 3n / 4": lambda n: 3 * n / 4,
    }
    assert dashed.keys() == stated.keys()
    for statement, bound in stated.items():
        x, y = dashed[statement]
        np.testing.assert_allclose(y, bound(x))
