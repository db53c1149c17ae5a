"""Every format other than text tables."""

import io
import struct

import h5py
import laspy
import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

import dynchamfer as dc

BOX = trimesh.creation.box((1, 2, 4))
POINTS = np.array(BOX.vertices, np.float32)


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def las(path):
    data = laspy.create(point_format=3)
    data.header.scales = [0.25] * 3
    data.x, data.y, data.z = POINTS.T
    data.write(path)


def pcd(encoding, points=POINTS):
    return lambda path: PointCloud.from_xyz_points(points).save(path, encoding)


WRITERS = {
    "a.npy": lambda path: np.save(path, POINTS),
    "a.npz": lambda path: np.savez_compressed(path, cloud=POINTS, labels=np.arange(8)),
    "a.h5": lambda path: hdf5(path, **{"scan/data": POINTS[None], "label": [[1]]}),
    "a.fvecs": lambda path: np.insert(POINTS.view("<i4"), 0, 3, axis=1).tofile(path),
    "a.bin": lambda path: np.insert(POINTS, 3, 0.5, axis=1).tofile(path),
    "binary.PLY": lambda path: BOX.export(path, "ply"),
    "ascii.ply": lambda path: BOX.export(path, encoding="ascii"),
    "a.obj": BOX.export,
    "a.off": BOX.export,
    "binary.stl": BOX.export,
    "ascii.stl": lambda path: BOX.export(path, "stl_ascii"),
    "ascii.pcd": pcd(Encoding.ASCII),
    "binary.pcd": pcd(Encoding.BINARY),
    "packed.pcd": pcd(Encoding.BINARY_COMPRESSED),
    "a.las": las,
    "a.laz": las,
}


@pytest.fixture
def written(tmp_path):
    def write(name):
        WRITERS[name](tmp_path / name)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_points(written, name):
    assert sorted(dc.read_points(written(name)).tolist()) == sorted(POINTS.tolist())


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.obj"])
def test_a_truncated_file_is_named(written, name):
    path = written(name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5 | 1])
    with pytest.raises(ValueError, match=name):
        dc.read_points(path)


@pytest.mark.parametrize("name", ["ascii.ply", "a.obj", "a.off", "ascii.stl", "ascii.pcd"])
def test_text_formats_may_come_from_windows(written, name):
    path = written(name)
    expected = dc.read_points(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    np.testing.assert_array_equal(dc.read_points(path), expected)


@pytest.mark.parametrize(
    ("name", "count", "claim"),
    [
        ("a.npy", b"(8, 3), }         ", b"(8000000000, 3), }"),
        ("binary.PLY", b"vertex 8", b"vertex 8000000000"),
        ("ascii.ply", b"vertex 8", b"vertex 8000000000"),
        ("a.off", b"\n8 12", b"\n8000000000 12"),
        ("ascii.pcd", b"POINTS 8", b"POINTS 8000000000"),
        ("binary.pcd", b"POINTS 8", b"POINTS 8000000000"),
        ("packed.pcd", b"POINTS 8", b"POINTS 8000000000"),
        ("binary.stl", struct.pack("<I", 12), struct.pack("<I", 4 * 10**9)),
        ("a.las", struct.pack("<HI", 34, 8), struct.pack("<HI", 34, 5 * 10**8)),
        ("a.laz", struct.pack("<HI", 34, 8), struct.pack("<HI", 34, 5 * 10**8)),
    ],
)
def test_a_header_that_claims_too_much_is_refused(written, name, count, claim):
    path = written(name)
    path.write_bytes(path.read_bytes().replace(count, claim, 1))
    with pytest.raises(ValueError, match="header claims"):
        dc.read_points(path)


def test_an_hdf5_array_that_was_never_written_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (10**10, 3), "f4", chunks=(10**5, 3))
    with pytest.raises(ValueError, match="header claims"):
        dc.read_points(tmp_path / "a.h5")


def test_bvecs_are_bytes(tmp_path):
    (tmp_path / "a.bvecs").write_bytes(b"\2\0\0\0\x0a\xfa" * 2)
    assert dc.read_points(tmp_path / "a.bvecs").tolist() == [[10, 250]] * 2


def test_no_return_rows_are_dropped_and_counted(tmp_path):
    pcd(Encoding.BINARY, np.insert(POINTS, [0, 5], np.nan, axis=0))(tmp_path / "a.pcd")
    points, dropped = dc.read_point_file(tmp_path / "a.pcd")
    assert (points.tolist(), dropped.tolist()) == (POINTS.tolist(), [0, 6])


def test_old_and_odd_headers(written):
    old, fused = written("ascii.pcd"), written("a.off")
    old.write_text(old.read_text().replace("VERSION 0.7", "VERSION .5"))
    fused.write_text(fused.read_text().replace("OFF\n", "OFF"))
    assert dc.read_points(old).tolist() == dc.read_points(fused).tolist() == POINTS.tolist()


def test_a_textured_mesh_keeps_its_own_vertices(tmp_path):
    lines = "v 0 0 0|v 1 0 0|v 0 1 0|v 0 0 1|vt 0 0|vt 1 1|f 1/1 2/1 3/1|f 1/2 2/2 3/2"
    (tmp_path / "a.obj").write_text(lines.replace("|", "\n"))
    assert len(dc.read_points(tmp_path / "a.obj")) == 4


@pytest.mark.parametrize("name", ["binary.PLY", "a.obj", "a.off", "ascii.stl"])
def test_meshes_are_sampled_by_area(written, name):
    points = dc.read_points(written(name), sample=20_000)
    on_faces = np.isclose(np.abs(points), (0.5, 1, 2)).mean(axis=0)
    np.testing.assert_allclose(on_faces, np.array([8, 4, 2]) / 14, atol=0.015)
    np.testing.assert_array_equal(points, dc.read_points(written(name), sample=20_000))
    with pytest.raises(ValueError, match="sample must be from 1 to"):
        dc.read_points(written(name), sample=10**12)


@pytest.mark.parametrize(
    ("arrays", "option", "settled"),
    [
        ({"a": POINTS, "b": -POINTS}, "--key", {"key": "a"}),
        ({"a": [-POINTS, POINTS]}, "--index", {"index": 1}),
        ({"a": np.hstack([POINTS, POINTS])}, "--columns", {"columns": "0-2"}),
    ],
)
def test_an_ambiguous_archive_names_the_option_that_settles_it(tmp_path, arrays, option, settled):
    np.savez(tmp_path / "a.npz", **arrays)
    hdf5(tmp_path / "a.h5", **arrays)
    for path in (tmp_path / "a.npz", tmp_path / "a.h5"):
        with pytest.raises(ValueError, match=option):
            dc.read_points(path)
        np.testing.assert_array_equal(dc.read_points(path, **settled), POINTS)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_nothing_is_unpickled(tmp_path, name, save):
    content = io.BytesIO()
    save(content, np.array([{"x": 1}]))
    (tmp_path / name).write_bytes(content.getvalue())
    with pytest.raises(ValueError, match="pickled objects"):
        dc.read_points(tmp_path / name)
