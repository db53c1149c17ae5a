"""A researcher's own files, settings, estimator and oracle."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from matplotlib.text import Text
from scipy import stats

from datasets.pair import Pair
from dynchamfer.figures import style
from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import replay
from experiments import provenance
from experiments.results import read_table
from experiments.suites import report, scaling
from plots import __main__ as plots
from tests.fixtures import brute_force

OWN = "--a a.npy --b b.csv --seeds 2"
WINDOW = f"window {OWN} --window 50 --every 20 --samples 30"
ORACLE = """
import numpy as np

class Scan:
    exact = True

    def __init__(self, dim, metric):
        self.points = {}

    def add(self, ids, points):
        self.points.update(zip(ids, points))

    def remove(self, ids):
        for gone in ids:
            del self.points[gone]

    def nearest(self, queries):
        from helpers.choice import pick

        ids, points = np.array(list(self.points)), np.array(list(self.points.values()))
        return ids[pick(np.linalg.norm(queries[:, None] - points, axis=2), axis=1)]
"""


@pytest.fixture(autouse=True)
def files(tmp_path, rng):
    a, b = rng.random((700, 3)), rng.random((130, 3))
    np.save(tmp_path / "a.npy", a)
    np.savetxt(tmp_path / "b.csv", b, delimiter=",")
    (tmp_path / "mine.py").write_text(ORACLE)
    shutil.copy(provenance.ROOT / "examples/estimator.py", tmp_path / "own.py")
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers/choice.py").write_text("from numpy import argmin as pick\n")
    return a, b


def measured(result):
    status, output, errors = result
    assert status == 0, errors
    return int(re.search(r"(\d+) runs measured", output)[1])


def values(folder="results"):
    return read_table(Path(folder, "window.csv"))[["method", "seed", "step", "value", "high"]]


def test_own_files_and_settings_reach_the_readings(experiments, files):
    assert measured(experiments(WINDOW)) == 3 * 2 + 2
    table, (a, b) = pd.read_csv("results/window.csv"), files
    assert (set(table["step"]), set(table["samples"])) == ({60, 80, 100, 120}, {0, 30})
    assert set(table["label"]) == {"a to b"}
    np.testing.assert_allclose(table[table["step"] == 80]["truth"], brute_force(a, b[31:81]))
    assert set(table["commit"]) == {provenance.commit()}
    assert table["versions"].str.contains(f"numpy {np.__version__}").all()


def test_the_summary_has_students_interval_over_seeds(experiments):
    experiments(f"{WINDOW} --seeds 4 --methods uniform")
    rows = pd.read_csv("results/window.csv").query("method == 'uniform'")
    errors, found = 100 * rows["error"].abs(), pd.read_csv("results/window-summary.csv").iloc[0]
    low, high = stats.ttest_1samp(errors.groupby(rows["seed"]).mean(), 0).confidence_interval()
    expected = {
        "mean_error_%": (low + high) / 2,
        "mean_error_%_margin": (high - low) / 2,
        "rms_error_%": (errors**2).mean() ** 0.5,
        "worst_error_%": errors.max(),
        "under_10_%": 100 * (errors < 10).mean(),
        "seeds": 4,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


def test_one_miss_in_thousands_is_not_shown_as_none(experiments, capsys):
    experiments(f"{WINDOW} --methods uniform")
    table = pd.concat([read_table(Path("results/window.csv"))] * 1_000, ignore_index=True)
    report.publish("window", table.assign(error=0.5 * (table.index == 0)), Path("results"))
    shown = {x.split()[0]: x.split() for x in capsys.readouterr().out.splitlines() if x}
    assert (shown["uniform"][-2], shown["exact"][-2]) == ("99.9", "100")


def test_a_run_is_reused_only_with_the_same_data_settings_and_source(experiments, files):
    line = f"{WINDOW} --methods stratified --oracle mine.py:Scan"
    assert [measured(experiments(line)), measured(experiments(line))] == [3, 0]
    nearest = values()
    assert measured(experiments(f"{line} --name other")) == 0
    assert measured(experiments(f"{line} --seeds 3")) == 1
    assert measured(experiments(f"{line} --samples 31")) == 2
    assert measured(experiments(f"{line} --every 30")) == 3

    # The same length within the same second, which Python's own bytecode cache would miss.
    Path("helpers/choice.py").write_text("from numpy import argmax as pick\n")
    result = experiments(line)
    assert measured(result) == 2
    assert "other ran on other source" in result[2]
    assert (values()["value"] > nearest["value"]).sum() == 2 * 4
    Path("mine.py").write_text(ORACLE + "# An edit.\n")
    assert measured(experiments(line)) == 2
    np.save("a.npy", files[0][::-1])
    assert measured(experiments(line)) == 3


def test_the_source_of_a_run_is_all_that_it_imports_and_no_more():
    suite = provenance.follow(["experiments.suites.runner"]).files
    training = provenance.follow(["experiments.reconstruction.training"]).files
    assert {"dynchamfer.dynamic.estimators", "dynchamfer.replay.baselines"} <= suite.keys()
    assert {"geodesic.geocd", "experiments.reconstruction.networks.layers"} <= training.keys()
    assert not {"experiments.tables", "geodesic.geocd"} & suite.keys()
    assert "dynchamfer.dynamic.estimators" not in training


def test_an_edit_to_the_package_reruns_everything(experiments, monkeypatch):
    line = f"{WINDOW} --methods uniform"
    experiments(line)
    monkeypatch.setattr(provenance, "source_digest", lambda *modules: "edited")
    assert measured(experiments(line)) == 3


@pytest.mark.parametrize("name", [r"=a_b 5% & #1 ${x}^~\<é>", "NA", "007"])
def test_names_stay_text_and_lines_fit(experiments, name):
    _, output, _ = experiments(WINDOW, "--name", name, "--oracle", "mine.py:Scan")
    assert max(map(len, output.splitlines())) <= 80
    for path in ("results/window.csv", "results/window-summary.csv"):
        cells = {row["label"] for row in csv.DictReader(Path(path).read_text("utf-8").splitlines())}
        assert cells == {"'" * name.startswith("=") + name}
        assert set(read_table(Path(path))["label"]) == {name}
    if name.startswith("="):
        tex = Path("results/window-summary.tex").read_text("utf-8")
        assert r"=a\_b 5\% \& \#1 \$\{x\}\textasciicircum{}" in tex
        plots.main(["times"])
    if name.startswith("=") and shutil.which("pdflatex"):
        page = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
        Path("page.tex").write_text(page % r"\input{results/window-summary}")
        subprocess.run(["pdflatex", "-halt-on-error", "page"], check=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("window --a a.npy", "both --a and --b"),
        ("window --a a.npy --b gone.npy", "gone.npy"),
        (f"window {OWN} --columns 0-2 --columns 0-1", "3 coordinates"),
        (f"window {OWN} --window 130", "too few for a reading"),
        (f"both {OWN} --window 3", "a point of each set"),
        (f"workloads {OWN}", "600 points"),
        (f"window {OWN} --samples 0", "whole numbers"),
        (f"window {OWN} --samples 10,20", "one value"),
        (f"window {OWN} --methods mine", "file.py:name"),
        (f"window {OWN} --methods gone.py:f", "no such file"),
        (f"window {OWN} --oracle mine.py:Other", "'Other'"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(experiments, options, message):
    status, _, errors = experiments(options)
    assert status
    assert message in " ".join(errors.split())
    assert not Path("results").exists()


def test_an_own_method_is_in_every_table_and_figure(experiments, rng, monkeypatch):
    np.save("c.npy", rng.random((600, 3)))
    own = "--a a.npy --b c.npy --seeds 1 --methods uniform,own.py:distinct --samples 70"
    for line in ("paper --every 200", "tradeoff --every 200", "ann --oracle faiss-flat"):
        assert measured(experiments(f"{line} {own}"))
    assert measured(experiments(f"workloads {own}"))
    assert measured(experiments(f"scaling {own} --b b.csv"))
    summaries = [*Path("results").glob("*-summary.*")]
    assert len(summaries) == 2 * 8
    assert all("distinct" in path.read_text("utf-8") for path in summaries)
    texts = []
    monkeypatch.setattr(style, "save", lambda figure, _: texts.append(figure.findobj(Text)))
    plots.main()
    assert len(texts) == 2 * 8
    assert all(any("distinct" in text.get_text() for text in each) for each in texts)


def test_an_edited_estimator_runs_again_and_the_others_do_not(experiments):
    line = f"{WINDOW} --methods stratified,own.py:distinct"
    assert [measured(experiments(line)), measured(experiments(line))] == [5, 0]
    before, source = values(), Path("own.py").read_text()
    Path("own.py").write_text(source.replace("return float(", "return 2 * float("))
    assert measured(experiments(line)) == 2
    expected = np.where(before["method"] == "distinct", 2, 1) * before["value"]
    np.testing.assert_array_equal(values()["value"], expected)


def test_two_methods_of_one_name_go_by_their_files(experiments):
    shutil.copy("own.py", "other.py")
    experiments(f"{WINDOW} --methods own.py:distinct,other.py:distinct")
    assert set(values()["method"]) == {"own.py:distinct", "other.py:distinct", "exact"}


def test_local_processes_and_dask_workers_give_the_serial_values(experiments):
    line = f"{WINDOW} --oracle mine.py:Scan --methods importance,own.py:distinct"
    experiments(f"{line} --out jobs --jobs 2")
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert measured(experiments(f"{line} --out dask --scheduler {cluster.scheduler_address}"))
    spread = values("jobs"), values("dask")
    # Their times are spoiled, so a serial run takes none of theirs.
    assert measured(experiments(f"{line} --out jobs")) == 5
    for table in spread:
        pd.testing.assert_frame_equal(table, values("jobs"), check_exact=True)


def test_scaling_times_each_update_and_query_on_its_own(experiments, files):
    experiments(f"scaling {OWN}")
    rows = pd.read_csv("results/scaling.csv").query("method == 'stratified' and step < 4 * 65")
    found, (a, b) = pd.read_csv("results/scaling-summary.csv").iloc[0], files
    assert (len(rows), set(rows["steps"]), found["n"]) == (2 * 4 * 65, {1}, 700 - 65)
    assert rows["truth"].iloc[-1] == pytest.approx(brute_force(a[65:], b[65:]))
    expected = 1e6 * rows["query_seconds"].mean(), 1e6 * rows["update_seconds"].quantile(0.999)
    assert (found["query_mean_us"], found["update_p999_us"]) == pytest.approx(expected, rel=1e-5)
    assert found["update_p999_us"] <= found["update_worst_us"]


@pytest.mark.parametrize("sizes", [(600, 100), (10, 100), (100, 100)])
def test_the_last_insert_of_scaling_makes_the_arrays_grow(files, monkeypatch, sizes):
    tracker, read = Method("exact").start(3)
    monkeypatch.setattr(Method, "start", lambda *_: (tracker, read))
    stream = scaling.stream(Pair("", *files), *sizes, turns=20)
    *_, steady, filled, grown = (
        len(tracker._store.points) for _ in replay(stream, Method("exact"))
    )
    assert steady == filled < grown
