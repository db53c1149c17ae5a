"""The commands on meshes, and their reports."""

import io
import json
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import pytest
import trimesh
from distributed import LocalCluster
from matplotlib.image import imread
from plyfile import PlyData, PlyElement
from pypcd4 import PointCloud

import dynchamfer as dc
from dynchamfer.figures import comparison
from tests.fixtures import brute_force

BOX = trimesh.creation.box()


@pytest.fixture
def report(command):
    BOX.export("whole.ply"), BOX.subdivide().subdivide().export("fine.obj")
    trimesh.Trimesh(BOX.vertices, BOX.faces[BOX.face_normals[:, 2] > 0], process=False).export(
        "lid.off"
    )

    def run(line):
        status, output, errors = command(f"distance {line} --json")
        assert status == 0, errors
        return json.loads(output)

    return run


def test_a_file_with_faces_is_a_surface(report, command):
    finer, lid = report("fine.obj whole.ply --normals"), report("lid.off whole.ply")
    assert finer["hausdorff"] < 1e-12
    assert finer["f_score"] == finer["normal_consistency"] == 1
    assert (lid["precision"], lid["threshold"]) == (1, pytest.approx(3**0.5 / 100))
    assert lid["completeness"] == pytest.approx((4 * 0.5 + 1) / 6, abs=0.005)
    assert lid["definition"].startswith("mean")
    assert report("lid.off whole.ply --vertices")["hausdorff"] == 0
    output = command("distance lid.off whole.ply --surface-samples 2000")[1]
    assert "lid.off: a surface of 2 triangles, with 2,000 samples" in output


def test_two_meshes_get_independent_samples(report):
    found = report("whole.ply whole.ply --sample-mesh 2400")
    assert found["accuracy"] == pytest.approx(
        0.5 * (6 / 2400) ** 0.5, 0.1
    )  # As for Poisson points.
    assert (found["triangles_a"], found["points_b"], found["sampled_b"]) == (0, 2400, True)


def test_a_stray_does_not_move_the_default_threshold(report, command, rng):
    a, b = rng.random((2, 2000, 3))
    np.save("a", a), np.save("b", b), np.save("stray", np.vstack([b, [3, 0, 0]]))
    clean, stray = report("a.npy b.npy"), report("a.npy stray.npy")
    assert clean["threshold"] == stray["threshold"] == 0.01 * np.linalg.norm(np.ptp(b, axis=0))
    assert (clean["strays"], stray["strays"]) == (0, 1)
    assert "leaves out 1 stray point of B" in command("distance a.npy stray.npy")[1]


def test_many_dimensions_have_no_default_f_score_and_every_threshold_is_reported(report, command):
    np.save("a", np.eye(20)[:4]), np.save("b", np.eye(20)[:1])
    assert report("a.npy b.npy")["f_score"] is None
    assert "give --threshold" in command("distance a.npy b.npy --plot a.png")[1]
    found = report("a.npy b.npy --threshold 1 --threshold 2 --csv out.csv")
    assert [each["precision"] for each in found["f_scores"]] == [0.25, 1]
    assert pd.read_csv("out.csv")[["precision", "precision@2.0"]].to_numpy().tolist() == [[0.25, 1]]


@pytest.mark.parametrize("name", ["a.ply", "a.pcd", "a.csv", "a.xyzn", "a.npz --key points"])
def test_normals_come_from_a_clouds_file(report, name):
    rows = np.array([[0.1, 0.2, 0.7, 3, 0, 4], [0.3, -0.2, 0.9, 0, 3, -4]])
    records = np.rec.fromarrays(rows.T, names="x,y,z,nx,ny,nz")
    PlyData([PlyElement.describe(records, "vertex")]).write("a.ply")
    names = ("x", "y", "z", "normal_x", "normal_y", "normal_z")
    PointCloud.from_points(np.vstack([[np.nan] * 6, rows]), names, [np.float32] * 6).save("a.pcd")
    pd.DataFrame(records).iloc[:, ::-1].to_csv("a.csv")
    np.savetxt("a.xyzn", rows), np.savez("a", points=rows[:, :3], normals=rows[:, 3:])
    assert report(f"lid.off {name} --normals")["normal_consistency"] == pytest.approx(0.8)


def test_each_points_distance_is_written_for_viewers(report, rng):
    a = rng.random((50, 3)) * 100 + [5e5, 5e6, 0]
    np.save("a", a), np.save("b", b := a[:20] + 0.01)
    report("a.npy b.npy --per-point a.ply --per-point b.laz")
    found, cloud, scan = dc.compare(a, b), PlyData.read("a.ply")["vertex"], laspy.read("b.laz")
    np.testing.assert_array_equal(dc.read_points("a.ply"), a)
    np.testing.assert_allclose(
        [cloud["scalar_distance"], cloud["quality"]], [found.a_to_b] * 2, 1e-6
    )
    assert cloud["green"][found.a_to_b.argmax()] > cloud["green"][found.a_to_b.argmin()]
    np.testing.assert_allclose(scan.xyz, b, rtol=0, atol=1e-7)
    np.testing.assert_array_equal(scan.distance, found.b_to_a)
    report("lid.off whole.ply --surface-samples 30 --per-point each.csv")
    each = pd.read_csv("each.csv").query("set == 'B'")
    np.testing.assert_allclose(each["distance"], 0.5 - each["z"], atol=1e-12)


def test_the_picture_has_one_scale_a_histogram_and_the_curves(rng):
    distances = np.linspace(0, 1, 101), np.linspace(0, 4, 101)
    figure = comparison.draw(rng.random((2, 101, 3)), distances, "AB", [1.0])
    first, second, *_ = panels = [axes for axes in figure.axes if axes.get_xlabel()]
    assert first.collections[0].get_clim() == second.collections[0].get_clim() == (0, 3.96)
    assert [bars.get_data().values.sum() for bars in panels[2].patches] == pytest.approx([1, 1])
    shares = [np.interp(2, *line.get_data()) for line in panels[3].lines[:2]]
    assert shares == pytest.approx([1, 0.5], abs=0.02)


def test_processes_and_dask_give_the_same_table(command, rng):
    for folder in ("ours/x", "ours/y", "true/x", "true/y"):
        Path(folder).mkdir(parents=True)
        np.save(f"{folder}/1", rng.random((30, 3)))
    alone = command("distance ours true")
    assert alone[1].splitlines()[-1].startswith("(mean of subfolders)")
    assert command("distance ours true --jobs 2") == alone
    with LocalCluster(
        1, 1, False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        assert (
            command(f"distance ours true --scheduler {cluster.scheduler_address}")[:2] == alone[:2]
        )
    np.save("true/y/1", [[np.nan] * 3])
    status, _, errors = command("distance ours true --jobs 2")
    assert (status, errors.count("\n"), "true/y/1.npy" in errors) == (1, 1, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("distance lid.off whole.ply --metric cityblock", "lid.off: it is a surface"),
        ("distance lid.off whole.ply --thin 0.1", "--sample-mesh"),
        ("distance lid.off whole.ply --voxel 0", "--voxel must be"),
        ("distance lid.off whole.ply --vertices --sample-mesh 5", "not both"),
        ("distance lid.off whole.ply --vertices --normals", "no normals"),
        ("distance lid.off whole.ply --per-point whole.ply", "also an input"),
        ("track lid.off whole.ply --window 1 --band", "lid.off: it is a surface"),
        ("score . .", "fine.obj: it is a surface"),
        ("track lid.off whole.ply --window 1 --metric cosine", "--vertices"),
    ],
)
def test_an_error_names_its_cause(report, command, line, cause):
    status, output, errors = command(line)
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert cause in errors


def test_track_measures_back_to_a_surface_exactly(report, command):
    np.save("stream", [[0.1, 0.2, 0.5]] * 3 + [[0, 0, 85.5]])
    _, output, notes = command("track whole.ply stream.npy --window 2 --symmetric --plot a.png")
    table = pd.read_csv(io.StringIO(output))
    assert table["b_to_a"].tolist() == pytest.approx([0, 0, 42.5])
    np.testing.assert_allclose(table["value"], table["a_to_b"] + table["b_to_a"])
    assert "a surface of 12 triangles, with 100,000 samples" in notes
    assert imread("a.png").std() > 0


def test_track_estimates_both_ways_where_exact_would_cost_more(command, rng, monkeypatch):
    a, stream = rng.random((600, 20)), rng.random((1500, 20))
    np.save("a", a), np.save("stream", stream)
    line = "track a.npy stream.npy --window 700 --every 800 --convention cd-l1"
    exact = pd.read_csv(io.StringIO(command(line)[1])).iloc[-1]
    ways = brute_force(a, stream[-700:]) / 600, brute_force(stream[-700:], a) / 700
    assert [*exact[["a_to_b", "b_to_a", "value"]]] == pytest.approx([*ways, sum(ways) / 2])
    monkeypatch.setattr("dynchamfer.cli.track._AS_LITTLE_SECONDS", 0)
    last = pd.read_csv(io.StringIO(command(line)[1])).iloc[-1]
    assert (exact["method"], last["method"]) == ("exact", "stratified")
    assert last["low"] < exact["value"] < last["high"]
    assert last["b_to_a_low"] < exact["b_to_a"] < last["b_to_a_high"]
