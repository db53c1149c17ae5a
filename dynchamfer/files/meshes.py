"""OBJ, OFF and STL meshes."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynchamfer.files import faces
from dynchamfer.files.content import check_claim, check_rest, decode, read_bytes, to_columns
from dynchamfer.files.options import Options, Polygons, Rows

_STL_HEADER = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


def _obj_faces(text: str) -> Polygons:
    """Vertices count from 1, and -1 is the last one before the face."""
    statements = re.findall(r"\n[ \t]*([vf])[ \t]([^\n#]*)", re.sub(r"/\S*", "", text))
    is_face = np.array([kind == "f" for kind, _ in statements], bool)
    sizes, corners = faces.of_words([rest.split() for kind, rest in statements if kind == "f"])
    before = np.repeat(np.cumsum(~is_face)[is_face], sizes)
    return Polygons(sizes, np.where(corners < 0, before + corners, corners - 1))


def read_obj(path: Path, options: Options) -> Rows:
    text = "\n" + decode(read_bytes(path).rstrip(b"\0"))
    if "\\\n" in text:  # A statement goes on after a backslash. A comment's path does not.
        text = re.sub(r"\\\n(?![ \t]*[a-zA-Z#])", " ", text)
    vertices = to_columns(re.findall(r"\n[ \t]*v[ \t](.*)", text))
    return Rows(vertices, is_scan=True, faces=lambda: _obj_faces(text))


def read_off(path: Path, options: Options) -> Rows:
    text = re.sub("#.*", "", decode(read_bytes(path)))
    counts = re.match(r"\s*(?:ST)?C?N?C?OFF\s*(\d+)\s+(\d+).*", text)
    if counts is None:
        raise ValueError("it does not start with OFF and the counts of 3-d vertices and faces")
    lines = list(filter(str.strip, text[counts.end() :].split("\n")))
    vertices, total = int(counts[1]), int(counts[1]) + int(counts[2])
    check_claim(total, len(lines), "vertices and faces")
    return Rows(
        to_columns(lines[:vertices]),
        is_scan=True,
        faces=lambda: faces.of_counted_words(map(str.split, lines[vertices:total])),
    )


def _stl_corners(content: bytes) -> NDArray[Any]:
    # A binary file may start with "solid" too, but its count has a zero byte.
    if b"\0" in content[:_STL_HEADER] or b"solid" not in content[:_STL_HEADER].lower():
        count = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
        check_claim(count, (len(content) - _STL_HEADER) // _STL_TRIANGLE.itemsize, "triangles")
        check_rest(content[_STL_HEADER + count * _STL_TRIANGLE.itemsize :], _STL_TRIANGLE.itemsize)
        return np.frombuffer(content, _STL_TRIANGLE, count, _STL_HEADER)["corners"].reshape(-1, 3)
    text = decode(content.rstrip(b"\0").lower())
    if not re.search(r"end ?solid", text[text.rfind("endfacet") + 1 :]):
        raise ValueError("it is cut short: it does not end in endsolid")
    corners = to_columns(re.findall(r"\n[ \t]*vertex[ \t](.*)", text))
    if len(corners) != 3 * text.count("endloop"):
        raise ValueError("some of its facets do not have three vertices, each on its own line")
    return corners


def read_stl(path: Path, options: Options) -> Rows:
    """STL repeats a vertex for each triangle around it. Each is kept where it first comes."""
    corners = _stl_corners(read_bytes(path))
    order = np.lexsort(corners.T)
    ordered, is_new = corners[order], np.ones(len(corners), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    firsts = np.empty_like(order)
    firsts[order] = order[is_new][np.cumsum(is_new) - 1]
    is_first = firsts == np.arange(len(corners))
    triangles = faces.of_triangles((np.cumsum(is_first) - 1)[firsts])
    return Rows(corners[is_first], is_scan=True, faces=lambda: triangles)
