import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
import typer

from datasets import generated, shapes
from experiments.reconstruction import command as reconstruction
from experiments.reconstruction import loss_study, training
from experiments.reconstruction.evaluation import measure
from experiments.reconstruction.presets import FROM_SCRATCH
from experiments.reconstruction.processes import Process
from plots import __main__ as plots
from tests.fixtures import FIXTURE_A, FIXTURE_B

CPU = Process(torch.device("cpu"))


@pytest.fixture
def data(rng, tmp_path):
    (tmp_path / "shapenetpart").mkdir()
    for split, count in (("train", 24), ("val", 5), ("test", 5)):
        with h5py.File(tmp_path / "shapenetpart" / f"{split}0.h5", "w") as file:
            file["data"] = [generated.random_shape(64, rng) for _ in range(count)]
    return tmp_path


def test_the_measures_are_the_papers():
    (found,) = measure(np.float32([FIXTURE_A]), np.float32([FIXTURE_B]))
    assert found.tolist() == pytest.approx([1e3 * 61 / 6, 500, 40])


@pytest.mark.parametrize(
    ("network", "anneal"), [("AE", False), ("AE", True), ("PTv3-small", False)]
)
def test_a_killed_run_resumes_to_the_same_weights(data, monkeypatch, network, anneal):
    splits, run = shapes.load("shapenetpart", (data,), 64), training.Run(network, "CD", 0)
    unbroken = training.train(run, splits, 3, data / "unbroken.pt", CPU, anneal=anneal)
    saves = []

    def die_in_the_second(state, path, save=torch.save):
        saves.append(path)
        if len(saves) == 2:
            path.write_text("half")
            raise KeyboardInterrupt
        save(state, path)

    monkeypatch.setattr(torch, "save", die_in_the_second)
    with pytest.raises(KeyboardInterrupt):
        training.train(run, splits, 3, data / "killed.pt", CPU, anneal=anneal)
    resumed = training.train(run, splits, 3, data / "killed.pt", CPU, anneal=anneal)
    assert len(saves) == 4
    torch.testing.assert_close(resumed.weights, unbroken.weights)


def test_two_processes_give_the_tables_of_one(data):
    with pytest.raises(typer.Exit):
        reconstruction.main("quick", str(data), "shapenetpart", "AE", 2, 1, "cpu", data / "one")
    launch = "torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint"
    launch += " 127.0.0.1:0 --local-addr 127.0.0.1 -m experiments reconstruction"
    options = "--sets shapenetpart --networks AE --epochs 2 --seeds 1 --device cpu"
    folders = ["--data", data, "--out", data / "two"]
    subprocess.run([sys.executable, "-m", *launch.split(), *options.split(), *folders], check=True)
    one, two = (
        pd.read_csv(data / name / "reconstruction" / "quick-shapenetpart-AE.csv")
        for name in ("one", "two")
    )
    assert one["loss"].tolist() == ["none", "CD", "unsquared CD", "GeoCD", "GeoCD as released"]
    assert one["cd_e3"][1] < one["cd_e3"][0]
    np.testing.assert_allclose(two[["cd_e3", "hd_e2"]], one[["cd_e3", "hd_e2"]], rtol=0.01)
    plots.main(["reconstruction"], data / "one", data)
    assert (data / "reconstruction-quick-shapenetpart-AE.png").exists()


def test_the_anchored_loss_keeps_up_with_cd_from_random_weights_unlike_geocd(tmp_path):
    splits, cd = shapes.load("generated", (), 128), {}
    for loss in ("CD", "anchored GeoCD", "GeoCD"):
        run = training.Run("AE", loss, 0)
        history, _ = training.train(run, splits, 4, tmp_path / f"{loss}.pt", CPU, anneal=True)
        cd[loss] = history[-1]["val"]["cd_e3"]
    assert cd["anchored GeoCD"] < 1.2 * cd["CD"] < 1.4 * cd["CD"] < cd["GeoCD"]


def test_the_loss_study_runs_every_loss_and_never_trains_twice(data, monkeypatch):
    path = data / "loss-study" / "shapenetpart.csv"
    loss_study.main(str(data), epochs=2, seeds=1, jobs=2, device="cpu", out=data)
    table = pd.read_csv(path)
    test = table[table["split"] == "test"]
    assert tuple(test["loss"]) == FROM_SCRATCH
    assert test["cd_e3"].nunique() > 5

    monkeypatch.setattr(training, "run_epoch", None)
    loss_study.main(str(data), epochs=2, seeds=1, jobs=1, device="cpu", out=data)
    pd.testing.assert_frame_equal(pd.read_csv(path), table, rtol=1e-3)
    plots.main(["loss-study"], data, data)
    assert (data / "loss-study-shapenetpart.png").exists()


def test_the_loss_study_names_missing_data(tmp_path):
    with pytest.raises(SystemExit, match="shapenetpart did not run"):
        loss_study.main(str(tmp_path), out=tmp_path)
