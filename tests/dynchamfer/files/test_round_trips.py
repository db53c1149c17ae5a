"""Random clouds and meshes, written by other libraries, are read back equal."""

import numpy as np
import pandas as pd
import pytest

import dynchamfer as dc
from tests.dynchamfer.files.writers import MESHES, WRITERS, random_mesh


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_back_what_was_written(tmp_path, rng, name):
    for size in (2, *rng.integers(3, 40, 3), 250):
        points, triangles = random_mesh(rng, size)
        WRITERS[name](tmp_path / name, points, triangles)
        np.testing.assert_array_equal(dc.read_points(tmp_path / name), points)
        mesh = dc.read_point_file(tmp_path / name, faces=True)
        np.testing.assert_array_equal(mesh.points, points)
        np.testing.assert_array_equal(mesh.faces, triangles if name in MESHES else None)


@pytest.mark.parametrize("rows", [20, 2000])
@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}, {"quoting": 1}])
def test_a_table_keeps_every_bit(tmp_path, rng, rows, form):
    points = rng.standard_normal((rows, 3)) * 10.0 ** rng.integers(-30, 30, (rows, 3))
    pd.DataFrame(points, columns=list("xyz")).to_csv(tmp_path / "a.csv", index=False, **form)
    np.testing.assert_array_equal(dc.read_points(tmp_path / "a.csv"), points)


@pytest.mark.parametrize("name", ["text.ply", "big.ply", "double.pcd", "a.obj", "a.off"])
def test_map_coordinates_keep_their_millimetres(tmp_path, rng, name):
    points, triangles = random_mesh(rng, 5)
    points = points + np.array([412345.001, 5312345.002, 100.003])
    settings = {"kind": "f8"} if name == "text.ply" else {}
    WRITERS[name](path := tmp_path / name, points, triangles, **settings)
    if settings:  # As tools do that hold doubles and declare floats.
        path.write_text(path.read_text().replace("double", "float"))
    np.testing.assert_allclose(dc.read_points(path), points, rtol=0, atol=1e-7)
