"""The Point Cloud Library's PCD files: text, binary or compressed."""

import io
import itertools
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.files.content import check_claim, check_rest, check_size, decode, read_bytes
from dynchamfer.files.options import Options, Rows

_LZF_MOST_GAIN = 100  # It turns 3 bytes into at most 264.
_TYPES = {"f4", "f8", *(kind + size for kind in "iu" for size in "1248")}


class _Header(NamedTuple):
    points: int
    types: list[str]
    counts: list[int]  # How many values each field has.
    axes: list[int]  # The fields x, y and z.


def _parse_header(text: str, names: list[str]) -> _Header:
    lines = {words[0]: words[1:] for words in map(str.split, text.lower().split("\n")) if words}
    fields = lines.get("fields") or lines.get("columns", [])
    if any(fields.count(axis) != 1 for axis in names):
        listed = " ".join(fields) or "not named"
        raise ValueError(f"its fields are {listed}, without one each of {', '.join(names)}")
    kinds, sizes, counts = (
        lines.get(key, [usual] * len(fields))
        for key, usual in (("type", "f"), ("size", "4"), ("count", "1"))
    )
    types = list(map("".join, zip(kinds, sizes, strict=False)))
    if {len(kinds), len(sizes), len(counts)} != {len(fields)} or not _TYPES.issuperset(types):
        raise ValueError("its header does not give each field a valid SIZE, TYPE and COUNT")
    width, height, points = (
        int("".join(lines.get(key, "0"))) for key in ("width", "height", "points")
    )
    header = _Header(
        points or width * (height or 1),
        types,
        list(map(int, counts)),
        list(map(fields.index, names)),
    )
    if min(header.counts) < 0 or any(header.counts[axis] != 1 for axis in header.axes):
        raise ValueError("its COUNT line does not give x, y and z one value each")
    if header.points <= 0:
        raise ValueError("it has no points")
    return header


def _from_text(body: bytes, header: _Header) -> NDArray[Any]:
    text = decode(body.rstrip(b"\0"))
    values = np.loadtxt(io.StringIO(text), ndmin=2) if text.strip() else np.empty((0, 0))
    if values.shape != (header.points, sum(header.counts)):
        raise ValueError(
            f"its header claims {header.points:,} points of {sum(header.counts)} values, "
            f"and it has {len(values):,} of {values.shape[1]}"
        )
    return values[:, [sum(header.counts[:axis]) for axis in header.axes]]


def _decompress(body: bytes, size: int) -> bytes:
    import lzf

    packed, unpacked = struct.unpack("<II", body[:8].ljust(8))
    check_claim(packed, len(body) - 8, "compressed bytes")
    check_claim(size, min(unpacked, packed * _LZF_MOST_GAIN), "bytes of points")
    content = lzf.decompress(body[8 : 8 + packed], size) if size == unpacked else None
    if content is None or len(content) != size:
        raise ValueError("its compressed data do not match its header")
    return content


def _from_binary(body: bytes, header: _Header, compressed: bool) -> NDArray[Any]:
    points, types, counts, axes = header
    sizes = (int(kind[1]) * count for kind, count in zip(types, counts, strict=True))
    *offsets, record = itertools.accumulate(sizes, initial=0)
    if compressed:  # Each field's values then lie together.
        body = _decompress(body, points * record)
        parts = [np.frombuffer(body, "<" + types[at], points, offsets[at] * points) for at in axes]
    else:
        check_claim(points, len(body) // record)
        check_rest(body[points * record :], record)
        parts = [np.ndarray(points, "<" + types[at], body, offsets[at], record) for at in axes]
    check_size(3 * points)
    return np.stack(parts, axis=1)


def read_pcd(path: Path, options: Options) -> Rows:
    content = read_bytes(path)
    end = re.search(
        rb"(?i)[\r\n][ \t]*DATA[ \t]+(ascii|binary|binary_compressed)[ \t]*(\r\n?|\n)", content
    )
    if end is None:
        raise ValueError(
            "it has no PCD header that ends in DATA ascii, binary or binary_compressed"
        )
    names = [f"normal_{axis}" if options.normals else axis for axis in "xyz"]
    header, body = _parse_header(decode(content[: end.start()]), names), content[end.end() :]
    if (form := end[1].lower()) == b"ascii":
        return Rows(_from_text(body, header), is_scan=True)
    return Rows(_from_binary(body, header, form == b"binary_compressed"), is_scan=True)
