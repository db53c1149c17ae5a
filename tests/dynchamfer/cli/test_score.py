import json
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import pytest
from distributed import LocalCluster

import dynchamfer as dc


@pytest.fixture
def clouds(command, rng):
    made, real = rng.random((2, 6, 30, 3))
    np.save("made.npy", made), np.save("real.npy", real)
    return made, real


def assert_scores(output, expected):
    assert json.loads(output).items() >= asdict(expected).items()


def test_folders_and_stacks_give_the_same(command, clouds):
    made, real = clouds
    Path("made").mkdir(), Path("real").mkdir()
    for number, cloud in enumerate(made):
        order = [2, 0, 1] if number else [0, 1, 2]
        header = ",".join("uvt"[axis] for axis in order)
        np.savetxt(f"made/{number}.csv", cloud[:, order], delimiter=",", header=header, comments="")
    for number, pack in enumerate((real[:4], real[4:])):
        with h5py.File(f"real/{number}.h5", "w") as file:
            file["data"], file["label"] = pack, np.zeros((len(pack), 1))
    expected = dc.generative_scores(made, real)
    for inputs in ("made.npy real.npy", "made real"):
        assert_scores(command(f"score {inputs} --json")[1], expected)
    text = command("score made real.npy")[1]
    assert "6 clouds of 30 points, 3-d" in text
    assert f"MMD        {expected.mmd:.10g}" in text


def test_options(command, clouds):
    made, real = (each[..., :2] for each in clouds)
    output = command("score made.npy real.npy --json --metric cosine --directed --columns 0-1")[1]
    assert_scores(output, dc.generative_scores(made, real, metric="cosine", symmetric=False))


def test_it_runs_on_a_scheduler(command, clouds):
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        output = command(f"score made.npy real.npy --json --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks >= 3
    assert_scores(output[1], dc.generative_scores(*clouds))


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        (np.ones((5, 3, 100)), "channels-first"),
        (np.ones((30, 3)), "it has one cloud"),
        (np.ones((0, 30, 3)), "it has no points"),
        (np.ones((5, 30, 2)), "has 2"),
        (np.full((5, 30, 3), np.nan), "points[0, 0, 0] is nan"),
        (np.zeros((5, 30, 3)), "[0][0] is a zero vector"),
    ],
)
def test_a_bad_stack_is_named(command, clouds, stack, cause):
    np.save("bad.npy", stack)
    status, _, error = command("score made.npy bad.npy --metric cosine")
    assert (status, "bad.npy" in error, cause in error) == (1, True, True)
