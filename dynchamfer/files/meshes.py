"""PLY, OBJ, OFF and STL: a file's own vertices, or points drawn evenly from its faces."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynchamfer.files.options import Options, Rows, check_claim

_STL_HEADER, _STL_TRIANGLE = 84, 50


def _parts(loaded: dict[str, Any]) -> list[dict[str, Any]]:
    return list(loaded["geometry"].values()) if "geometry" in loaded else [loaded]


def _vertices(parts: list[dict[str, Any]]) -> NDArray[Any]:
    return np.concatenate([part["vertices"] for part in parts] or [np.empty((0, 3))])


def _first_three(lines: list[str]) -> NDArray[Any]:
    return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2) if lines else np.empty((0, 3))


def _points(vertices: NDArray[Any], parts: list[dict[str, Any]], options: Options) -> Rows:
    faced = [part for part in parts if part.get("faces") is not None and len(part["faces"])]
    if options.sample is None or not faced:
        return Rows(vertices, is_scan=True)
    import trimesh

    mesh: Any = trimesh.util.concatenate(
        [trimesh.Trimesh(part["vertices"], part["faces"], process=False) for part in faced]
    )
    if not 0 < mesh.area < np.inf:
        raise ValueError(f"its faces have an area of {mesh.area}, so they cannot be sampled")
    return Rows(trimesh.sample.sample_surface(mesh, options.sample, seed=options.seed)[0])


def read_ply(path: Path, options: Options) -> Rows:
    from trimesh.exchange.ply import load_ply

    content = path.read_bytes()
    header, ended, body = content.partition(b"end_header")
    if not ended:
        raise ValueError("it has no PLY header that ends in end_header")
    claims = {name: int(count) for name, count in re.findall(rb"element\s+(\w+)\s+(\d+)", header)}
    if re.search(rb"format\s+ascii", header):
        header, body = (re.sub(rb"\r\n?", b"\n", part) for part in (header, body))
        body = re.sub(rb"\n\s*\n", b"\n", body).rstrip()
        check_claim(sum(claims.values()), body.count(b"\n"), "elements")
        content = header + ended + body
    else:
        check_claim(claims.get(b"vertex", 0), len(body) // 3)
    parts = _parts(load_ply(io.BytesIO(content), fix_texture=False, skip_materials=True))
    vertices = _vertices(parts)
    check_claim(claims.get(b"vertex", 0), len(vertices))
    return _points(vertices, parts, options)


def read_obj(path: Path, options: Options) -> Rows:
    # Only comments and names can be other than ASCII.
    text = path.read_text("utf-8-sig", errors="replace")
    # trimesh would repeat a vertex for each texture or material that it has, and drop unused ones.
    lines = re.findall(r"(?m)^[ \t]*v[ \t]+(.*)", text)
    parts = []
    if options.sample:
        from trimesh.exchange.obj import load_obj

        parts = _parts(load_obj(io.StringIO(text), skip_materials=True))
    return _points(_first_three(lines), parts, options)


def read_off(path: Path, options: Options) -> Rows:
    text = re.sub("#.*", "", path.read_text("utf-8-sig", errors="replace"))
    counts = re.match(r"\s*\w*?OFF\s*(\d+)\s+(\d+).*", text)
    if counts is None:
        raise ValueError("it does not start with OFF and the counts of vertices and faces")
    lines = list(filter(str.strip, text[counts.end() :].split("\n")))
    check_claim(int(counts[1]) + int(counts[2]), len(lines), "vertices and faces")
    parts = []
    if options.sample:
        from trimesh.exchange.off import load_off

        parts = _parts(load_off(io.StringIO(text)))
    return _points(_first_three(lines[: int(counts[1])]), parts, options)


def read_stl(path: Path, options: Options) -> Rows:
    from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

    content = path.read_bytes()
    # A binary file may start with "solid" too, but its count has a zero byte.
    if b"\0" in content[:_STL_HEADER] or b"solid" not in content[:_STL_HEADER].lower():
        claimed = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
        check_claim(claimed, (len(content) - _STL_HEADER) // _STL_TRIANGLE, "triangles")
        parts = _parts(load_stl_binary(io.BytesIO(content)))
    elif b"endsolid" in content.rstrip().rsplit(b"\n", 1)[-1].lower():
        parts = _parts(load_stl_ascii(io.StringIO(content.decode(errors="replace"))))
    else:
        raise ValueError("it is cut short: its last line is not endsolid")
    corners = _vertices(parts)  # STL repeats a vertex for each triangle around it.
    _, firsts = np.unique(corners, axis=0, return_index=True)
    return _points(corners[np.sort(firsts)], parts, options)
