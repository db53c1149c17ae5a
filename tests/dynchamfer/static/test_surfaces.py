"""Meshes as surfaces."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import trimesh

import dynchamfer as dc
from dynchamfer.static.thresholds import box_sides

BOX = trimesh.creation.box((1, 2, 4))
MAP = np.array([512345.0, 5312345.0, 100.0])


def by_trimesh(corners, points):
    """Each point's distance to each triangle. Its tolerances are absolute, hence the scale."""
    pairs = np.tile(corners, (len(points), 1, 1)) * 1024, np.repeat(points, len(corners), 0) * 1024
    gaps = trimesh.triangles.closest_point(*pairs) - pairs[1]
    return np.linalg.norm(gaps, axis=1).reshape(len(points), -1) / 1024


def by_fractions(corners, point):
    """With no rounding but the last."""
    a, b, c, p = (np.array(list(map(Fraction, each)), object) for each in (*corners, point))
    squares = []
    for start, end in ((a, b), (b, c), (c, a)):
        edge = end - start
        along = min(max((p - start) @ edge / (edge @ edge or 1), 0), 1)
        squares.append((gap := p - start - along * edge) @ gap)
    normal = np.cross(b - a, c - a)
    sides = [np.cross(end - start, p - start) @ normal for start, end in ((a, b), (b, c), (c, a))]
    if min(sides) > 0:
        squares.append(((p - a) @ normal) ** 2 / (normal @ normal))
    return float(min(squares)) ** 0.5


def soup(rng, count, size):
    corners = rng.random((count, 1, 3)) + size * rng.standard_normal((count, 3, 3))
    return trimesh.Trimesh(
        corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), process=False
    )


MESHES = {
    "box": lambda rng: BOX,
    "torus": lambda rng: trimesh.creation.torus(1, 0.3, 48, 24),
    "long sides": lambda rng: trimesh.creation.cylinder(0.2, 3, sections=200),
    "small scraps": lambda rng: soup(rng, 3000, 0.02),
    "large scraps": lambda rng: soup(rng, 300, 0.5),
}


@pytest.mark.parametrize("name", MESHES)
def test_distances_agree_with_another_library(rng, name, monkeypatch):
    mesh = MESHES[name](rng)
    surface = dc.Surface(mesh.vertices, mesh.faces, samples=3000)
    points = surface.points + rng.standard_normal((3000, 3)) * rng.choice(
        [0, 0.01, 1, 30], (3000, 1)
    )
    distances, faces = surface.nearest(points)
    expected = by_trimesh(mesh.triangles, points[:80])
    np.testing.assert_allclose(distances[:80], expected.min(axis=1), rtol=0, atol=1e-9 * mesh.scale)
    np.testing.assert_allclose(expected[range(80), faces[:80]], distances[:80], rtol=0, atol=1e-9)
    alone = [surface.nearest(point)[0] for point in points[::15]]  # Other blocks, the same answers.
    np.testing.assert_allclose(alone, distances[::15], rtol=0, atol=1e-13)


@pytest.mark.parametrize("height", [0, 1e-17, 1e-13, 1e-8, 1])
@pytest.mark.parametrize("offset", [0, MAP], ids=["origin", "map"])
def test_thin_and_degenerate_triangles_are_exact(rng, height, offset):
    for along in (0, 1e-9, 0.5, 1, 3):
        a, edge, side = rng.standard_normal((3, 3))
        for length in (1, 0):
            corners = rng.permutation(
                a + length * np.array([0 * a, edge, along * edge + height * side])
            )
            points = a + rng.uniform(-2, 4, (8, 1)) * edge
            points += rng.standard_normal((8, 3)) * rng.choice([0, 1e-9, 1], (8, 1))
            corners, points = corners + offset, points + offset
            expected = [by_fractions(corners, point) for point in points]
            found = dc.Surface(corners, [[0, 1, 2]]).nearest(points)[0]
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-400, 0), (2.0**300, 0), (1, MAP)])
def test_units_and_map_coordinates_change_nothing(rng, scale, offset):
    mesh = MESHES["torus"](rng)
    vertices, points = (
        np.round(each * 2**20) / 2**20 for each in (mesh.vertices, rng.normal(size=(500, 3)))
    )
    plain, moved = (dc.Surface(each, mesh.faces) for each in (vertices, vertices * scale + offset))
    found = moved.nearest(points * scale + offset)[0] / scale
    np.testing.assert_allclose(found, plain.nearest(points)[0], rtol=0, atol=1e-13)
    assert moved.area / scale**2 == pytest.approx(mesh.area, 1e-5)


def test_many_copies_of_one_triangle_and_of_one_point():
    surface = dc.Surface(np.eye(3), [[0, 1, 2]] * 300 + [[0, 0, 0]] * 300)
    assert surface.nearest(np.zeros((100, 3)))[0] == pytest.approx(3**-0.5)


def test_samples_are_uniform_seeded_and_on_their_faces():
    surface = dc.Surface(BOX.vertices, [*BOX.faces, [0, 0, 1]], samples=40_000)
    on_faces = np.isclose(abs(surface.points), (0.5, 1, 2), rtol=1e-12, atol=0)
    np.testing.assert_allclose(on_faces.mean(axis=0), np.array([8, 4, 2]) / 14, atol=0.01)
    np.testing.assert_allclose(surface.points[on_faces[:, 0], 2].var(), 4**2 / 12, 0.02)
    np.testing.assert_allclose(
        (surface.normals * surface.points).max(1), on_faces @ (0.5, 1, 2), 1e-3
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(surface)).points, surface.points)
    assert not np.array_equal(
        dc.Surface(BOX.vertices, BOX.faces, seed=1).points[:9], surface.points[:9]
    )


def test_a_surface_is_exact_as_a_target_and_takes_the_mean_as_a_source():
    low, high = (
        dc.Surface(np.eye(3) * [1, 1, 0] + [0, 0, z], [[0, 1, 2]], samples=50) for z in (0, 2)
    )
    cloud = [[0.2, 0.2, 1], [0.1, 0.3, 3]]
    assert dc.chamfer_distance(cloud, low) == dc.compare(cloud, low).chamfer() == pytest.approx(4)
    assert dc.chamfer_distance(dc.Index(cloud), low, metric="sqeuclidean") == pytest.approx(10)
    assert dc.chamfer_distance(low, high) == dc.compare(low, high).chamfer() == pytest.approx(2)
    assert dc.chamfer_distance(low, high, reduction="sum") == pytest.approx(100)
    assert dc.chamfer_distance(low, high, convention="pdal") == pytest.approx(400)
    both = dc.chamfer_distance(cloud, low.points, symmetric=True, reduction="mean")
    assert dc.chamfer_distance(cloud, low, symmetric=True) == pytest.approx(both, 0.01)
    assert dc.chamfer_distance([cloud, high, low], low) == pytest.approx([4, 2, 0])
    assert dc.chamfer_distance([cloud, cloud], [low, high], a_lengths=[1, 2]) == pytest.approx(
        [1, 2]
    )
    assert dc.compare(low, high).normal_consistency() == 1
    assert dc.compare(cloud, low).normal_consistency([[3, 0, -4]] * 2) == pytest.approx(0.8)


def test_a_surface_keeps_its_own_copy():
    vertices = np.eye(3)
    surface = dc.Surface(vertices, [[0, 1, 2]])
    vertices[:] = 9
    assert surface.nearest([1, 0, 0]) == (0, 0)
    assert [len(each) for each in surface.nearest([])] == [0, 0]
    with pytest.raises(ValueError, match="read-only"):
        surface.vertices[0] = 9


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: dc.Surface(np.eye(3), [[0, 1, 3]]), r"faces\[0\]"),
        (lambda s: dc.Surface(np.eye(3), [[0, 1, -1]]), r"faces\[0\]"),
        (lambda s: dc.Surface(np.eye(3), [[0.0, 1, 2]]), "integers"),
        (lambda s: dc.Surface(np.eye(3), []), "triangles"),
        (lambda s: dc.Surface(np.eye(4), [[0, 1, 2]]), r"\(n, 3\)"),
        (lambda s: dc.Surface(np.full((3, 3), np.nan), [[0, 1, 2]]), "finite"),
        (lambda s: dc.Surface(np.eye(3), [[0, 1, 1]]).points, "no area"),
        (lambda s: dc.chamfer_distance([[0, 0]], s), "2 coordinates"),
        (lambda s: dc.chamfer_distance([[0, 0, 0]], s, metric="cityblock"), "Euclidean"),
        (lambda s: dc.chamfer_distance(s, [[0, 0, 1]], metric="cosine"), "cosine"),
        (lambda s: dc.chamfer_distance([s, s], [s]), "2 clouds"),
        (lambda s: dc.compare([[0, 0, 0]], s).normal_consistency(), "a_normals"),
        (lambda s: dc.compare([[9, 0, 0]], s).accuracy(max_distance=1), "no distance from A"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call(dc.Surface(BOX.vertices, BOX.faces, samples=10))


@pytest.mark.parametrize("size", [20, 300, 20_000])
def test_strays_are_left_out_of_the_box_and_tails_are_not(rng, size):
    for draw in (rng.random, rng.standard_normal, rng.standard_exponential):
        clean = draw((size, 3))
        for strays in ([], [[500, 0, 0]], [[500, 0, 0], [0, -1e9, 0]]):
            sides, count = box_sides(np.vstack([clean, *strays]))
            assert (sides.tolist(), count) == (np.ptp(clean, axis=0).tolist(), len(strays))
