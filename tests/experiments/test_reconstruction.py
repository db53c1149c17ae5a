import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
import typer

from datasets import generated, shapes
from experiments.reconstruction import __main__ as reconstruction
from experiments.reconstruction import training
from experiments.reconstruction.evaluation import measure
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


@pytest.mark.parametrize("network", ["AE", "PTv3-small"])
def test_a_killed_run_resumes_to_the_same_weights(data, monkeypatch, network):
    splits, run = shapes.load("shapenetpart", (data,), 64), training.Run(network, "CD", 0)
    unbroken = training.train(run, splits, 3, data / "unbroken.pt", CPU)
    saves = []

    def die_in_the_second(state, path, save=torch.save):
        saves.append(path)
        if len(saves) == 2:
            path.write_text("half")
            raise KeyboardInterrupt
        save(state, path)

    monkeypatch.setattr(torch, "save", die_in_the_second)
    with pytest.raises(KeyboardInterrupt):
        training.train(run, splits, 3, data / "killed.pt", CPU)
    resumed = training.train(run, splits, 3, data / "killed.pt", CPU)
    assert len(saves) == 4
    torch.testing.assert_close(resumed.weights, unbroken.weights)


def test_two_processes_give_the_tables_of_one(data):
    with pytest.raises(typer.Exit):
        reconstruction.main("quick", str(data), "shapenetpart", "AE", 2, 1, "cpu", data / "one")
    launch = "torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint"
    launch += " 127.0.0.1:0 --local-addr 127.0.0.1 -m experiments.reconstruction"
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
