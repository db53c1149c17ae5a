"""Files that are easy to misread, or that look damaged and are not."""

import gzip
import struct
import subprocess
import sys

import h5py
import laspy
import numpy as np
import pandas as pd
import pytest

import dynchamfer as dc
from tests.dynchamfer.files import mutations
from tests.dynchamfer.files.writers import WRITERS

POINTS = np.array([[1.5, -2.25, 3], [4, 5.5, -6.5], [-7.75, 8, 9.5], [0.5, 0.25, 1], [9, 7, 2.5]])
RAW = POINTS.astype("<f4").tobytes()
XYZ = "property float x\nproperty float y\nproperty float z\n"
PLY = f"ply\nformat binary_little_endian 1.0\n{{}}element vertex 5\n{XYZ}{{}}end_header\n"
PCD = "FIELDS {}\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 5\nHEIGHT 1\nDATA {}\n"
POLYGONS = "element face 2\nproperty list uchar int vertex_indices\n"


def lines(form, points=POINTS):
    return "".join(form.format(*row, at=at) + "\n" for at, row in enumerate(points.tolist()))


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


ORDINARY = {
    "pcl.ply": PLY.format("", "element face 0\nelement camera 1\nproperty int v\n").encode()
    + RAW
    + bytes(4),
    "mixed.ply": PLY.format("", POLYGONS).encode()
    + RAW
    + struct.pack("<B3iB4i", 3, 0, 1, 2, 4, 1, 2, 3, 4),
    "newline.ply": PLY.format("", "").encode() + RAW + b"\r\n",
    "latin.ply": PLY.format("comment 20°\n", "").encode("latin-1") + RAW,
    "capitals.pcd": PCD.format("X Y Z _", "ascii") + lines("{} {} {} 0"),
    "fields.pcd": PCD.format("Density_(r=1) x y z", "binary").encode()
    + np.insert(POINTS, 0, 7, axis=1).astype("<f4").tobytes(),
    "points3D.txt": "#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[]\n"
    + lines("{at} {} {} {} 1 2 3 0.5 1 1").replace("1 1\n", "1 1 2 2\n", 1),
    "latin.csv": ("# 20°\nx,y,z,Höhe\n" + lines("{},{},{},1")).encode("latin-1"),
    "notes.csv": "x,y,z,note\n" + lines('{},{},{},"one,\ntwo"'),
    "packed.csv.gz": gzip.compress(lines("{};{};{}").encode()),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_is_read(save, name):
    np.testing.assert_array_equal(dc.read_points(save(name, ORDINARY[name])), POINTS)


MISLEADING = {
    "numbered.xyz": (lines("10{at} {} {} {}"), "may be an index"),
    "grid.asc": ("ncols 3\nnrows 5\ncellsize 1\n" + lines("{} {} {}"), "raster"),
    "mean.csv": ("name,x,y,z\n" + lines("p{at},{},{},{}") + "Average,1,2,3\n", "line 7 is marked"),
    "sum.csv": (lines("{},{},{}", np.vstack([POINTS, POINTS.sum(axis=0)])), "total"),
    "quote.csv": ("x,y,z,pipe\n" + lines('{},{},{},"5 inch'), "opens a quote"),
    "uncounted.ply": (PLY.format("", "").encode() + RAW * 2, "does not count"),
}


@pytest.mark.parametrize("name", MISLEADING)
def test_what_would_be_misread_is_refused(save, name):
    content, cause = MISLEADING[name]
    with pytest.raises(ValueError, match=cause):
        dc.read_points(save(name, content))


def test_a_long_table_with_gaps_quotes_and_a_subtotal(save, rng, monkeypatch):
    monkeypatch.setattr("dynchamfer.files.tables._BLOCK_BYTES", 20_000)
    frame = pd.DataFrame(rng.random((3000, 4)), columns=[*"xyz", "gain"]).assign(note="a, b")
    frame.loc[::7, "gain"], frame.loc[1000:1500, "note"] = np.nan, "one\ntwo"
    found = dc.read_point_file(save("a.csv", frame.to_csv(index=False)))
    np.testing.assert_array_equal(found.points, frame[list("xyz")])
    assert found.left_out == ("gain", "note")
    frame.loc[500, "note"] = "Subtotal"
    with pytest.raises(ValueError, match="line 502 is marked 'Subtotal'"):
        dc.read_points(save("a.csv", frame.to_csv(index=False)))


@pytest.mark.parametrize("width", [3, 5, 6, 8])
@pytest.mark.parametrize("low", [0, -20])
def test_a_bin_of_another_width_is_not_taken_for_kitti(save, rng, width, low):
    rows = np.hstack([rng.uniform(low, 20, (400, 3)), rng.random((400, width - 3))]).astype("f4")
    path = save("a.bin", rows.tobytes())
    with pytest.raises(ValueError, match="--width"):
        dc.read_points(path)
    np.testing.assert_array_equal(dc.read_points(path, width=width), rows[:, :3])


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("point_format", [3, 6])
def test_withheld_points_are_dropped(tmp_path, name, point_format):
    scan = laspy.create(point_format=point_format)
    scan.x, scan.y, scan.z = POINTS.T
    scan.withheld = np.arange(5) == 1
    scan.write(tmp_path / name)
    points, dropped = dc.read_point_file(tmp_path / name)
    assert (points.tolist(), dropped.tolist()) == (np.delete(POINTS, 1, axis=0).tolist(), [1])


def test_hdf5_that_is_written_in_part_is_refused(tmp_path):
    layout = h5py.VirtualLayout((5, 3), "f8")
    layout[:] = h5py.VirtualSource("gone.h5", "points", (5, 3))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("chunked", (10, 3), "f8", chunks=(5, 3))[:5] = POINTS
        file.create_dataset("plain", (5, 3), "f8")
    for key, cause in (("virtual", "missing"), ("chunked", "claims"), ("plain", "claims")):
        with pytest.raises(ValueError, match=cause):
            dc.read_points(tmp_path / "a.h5", key=key)


def test_an_hdf5_index_that_is_its_own_sibling_does_not_hang(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w", libver="earliest") as file:
        file["points"] = POINTS
    content = bytearray(path.read_bytes())
    struct.pack_into("<Q", content, content.index(b"TREE") + 16, content.index(b"TREE"))
    path.write_bytes(content)
    code = f"import dynchamfer as dc; print(len(dc.read_points({str(path)!r})))"
    assert subprocess.check_output([sys.executable, "-c", code], timeout=60).strip() == b"5"


ELL = lines("v {} {} 0", np.array([(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)]))
AREAS = {
    "relative.obj": (
        "v 0 0 0\nv 2 0 0\nv 0 1 0\nf -3 -2 -1\nv 0 0 0\nv 4 0 0\nv 0 1 0\nf -3 -2 -1",
        3,
    ),
    "tabs.obj": ("v\t0\t0\t0\nv\t2\t0\t0\nv\t0\t1\t0\nf\t1//1\t2//1\t3//1\n", 1),
    "concave.obj": (ELL + "f 1 2 3 4 5 6\n", 3),
    "strips.ply": (
        f"ply\nformat ascii 1.0\nelement vertex 4\n{XYZ}element tristrips 1\n"
        "property list int int vertex_indices\nend_header\n"
        "0 0 0\n2 0 0\n0 1 0\n2 1 0\n8 0 1 2 3 -1 0 1 2\n",
        3,
    ),
}


@pytest.mark.parametrize("name", AREAS)
def test_faces_cover_their_polygons_and_keep_their_side(save, name):
    surface = dc.read_surface(save(name, AREAS[name][0]))
    a, b, c = surface.vertices[surface.faces.T]
    areas = np.cross(b - a, c - a)[:, 2] / 2
    assert areas.sum() == abs(areas).sum() == AREAS[name][1]


def test_a_missing_library_is_one_line(command, save, monkeypatch):
    save("a.parquet", "PAR1")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    status, _, errors = command("distance a.parquet a.parquet")
    assert (status, errors.count("\n")) == (1, 1)
    assert errors.endswith("pip install pyarrow\n")


def test_the_commands_pair_columns_by_name_and_say_what_they_left_out(command, save):
    frame = pd.DataFrame(POINTS, columns=list("pqs"))
    save("a.csv", frame.to_csv(index=False))
    save("b.csv", frame[list("sqp")].assign(note="word").to_csv(index=False))
    save("c.csv", frame.rename(columns={"s": "t"}).to_csv(index=False))
    output = command("distance a.csv b.csv")[1].splitlines()
    assert output[1].endswith("without the column note")
    assert output[2].split()[1] == "0"
    _, output, notes = command("track a.csv b.csv --window 5 --exact")
    assert output.splitlines()[1].startswith("4,exact,0.0,")
    assert "column note" in notes
    assert command("distance a.csv b.csv --columns 0-2")[1].splitlines()[2].split()[1] != "0"
    assert "only one has 's', 't'" in command("distance a.csv c.csv")[2]


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap reads /proc")
def test_a_damaged_file_gives_points_or_a_value_error():
    outcomes = mutations.run(0, 8 * len(WRITERS))
    assert mutations.failures(outcomes) == {}
    assert set(outcomes.values()) == {"points", "refused"}
