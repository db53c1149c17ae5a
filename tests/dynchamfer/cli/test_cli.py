import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from tests.fixtures import FIXTURE_A, FIXTURE_B, brute_force


@pytest.fixture(autouse=True)
def files(tmp_path):
    np.savetxt(tmp_path / "a.xyz", FIXTURE_A)
    np.save(tmp_path / "b.npy", FIXTURE_B)


def test_distance_prints_each_measure_with_its_definition(command):
    status, output, _ = command("distance a.xyz b.npy --convention pdal --threshold 1")
    assert status == 0
    assert [" ".join(line.split()) for line in output.splitlines()[2:]] == [
        "Chamfer 30 sum of squared Euclidean distances from A to B, plus that from B to A",
        "Hausdorff 5 largest nearest distance, either way",
        "F-score 0.5 within 1: precision 1, recall 0.333333",
        "Accuracy 0.5 mean distance from A to B; median 0.5",
        "Completeness 2.333333333 mean distance from B to A; median 2",
        "Hausdorff 95% 4.7 the larger of the two 95th percentiles",
    ]


def test_distance_writes_json_each_points_distance_and_a_picture(command, tmp_path):
    (tmp_path / "$\\x$.xyz").write_text("0 0 0\nnan nan nan\n1 0 0\n")
    _, output, _ = command("distance $\\x$.xyz b.npy --json --per-point each.csv --plot a.png")
    result, each = json.loads(output), pd.read_csv("each.csv")
    assert (result["chamfer"], result["dropped_a"]) == (1, 1)
    assert result["threshold"] == pytest.approx(0.01 * np.linalg.norm([3, 3, 4]))
    assert each.to_numpy().tolist() == [
        ["A", 0, 0, 0],
        ["A", 2, 1, 0],
        ["B", 0, 0, 0],
        ["B", 1, 5, 2],
        ["B", 2, 2, 0],
    ]
    assert imread("a.png").std() > 0


def test_folders_are_paired_by_name_and_names_stay_text(command, tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "true").mkdir()
    for name, offset in (("=1+1", 1), ("chair", 3)):
        np.save(tmp_path / "ours" / name, [[offset, 0, 0]])
        np.savetxt(tmp_path / "true" / f"{name}.xyz", [[0, 0, 0]])
    _, output, _ = command("distance ours true --csv table.csv")
    assert output.splitlines()[-1].split()[:2] == ["(mean)", "2"]
    table = pd.read_csv("table.csv")[["name", "chamfer"]]
    assert table.to_numpy().tolist() == [["'=1+1", 1], ["chair", 3]]
    (tmp_path / "true" / "chair.xyz").unlink()
    assert "chair.npy: it has no partner in true" in command("distance ours true")[2]


@pytest.mark.parametrize("options", ["", "--exact", "--oracle faiss-flat"])
def test_track_follows_the_window(command, rng, options):
    a, stream = rng.random((50, 3)), rng.random((40, 3))
    np.save("fixed.npy", a)
    np.save("stream.npy", stream)
    _, output, _ = command(f"track fixed.npy stream.npy --window 10 --every 7 {options}")
    table = pd.read_csv(io.StringIO(output))
    assert table["step"].tolist() == [9, 14, 21, 28, 35, 39]
    expected = [brute_force(a, stream[step - 9 : step + 1]) for step in table["step"]]
    np.testing.assert_allclose(table[["value", "a_to_b"]].T, [expected] * 2)
    back = [brute_force(stream[step - 9 : step + 1], a) for step in table["step"]]
    np.testing.assert_allclose(table["b_to_a"], back)
    assert set(table["method"]) == {"stratified" if "oracle" in options else "exact"}


@pytest.mark.parametrize("options", [{}, {"metric": "cityblock"}])
def test_track_takes_frames_in_natural_order_beside_the_baselines(command, rng, tmp_path, options):
    a, frames = rng.random((900, 3)), rng.random((3, 30, 3))
    np.save("fixed.npy", a)
    (tmp_path / "drive").mkdir()
    for number, frame in zip((2, 9, 10), frames, strict=True):
        np.save(f"drive/{number}.npy", frame)
    flags = "".join(f" --{name} {value}" for name, value in options.items())
    command(f"track fixed.npy drive --window 2 --baselines --csv out.csv --plot out.png{flags}")
    table = pd.read_csv("out.csv")
    last = table[table["frame"] == "10.npy"].set_index("method")
    assert set(last.index) >= {"stratified", "importance", "uniform", "exact"}
    np.testing.assert_allclose(last["value"], brute_force(a, np.vstack(frames[1:]), **options), 0.2)
    assert imread("out.png").std() > 0


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("distance a.xyz lost.npy", 1, "lost.npy: No such file"),
        ("distance a.xyz b.npy --columns 0-1 --columns all", 1, "a.xyz has 2 coordinates"),
        ("distance a.xyz b.npy --convention pcl", 1, "convention must be one of"),
        ("distance a.xyz b.npy --threshold -1", 1, "--threshold must be"),
        ("distance a.xyz b.npy --plot a.gif", 1, "a.gif"),
        ("distance a.xyz b.npy --csv nowhere/a.csv", 1, "its folder does not exist"),
        ("distance a.xyz b.npy --per-point a.xyz", 1, "a.xyz"),
        ("distance a.xyz .", 1, "two files or two folders"),
        ("distance a.xyz", 2, "Missing argument"),
        ("track a.xyz b.npy --window 4", 1, "b.npy: its 3 points cannot fill"),
        ("track a.xyz b.npy --window 0", 2, "--window"),
        ("track a.xyz b.npy --window 1 --oracle annoy", 1, "oracle must be one of"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(command, tmp_path, line, status, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome, output, errors = command(line)
    assert (outcome, output, errors.count("\n")) == (status, "", 1)
    assert message in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_input_is_never_overwritten(command, tmp_path):
    (tmp_path / "a.csv").write_text("1,2,3\n")
    assert command("distance a.csv b.npy --csv ./a.csv")[0] == 1
    assert (tmp_path / "a.csv").read_text() == "1,2,3\n"
