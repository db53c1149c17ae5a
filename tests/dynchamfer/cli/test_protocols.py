"""Each protocol's command, as the docs give it, against a naive transcription of its definition."""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import dynchamfer as dc

DOCS = (Path(__file__).parents[3] / "docs" / "surfaces.md").read_text("utf-8")


@pytest.fixture
def protocol(command):
    def run(name):
        (line,) = re.findall(rf"### {name}.*?```sh\ndynchamfer (.*?)\n```", DOCS, re.S)
        status, output, errors = command(line.replace("\\\n", "") + " --json")
        assert status == 0, errors
        return json.loads(output)

    return run


def save(name, points):
    """As text, which keeps every digit."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    axes = "".join(f"property double {axis}\n" for axis in "xyz")
    headers = {
        ".ply": f"ply\nformat ascii 1.0\nelement vertex {len(points)}\n{axes}end_header",
        ".pcd": f"FIELDS x y z\nPOINTS {len(points)}\nDATA ascii",
    }
    np.savetxt(name, points, header=headers[Path(name).suffix], comments="")


def both_ways(a, b):
    distances = cdist(a, b)
    return distances.min(axis=1), distances.min(axis=0)


def f_below(a, b, threshold):
    precision, recall = np.mean(a < threshold), np.mean(b < threshold)
    return [precision, recall, 2 * precision * recall / (precision + recall)]


def test_dtu(protocol, rng):
    a = np.vstack([rng.random((1500, 3)) * [4, 4, 0.5], [[0, 0, -50], [9, 0, 0]]])
    b = np.vstack([rng.random((700, 3)) * [4, 4, 0.5], [[29, 0, 0], [-60, 0, 0]]])
    save("scan.ply", a), save("truth.ply", b)
    shuffled, kept = a[np.random.default_rng(0).permutation(len(a))], np.ones(len(a), bool)
    for row, distances in enumerate(cdist(shuffled, shuffled)):
        if kept[row]:
            kept[distances <= 0.2] = False
            kept[row] = True
    accuracy, completeness = (each[each < 20].mean() for each in both_ways(shuffled[kept], b))
    found = protocol("DTU")
    assert (found["points_a"], found["beyond_a"], found["beyond_b"]) == (kept.sum(), 1, 2)
    assert [found["accuracy"], found["completeness"], found["chamfer"]] == pytest.approx(
        [accuracy, completeness, (accuracy + completeness) / 2], 1e-12
    )


def test_tanks_and_temples(protocol, rng):
    def voxel_means(points):
        voxels, corner = defaultdict(list), points.min(axis=0) - 0.005 / 2
        for point in points:
            voxels[tuple(np.floor((point - corner) / 0.005))].append(point)
        return [np.mean(each, axis=0) for each in voxels.values()]

    a, b = rng.random((2, 2000, 3)) * 0.05 + [[[0, 0, 0]], [[0.02, 0.01, 0]]]
    save("scan.ply", a), save("truth.ply", b)
    found, expected = protocol("Tanks and Temples"), both_ways(voxel_means(a), voxel_means(b))
    assert [found["points_a"], found["points_b"]] == list(map(len, expected))
    assert [found["precision"], found["recall"], found["f_score"]] == f_below(*expected, 0.01)
    assert found["accuracy"] == pytest.approx(expected[0].mean(), 1e-12)


def test_occupancy_networks(protocol):
    ball, box = trimesh.creation.icosphere(1, 0.55), trimesh.creation.box()
    ball.export("mesh.off")
    b, faces = trimesh.sample.sample_surface(box, 100_000, seed=1)
    np.savez(
        "pointcloud.npz", points=b, normals=(b_normals := 2 * box.face_normals[faces]), scale=1
    )
    a = dc.read_points("mesh.off", sample=100_000)
    # On a convex mesh, a sample lies below every face's plane but its own.
    levels = np.vecdot(ball.triangles_center, ball.face_normals)
    a_normals = ball.face_normals[(a @ ball.face_normals.T - levels).argmax(axis=1)]
    (to_b, in_b), (to_a, in_a) = cKDTree(b).query(a), cKDTree(a).query(b)
    cosines = np.vecdot(a_normals, b_normals[in_b]) / 2, np.vecdot(b_normals, a_normals[in_a]) / 2
    found = protocol("Occupancy Networks")
    assert found["chamfer"] == pytest.approx((to_b.mean() + to_a.mean()) / 2, 1e-12)
    assert found["normal_consistency"] == pytest.approx(np.abs(cosines).mean(), 1e-6)


def test_completion(protocol, rng):
    scores = defaultdict(list)
    for name in ("chair/1", "chair/2", "chair/3", "lamp/1"):
        a, b = rng.random((2, 200, 3)) * rng.uniform(0.05, 0.2)
        a[0], b[0] = (0, -1, -1), (0.01, -1, -1)  # Exactly at the threshold.
        save(f"predicted/{name}.pcd", a), save(f"complete/{name}.pcd", b)
        to_b, to_a = both_ways(a, b)
        l1, l2 = (to_b.mean() + to_a.mean()) / 2, (to_b**2).mean() + (to_a**2).mean()
        scores[name.partition("/")[0]].append([1000 * l1, 1000 * l2, f_below(to_b, to_a, 0.01)[2]])
    found, names = protocol("Completion"), ("chamfer", "chamfer_cd-l2", "f_score")
    means = {category: np.mean(rows, axis=0) for category, rows in scores.items()}
    for category, mean in means.items():
        assert [found["subfolders"][category][name] for name in names] == pytest.approx(mean)
    total = np.mean(list(means.values()), axis=0)
    assert [found["mean_of_subfolders"][name] for name in names] == pytest.approx(total)
    assert found["mean"]["chamfer"] != pytest.approx(total[0])
