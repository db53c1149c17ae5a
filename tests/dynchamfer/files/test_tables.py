"""Text tables as people really save them."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

import dynchamfer as dc

POINTS = np.array([[1.5, -2.25, 3.0], [4.0, 5.5, -6.125], [7.75, 8.0, 9.5], [0.5, 0.25, 1e-3]])


def rows(delimiter=",", decimal=".", before="", after="", end="\n"):
    lines = [delimiter.join(map(str, row)).replace(".", decimal) for row in POINTS.tolist()]
    return "".join(before.format(at) + line + after + end for at, line in enumerate(lines))


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="points.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return dc.read_points(tmp_path / name, **options)

    return write_and_read


SAVED = {
    "bare": rows(),
    "header": "x,y,z\n" + rows(),
    "decimal commas": "X;Y;Z\n" + rows(";", ","),
    "decimal commas, no header": rows(";", ","),
    "tabs and decimal commas": rows("\t", ","),
    "spaces": rows("   ", before="  "),
    "comma and space": "x, y, z\n" + rows(", "),
    "CRLF and a BOM": "\ufeffx,y,z\r\n" + rows(end="\r\n"),
    "a BOM and no header": "\ufeff" + rows(),
    "CR": rows(end="\r"),
    "no last newline": rows().strip(),
    "title": "Survey of 3 May 2024\n\nx,y,z\n" + rows(),
    "title from a spreadsheet": "Survey,,\n,,\nx,y,z\n" + rows() + ",,\n",
    "separator line": "sep=;\nx;y;z\n" + rows(";"),
    "comments": "# 4 points, 3 axes\nx,y,z\n" + rows(end="\n# checked\n"),
    "CloudCompare": "//X,Y,Z,R,G,B,My field\n" + rows(after=",255,0,0,0.5"),
    "blank rows": "\n\nx,y,z\n\n" + rows(end="\n\n"),
    "trailing delimiter": "x,y,z,\n" + rows(after=","),
    "quotes": '"x","y","z"\n' + rows('","', before='"', after='"'),
    "units": "X (m),Y (m),Z (m)\n" + rows(),
    "pandas index": pd.DataFrame(POINTS, columns=list("xyz")).to_csv(),
    "pandas index and numbers": pd.DataFrame(POINTS).to_csv(),
    "ids and attributes": "id,x,y,z,intensity,nx,ny,nz\n" + rows(before="{},", after=",9,0,0,1"),
    "other order": pd.DataFrame(POINTS, columns=list("xyz"))[list("zxy")].to_csv(index=False),
    "names of points": rows(before="point {},"),
}


@pytest.mark.parametrize("name", ["points.csv", "POINTS.TXT", "points.xyz"])
@pytest.mark.parametrize("form", SAVED)
def test_the_same_points_however_they_were_saved(read, form, name):
    np.testing.assert_array_equal(read(SAVED[form], name), POINTS)


@pytest.mark.parametrize("name", ["points.csv", "points.xyz.gz"])
@pytest.mark.parametrize("form", [*SAVED, "stray quote"])
def test_pandas_reads_a_long_table_as_we_read_a_short_one(read, monkeypatch, form, name):
    monkeypatch.setattr("dynchamfer.files.tables._BLOCK_BYTES", 30)
    monkeypatch.setattr("dynchamfer.files.tables._WORTH_PANDAS", 0)
    content = SAVED.get(form, '#,"5 inch\n  \n' + rows()).encode()
    packed = gzip.compress(content) if name.endswith(".gz") else content
    np.testing.assert_array_equal(read(packed, name), POINTS)


def test_a_pts_file_has_counts_and_attributes(read):
    scan = "4\n" + rows(" ", after=" -500 255 0 0")
    np.testing.assert_array_equal(read(scan * 2, "scans.pts"), np.tile(POINTS, (2, 1)))
    with pytest.raises(ValueError, match="claims 4,000,000,000 points, and it has 4"):
        read("4000000000\n" + rows(" "), "scan.pts")


@pytest.mark.parametrize("index", [False, True])
def test_an_embedding_table_keeps_every_column(read, rng, index):
    vectors = rng.standard_normal((20, 50))
    for table in (pd.DataFrame(vectors), pd.DataFrame(vectors).add_prefix("dim")):
        np.testing.assert_array_equal(read(table.to_csv(index=index)), vectors)
    words = pd.DataFrame(vectors, ["#", *"abcdefghijklmnopqrs"][::-1]).to_csv(sep=" ", header=False)
    np.testing.assert_array_equal(read("20 50\n" + words, "word2vec.txt"), vectors)


@pytest.mark.parametrize(
    ("content", "option", "settled"),
    [
        (rows(after=",255,0,0"), "--columns", {"columns": "0-2"}),
        (rows(before="{},"), "may be an index", {"columns": "1-"}),
        ("x,y,z,w\n" + rows(after=",1"), "'w' may be a coordinate", {"columns": ["x", "y", "z"]}),
        ("u,v,w,label\n" + rows(after=",1"), "'label' may be", {"columns": [0, 1, 2]}),
        ("0,1,2\n" + rows(), "--header", {"header": True}),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(read, content, option, settled):
    with pytest.raises(ValueError, match=option):
        read(content)
    np.testing.assert_array_equal(read(content, **settled), POINTS)


def test_a_comma_may_group_thousands(read):
    with pytest.raises(ValueError, match="--decimal"):
        read("1,234\t5,678\n")
    assert read("1,234\t5,678\n", decimal=".").tolist() == [[1234, 5678]]
    assert read("1,234\t5,678\n", decimal=",").tolist() == [[1.234, 5.678]]


def test_a_point_may_group_thousands(read):
    assert read("X;Y\n289.814,15;4.320.978,61\n").tolist() == [[289814.15, 4320978.61]]
    assert read("289.814,15\n1.250,7\n").tolist() == [[289.814, 15], [1.25, 7]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,y,z\n", "no row of numbers"),
        (rows() + "1,2\n", "line 5 has 2 values"),
        (rows() + "1,2,3,4\n", "line 5 has 4 values"),
        ("1,2\n" + rows(), "line 1 has 2 values"),
        (rows() + "1,,3\n", "line 5 has ''"),
        (rows() + "1,n/a,3\n", "line 5 has 'n/a'"),
        (rows() + "1,nan,3\n", r"\[4, 1\] is nan"),
        (rows(after=" m"), "where a plain number belongs"),
        (rows().encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_table_names_the_file_and_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=rf"points\.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("late_line", "message"),
    [
        ("# a note", None),
        ("", None),
        ("1,2", "line 30002 has 2 values"),
        ("1,x,3", "30002 has 'x'"),
    ],
)
def test_an_odd_line_deep_in_a_long_table(tmp_path, late_line, message):
    points = np.arange(150_000.0).reshape(-1, 3)
    lines = ["z,y,x", *(f"{z},{y},{x}" for x, y, z in points)]
    lines.insert(30_001, late_line)
    (tmp_path / "long.csv").write_text("\n".join(lines))
    if message:
        with pytest.raises(ValueError, match=message):
            dc.read_points(tmp_path / "long.csv")
    else:
        np.testing.assert_array_equal(dc.read_points(tmp_path / "long.csv"), points)


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#NAME?", "#NV", "#¡VALOR!", "####"])
@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("rest", ["7.5,8.5", "{0},{0}"])
def test_a_spreadsheets_error_is_no_comment(tmp_path, error, row, rest):
    lines = ["1.5,2.5,3.5", "4.5,5.5,6.5", "#TODO! a comment", "### 2 more", "1,1,1", "2,3,4"]
    (tmp_path / "a.csv").write_text("\n".join(["x,y,z", *lines]), "utf-8")
    assert len(dc.read_points(tmp_path / "a.csv")) == 4
    lines.insert(row, f"{error},{rest.format(error)}")
    (tmp_path / "a.csv").write_text("\n".join(["x,y,z", *lines]), "utf-8")
    with pytest.raises(ValueError, match=f"line {row + 2} has '{re.escape(error)}'"):
        dc.read_points(tmp_path / "a.csv")
