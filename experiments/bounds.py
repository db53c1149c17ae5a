"""Each statement of docs/algorithm.md: its bound beside what is measured, over a range of sizes."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from tqdm import tqdm

import dynchamfer as dc
from dynchamfer.dynamic import theorem
from dynchamfer.dynamic.quadtree import embedding
from experiments import provenance, theory
from experiments.results import write_table
from experiments.tables import Summary, say

FAILURE = 0.05
_EPSILON, _ALPHA = 0.1, theory.WorstLegal.ALPHA
_LEGEND = """\
Each row is the setting whose ratio, measured over bound, is nearest to breaking it. A bound that \
may fail does so with probability 0.05. "Noise" is what the draws' own randomness allows, and c is \
ceil(log2(3n / delta))."""


class Row(NamedTuple):
    statement: str
    variable: str
    x: float
    measured: float
    bound: float
    seeds: int = 1  # How many shifts, from seed 0 on.


def _sizes(runs: int, count: int) -> list[int]:
    return [runs * 10**power // 10 for power in range(count)]


def _grids(runs: int) -> Iterator[Row]:
    """Two points at distance r = 1. Past these sides a bound is tighter than the count's noise."""
    sides = theory.cell_sides(theory.pair(1.0, 8, corner=0.3), shifts := 20 * runs)
    for side in (1.0, 2.0, 4.0, 8.0):
        yield Row("P(parted) ≤ r / s", "s / r", side, np.mean(sides > side), 1 / side, shifts)
    for side in (0.25, 0.5, 1):
        bound = math.exp(-1 / side)
        yield Row("P(joined) ≤ exp(-r / s)", "s / r", side, np.mean(sides <= side), bound, shifts)
    for levels in (2, 4, 8):
        mean, bound = np.minimum(sides, 2**levels).mean(), theory.capped_mean_bound(1, 1, 2**levels)
        yield Row("E[L] ≤ 2 r levels + finest", "levels", levels, mean, bound, shifts)


def _shifts(runs: int) -> Iterator[Row]:
    """The 95th percentile over shifts, with an outlier."""
    for size in _sizes(runs, 4):
        scene = theory.cube(size, outlier=True)
        distances, sides = scene.distances(), theory.cell_sides(scene, shifts := runs // 10)
        stretch = theorem.stretch_bound(size, len(scene.b), FAILURE)
        most = np.quantile((distances / sides).max(axis=1), 1 - FAILURE)
        yield Row("NN / L ≤ S", "n", size, most, stretch, shifts)
        most = np.quantile(stretch * sides.sum(axis=1) / distances.sum(), 1 - FAILURE)
        bound = theory.variance_bound(scene, FAILURE)
        yield Row("V ≤ 2 S levels / delta", "n", size, most, bound, shifts)


def _draws(runs: int) -> Iterator[Row]:
    """On one tree. The distance between N draws and their law has a mean under sqrt(n / N) / 2."""
    tree, draws = theory.FixedShift(scene := theory.cube(10 * runs)), 1_000 * runs
    size, chances = len(scene.a), tree.sides / tree.sides.sum()
    drawn = np.bincount(dc.TreeProbe(tree.tracker, seed=0).draw(draws), minlength=size) / draws
    apart, noise = np.abs(drawn - chances).sum() / 2, math.sqrt(size / draws) / 2
    yield Row("Draws off L / W ≤ noise", "draws", draws, apart, noise)
    stretch = theorem.stretch_bound(size, len(scene.b), FAILURE)
    variance = stretch * tree.sides.sum() / tree.distances.sum()
    for samples in (3, 10, 30, 100):
        errors = tree.errors(samples, runs)
        yield Row("Variance ≤ V / m", "m", samples, np.mean(errors**2), variance / samples)
    noise = math.sqrt(tree.variance / (samples * runs * FAILURE))  # By Chebyshev's inequality.
    yield Row("Bias ≤ noise", "draws", samples * runs, abs(errors.mean()), noise)
    for repeats in (1, 3, 5):
        rate = tree.median_failures(20, repeats, 20 * runs) / (20 * runs)
        yield Row("P(median fails) ≤ exp(-k / 8)", "k", repeats, rate, math.exp(-repeats / 8))


def _theorem(runs: int) -> Iterator[Row]:
    """An exact oracle presses on the low end, and the worst legal one on the high end."""
    scene, shifts = theory.cube(runs), runs // 20
    oracles: tuple[Any, ...] = "exact", theory.WorstLegal
    trackers = [scene.tracker(seed, oracle=each) for seed in range(shifts) for each in oracles]
    values = [dc.TreeProbe(each, seed=0).theorem(_EPSILON, _ALPHA).value for each in trackers]
    low, high = np.array([min(values), max(values)]) / scene.distances().sum()
    yield Row("Value / CH ≥ 1 - eps", "eps", _EPSILON, low, 1 - _EPSILON, shifts)
    yield Row("Value / CH ≤ 1 + alpha + eps", "alpha", _ALPHA, high, 1 + _ALPHA + _EPSILON, shifts)
    tree = theory.FixedShift(scene)
    found = dc.TreeProbe(tree.tracker, seed=0).theorem(_EPSILON)
    error = abs(found.value * (1 + _EPSILON / 2) / tree.distances.sum() - 1)
    bound = 2 * math.sqrt(tree.variance / found.samples)
    yield Row("Median off ≤ 2 sqrt(own V / m)", "m", found.samples, error, bound)


def _embedding(runs: int) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    points = rng.standard_normal((100, 50))
    for count in (64, 160, embedding.FULL):
        images = points @ np.hstack(list(embedding.gaussian_matrix(50, count, rng)))
        off = np.abs(pdist(images, "cityblock") / pdist(points) - 1)
        bound = math.sqrt(math.pi / count * math.log(2 * len(off) / FAILURE))
        yield Row("Embedding's distortion ≤ t", "k", count, off.max(), bound)


def _updates(runs: int) -> Iterator[Row]:
    for size in _sizes(runs, 5)[1:]:
        most, bound = theory.cells_touched(size, 0).max(), theory.cells_touched_bound(size, FAILURE)
        yield Row("Cells ≤ c", "n", size, int(most), bound)
        visits = theory.update_work(size, 0, min(size // 4, 60)).max(axis=1)
        bounds = theory.update_work_bound(size, FAILURE)
        yield Row("Update's nodes ≤ 6c + 2", "n", size, visits.item(0), bounds[0])
        yield Row("Recount's nodes ≤ O(c)", "n", size, visits.item(1), bounds[1])
        moved, cells = theory.recourse(size)
        yield Row("Recourse ≥ 3n / 4", "n", size, moved, 0.75 * size)
        yield Row("Cells in that update ≤ 2", "n", size, cells, 2)


_CHECKS = _grids, _shifts, _draws, _theorem, _embedding, _updates


def measure(runs: int = 1_000) -> pd.DataFrame:
    checks = tqdm(_CHECKS, unit="check", leave=False, disable=None)
    table = pd.DataFrame([row for check in checks for row in check(runs)])
    return table.assign(ratio=table["measured"] / table["bound"], **provenance.stamp())


def tightest(table: pd.DataFrame) -> pd.DataFrame:
    """For each statement, the row that is nearest to breaking it."""
    nearness = table["ratio"].where(table["statement"].str.contains("≤"), -table["ratio"])
    return table.loc[nearness.groupby(table["statement"], sort=False).idxmax()]


def main(out: Path = Path("results")) -> None:
    """Print each statement with its bound, the measured value and their ratio."""
    publish(measure(), out)


def publish(table: pd.DataFrame, out: Path) -> None:
    write_table(out / "bounds.csv", table)
    rows = tightest(table)
    shown = rows.assign(
        at=rows["variable"] + " = " + rows["x"].map("{:.3g}".format),
        **{key: rows[key].map("{:.3g}".format) for key in ("bound", "measured", "ratio")},
    )
    names = ("statement", "at", "bound", "measured", "ratio")
    summary = Summary(shown, [], {name: name.capitalize() for name in names})
    summary.write(out / "bounds", rows)
    summary.show()
    say(f"\n{_LEGEND}\nEvery setting is in {out / 'bounds.csv'}")
