import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
import typer

from datasets import generated, shapes
from experiments import provenance
from experiments.reconstruction import command as reconstruction
from experiments.reconstruction import loss_study, training
from experiments.reconstruction.evaluation import measure
from experiments.reconstruction.presets import FROM_SCRATCH
from experiments.reconstruction.processes import Process
from experiments.reconstruction.study import TABLE_1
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
    unbroken = training.train(run, splits, 3, data / "unbroken", CPU, anneal=anneal)
    saves = []

    def die_in_the_second(state, path, save=torch.save):
        saves.append(path)
        if len(saves) == 2:
            path.write_text("half")
            raise KeyboardInterrupt
        save(state, path)

    monkeypatch.setattr(torch, "save", die_in_the_second)
    with pytest.raises(KeyboardInterrupt):
        training.train(run, splits, 3, data / "killed", CPU, anneal=anneal)
    resumed = training.train(run, splits, 3, data / "killed", CPU, anneal=anneal)
    assert len(saves) == 4
    torch.testing.assert_close(resumed.weights, unbroken.weights)


def test_a_checkpoint_serves_only_the_same_data_settings_and_source(data, monkeypatch):
    splits, run = shapes.load("shapenetpart", (data,), 64), training.Run("AE", "CD", 0)
    trained = []
    monkeypatch.setattr(training, "run_epoch", lambda *_: trained.append(1) or 1.0)

    def epochs_trained(splits=splits, epochs=2, **options):
        trained.clear()
        training.train(run, splits, epochs, data / "kept", CPU, **options)
        return len(trained)

    assert [epochs_trained(), epochs_trained()] == [2, 0]
    assert epochs_trained(epochs=1) == 1
    assert epochs_trained(epochs=1, anneal=True) == 1
    assert epochs_trained(splits._replace(train=splits.train[::-1].copy()), epochs=1) == 1
    for _ in range(2):
        start = training.new_model("AE", splits, None, CPU).state_dict()
        start[next(iter(start))] += len(list((data / "kept").iterdir()))
        assert epochs_trained(epochs=1, start=start) == 1
    monkeypatch.setattr(provenance, "source_digest", lambda module: "edited")
    assert epochs_trained(epochs=1) == 1


def test_two_processes_give_the_tables_of_one(data):
    with pytest.raises(typer.Exit):
        reconstruction.main("quick", str(data), "shapenetpart", "AE", 2, 2, "cpu", data / "one")
    launch = "torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint"
    launch += " 127.0.0.1:0 --local-addr 127.0.0.1 -m experiments reconstruction"
    options = "--sets shapenetpart --networks AE --epochs 2 --seeds 1 --device cpu"
    folders = ["--data", data, "--out", data / "two"]
    subprocess.run([sys.executable, "-m", *launch.split(), *options.split(), *folders], check=True)
    one, two = (
        pd.read_csv(data / name / "reconstruction" / "quick-shapenetpart-AE.csv")
        for name in ("one", "two")
    )
    one, other_seed = one[one["seed"] == 0].reset_index(), one[one["seed"] == 1]
    assert one["loss"].tolist() == ["none", *TABLE_1]
    assert one["cd_e3"][1] < one["cd_e3"][0]
    # Rounding alone sets them apart: less than another order of one epoch's batches does.
    for name in ("cd_e3", "hd_e2"):
        by_seed = np.abs(other_seed[name].to_numpy() - one[name].to_numpy()[1:])
        assert (two[name] - one[name]).abs().max() < by_seed.min()
    plots.main(["reconstruction", "pulls"], data / "one", data)
    assert (data / "pulls-quick-shapenetpart-AE.png").exists()
    assert (data / "reconstruction-quick-shapenetpart-AE.png").exists()


def test_modelnet40_also_varies_k_the_epochs_and_the_rate(data):
    (data / "shapenetpart").rename(data / "modelnet40")
    with pytest.raises(typer.Exit):
        reconstruction.main("quick", str(data), "modelnet40", "AE", 1, 1, "cpu", data)
    stem = data / "reconstruction" / "quick-modelnet40-AE"
    assert pd.read_csv(f"{stem}.csv")["cd_e3"].nunique() == 1 + 2 * len(TABLE_1) + 2 + 2
    tables = pd.read_csv(f"{stem}-summary.csv").groupby("table", sort=False).size()
    assert tables.tolist() == [6, 3, 5, 3, 3, 3]
    assert tables.index[2] == "Table 1 at a rate of 0.0001"


def test_no_seeds_stop_at_the_baseline_and_never_measure_the_test_split(data):
    def readings(out):
        with pytest.raises(typer.Exit):
            reconstruction.main(
                "quick", str(data), "shapenetpart", "AE", 1, 0, "cpu", out, "sphere"
            )
        (path,) = out.glob("reconstruction/*.csv")
        return pd.read_csv(path).drop(columns="sha256")

    before = readings(data / "before")
    with h5py.File(data / "shapenetpart" / "test0.h5", "r+") as file:
        file["data"][:] = file["data"][:] ** 3
    pd.testing.assert_frame_equal(readings(data / "after"), before)
    assert set(before["scale"]) == {"sphere"}


def test_the_anchored_loss_keeps_up_with_cd_from_random_weights_unlike_geocd(tmp_path):
    splits, cd = shapes.load("generated", (), 128), {}
    for loss in ("CD", "anchored GeoCD", "GeoCD"):
        run = training.Run("AE", loss, 0)
        history, _ = training.train(run, splits, 4, tmp_path, CPU, anneal=True)
        cd[loss] = history[-1]["val"]["cd_e3"]
    anchored = cd["anchored GeoCD"]
    assert abs(anchored - cd["CD"]) < cd["GeoCD"] - anchored


def test_the_loss_study_runs_every_loss_and_never_trains_twice(data, monkeypatch):
    path = data / "loss-study" / "shapenetpart.csv"
    loss_study.main(str(data), epochs=2, seeds=1, jobs=2, device="cpu", out=data)
    table = pd.read_csv(path)
    test = table[table["split"] == "test"]
    assert tuple(test["loss"]) == FROM_SCRATCH
    assert test[~test["loss"].str.endswith("hops")]["cd_e3"].is_unique

    monkeypatch.setattr(training, "run_epoch", None)
    loss_study.main(str(data), epochs=2, seeds=1, jobs=1, device="cpu", out=data)
    # The file has five digits, and other threads may round the last one the other way.
    pd.testing.assert_frame_equal(pd.read_csv(path), table, rtol=1e-4)
    plots.main(["loss-study"], data, data)
    assert (data / "loss-study-shapenetpart.png").exists()


def test_the_loss_study_names_missing_data(tmp_path):
    with pytest.raises(SystemExit, match="shapenetpart did not run"):
        loss_study.main(str(tmp_path), out=tmp_path)
