"""`python -m experiments.bounds`: each bound beside what is measured, over a range of sizes."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from tqdm import tqdm

from experiments import theory
from experiments.results import write_text

# x, the series, its value, and whether the series is a bound.
Rows = Iterator[tuple[float, str, float, bool]]

_FAILURE = 0.05


def _cell_side(runs: int) -> Rows:
    scene = theory.pair(1.0, 8, corner=0.3)
    sides = theory.cell_sides(scene, 20 * runs)
    for side in (2.0 ** np.arange(-2, 9)).tolist():
        yield side, "P(L > x r)", float(np.mean(sides > side)), False
        yield side, "1 / x", min(1 / side, 1), True
        if side <= 2:
            yield side, "P(L ≤ x r)", float(np.mean(sides <= side)), False
            yield side, "exp(-1 / x)", math.exp(-1 / side), True


def _variance(runs: int) -> Rows:
    for size in (100, 1_000, 10_000, 100_000):
        scene = theory.cube(size, outlier=True)
        distances, sides = scene.distances(), theory.cell_sides(scene, runs // 20)
        variances = theory.relative_variance(distances, sides)
        yield size, "By L, mean over shifts", float(variances.mean()), False
        yield size, "Bound", theory.variance_bound(scene, _FAILURE), True
        yield size, "Uniform", float(theory.relative_variance(distances, np.ones(size))), False


def _error(runs: int) -> Rows:
    tree = theory.FixedShift(theory.cube(50 * runs))
    for samples in (10, 30, 100, 300, 1_000):
        for method in ("importance", "stratified"):
            rms = math.sqrt(np.mean(tree.errors(samples, runs, method) ** 2))
            yield samples, method.capitalize(), rms, False
            if method == "importance":
                yield samples, "sqrt(V / m)", math.sqrt(tree.variance / samples), True


def _failure_rate(runs: int) -> Rows:
    tree = theory.FixedShift(theory.cube(10_000))
    for repeats in (1, 3, 5, 7, 9):
        yield repeats, "Measured", tree.median_failures(20, repeats, 20 * runs) / (20 * runs), False
        yield repeats, "exp(-k / 8)", math.exp(-repeats / 8), True


def _cells_touched(runs: int) -> Rows:
    for size in (100, runs, 10 * runs, 100 * runs, 1_000 * runs):
        cells = theory.cells_touched(size, seed=0)
        yield size, "Most", float(cells.max()), False
        yield size, "Bound", theory.cells_touched_bound(size, _FAILURE), True
        yield size, "Mean", float(cells.mean()), False


def _recourse(runs: int) -> Rows:
    for size in (100, runs, 10 * runs, 100 * runs, 1_000 * runs):
        moved, cells = theory.recourse(size)
        yield size, "Points that must move", moved, False
        yield size, "3 n / 4", 0.75 * size, True
        yield size, "Cells touched", cells, False


CHECKS = {
    "cell side": _cell_side,
    "variance": _variance,
    "error": _error,
    "failure rate": _failure_rate,
    "cells touched": _cells_touched,
    "recourse": _recourse,
}


def measure(runs: int = 1_000) -> pd.DataFrame:
    checks = tqdm(CHECKS.items(), unit="check", disable=None)
    rows = [(name, *row) for name, check in checks for row in check(runs)]
    return pd.DataFrame(rows, columns=["check", "x", "series", "value", "is_bound"])


def main(out: Path = Path("results")) -> None:
    write_text(out / "bounds.csv", measure().to_csv(index=False))


if __name__ == "__main__":
    typer.run(main)
