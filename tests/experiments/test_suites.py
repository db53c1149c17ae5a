from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from datasets import generated
from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import replay
from dynchamfer.replay.table import summarise, tabulate, with_errors
from experiments import sheet
from experiments.__main__ import app
from experiments.suites import digest, report, runner, workloads
from plots import __main__ as plots
from tests.fixtures import brute_force
from tests.theory.thresholds import most_hits


@pytest.fixture
def run(rng, tmp_path):
    """Runs suites on a small stand-in for the text data. Gives the status and the first's table."""
    np.save(tmp_path / "federalist_84.npy", rng.random((900, 20), np.float32))
    np.save(tmp_path / "federalist_85.npy", rng.random((170, 20), np.float32))

    def run_suites(*names, out="results", sets="text", **options):
        options |= {"data": tmp_path, "sets": sets, "seeds": 2, "out": tmp_path / out}
        for name in names:
            with pytest.raises(SystemExit) as stopped:
                app([name, *(f"--{key}={value}" for key, value in options.items())])
        return stopped.value.code, pd.read_csv(tmp_path / out / f"{names[0]}.csv")

    return run_suites


def test_the_suites_write_tidy_tables_that_the_plots_draw(run, tmp_path):
    status, table = run("window", "outlier", "both", "samples", "ann")
    a, b = (np.load(tmp_path / f"federalist_{number}.npy") for number in (84, 85))
    assert (status, set(table["label"]), set(table["a_shape"])) == (
        0,
        {"Text (stand-in)"},
        {"900x20"},
    )
    assert table.groupby("method").size().to_dict() == {
        **dict.fromkeys(["stratified", "importance", "uniform"], 8),
        **dict.fromkeys(["exact", "scan"], 4),
    }
    np.testing.assert_allclose(table[table["step"] == 120]["truth"], brute_force(a, b[21:121]))
    np.testing.assert_allclose(table["value"], table["truth"] * (1 + table["error"]))
    proven = table[table["method"].isin(["stratified", "importance"])]
    assert (~proven["truth"].between(proven["low"], proven["high"])).sum() <= most_hits(16, 0.05)
    plots.main(None, tmp_path / "results", tmp_path / "figures")
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        f"{name}.{suffix}"
        for name in ("errors", "both", "samples", "times", "ann")
        for suffix in ("png", "pdf")
    }


def test_the_summary_fits_one_screen_and_names_the_figures(run, tmp_path, monkeypatch, capsys):
    _, table = run("window", "outlier", "both")
    capsys.readouterr()
    monkeypatch.chdir(tmp_path)
    digest.main(figures=Path("figures/demo"))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert "figures/demo" in lines[-1]
    error = 100 * table[table["method"] == "stratified"]["error"].abs().mean()
    assert next(line for line in lines if "stratified" in line).split()[2] == f"{error:.1f}"


def test_the_tradeoff_suite_runs_each_sample_count_on_its_own(run, rng, tmp_path):
    np.save(tmp_path / "federalist_85.npy", rng.random((230, 20), np.float32))
    status, table = run("tradeoff")
    own = table[table["method"] == "stratified"]
    assert (status, own["samples"].max(), table["samples"].max()) == (0, 800, 3_200)
    assert own["build_seconds"].nunique() == len(own.groupby(["samples", "seed"]))
    plots.main(["tradeoff"], tmp_path / "results", tmp_path)
    assert (tmp_path / "tradeoff.png").exists()


def test_errors_at_equal_time_take_the_better_rival_between_its_runs():
    rows = [
        *(("stratified", time, 1.0) for time in (4, 16, 17)),
        *(("uniform", time, error) for time, error in ((1, 8.0), (16, 2.0))),
        *(("importance", time, error) for time, error in ((4, 9.0), (16, 1.25), (99, 1.0))),
    ]
    table = pd.DataFrame(rows, columns=["method", "step_us", "rms_error_%"]).assign(samples=1)
    np.testing.assert_allclose(report.error_at_equal_time(table), [0.25, 0.8, np.nan])


def test_a_missing_set_is_named_and_the_others_run(run, capsys):
    status, table = run("window", sets="shapenet,text")
    assert (status, set(table["dataset"])) == (1, {"text"})
    assert "shapenet did not run" in capsys.readouterr().err


def test_an_interrupted_suite_keeps_its_finished_runs(run, tmp_path, monkeypatch):
    started = []

    def interrupt_the_fourth(stream, method):
        started.append(method)
        if len(started) == 4:
            raise KeyboardInterrupt
        return replay(stream, method)

    monkeypatch.setattr(runner, "replay", interrupt_the_fourth)
    with pytest.raises(FileNotFoundError):  # The table, which it did not get to.
        run("window")
    assert [path.parent.name for path in (tmp_path / "results").rglob("*.*")] == ["runs"] * 3
    run("window")
    run("window")
    assert len(started) == 8 + 1


@pytest.mark.parametrize("workload", workloads.WORKLOADS)
def test_the_default_is_within_5_percent_on_each_workload(workload):
    """5% is the project's target for these workloads."""
    stream = workloads.stream(generated.load_clusters(), workload, 3)
    methods = Method("exact"), Method("stratified")
    table = with_errors(pd.concat(tabulate(each, replay(stream, each)) for each in methods))
    found = summarise(table, ["method"]).loc["stratified"]
    assert found["mean_error_%"] < 5
    assert 1 - found["coverage_%"] / 100 <= most_hits(workloads.READINGS, 0.05) / workloads.READINGS


def test_across_a_fold_the_geodesic_distance_is_many_times_the_euclidean(tmp_path):
    sheet.main(tmp_path)
    table = pd.read_csv(tmp_path / "sheet.csv")
    opposite = table[(table["z"] < 0) & (table["x"] > 0.9)]
    start, lengths = table["euclidean"].idxmin(), cdist(*[table[["x", "y", "z"]]] * 2)
    # The ends of the arms share a box of these sides, and a path must go by the bend at x = 0.
    assert opposite["euclidean"].max() <= np.linalg.norm([0.1, 0.3, 0.16])
    assert (opposite["geodesic"] >= opposite["x"] + table["x"][start]).all()
    edges = lengths * (lengths <= np.sort(lengths)[:, [8]])
    paths = shortest_path(edges, directed=False, indices=start)
    np.testing.assert_allclose(opposite["geodesic"], paths[opposite.index])
    plots.main(["sheet"], tmp_path, tmp_path)
    assert (tmp_path / "sheet.png").exists()
