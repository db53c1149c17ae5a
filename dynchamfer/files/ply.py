"""PLY files, as text or binary. Text is parsed as float64 whatever type its header declares."""

import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.files import faces
from dynchamfer.files.content import check_claim, check_rest, decode, read_bytes, to_columns
from dynchamfer.files.options import Options, Polygons, Rows

_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {  # The codes of `struct`.
    **dict(zip(("char", "uchar", "short", "ushort", "int", "uint"), "bBhHiI", strict=True)),
    **dict(zip(("int8", "uint8", "int16", "uint16", "int32", "uint32"), "bBhHiI", strict=True)),
    **{"int64": "q", "uint64": "Q", "half": "e", "float16": "e"},
    **{"float": "f", "float32": "f", "double": "d", "float64": "d"},
}


class _Property(NamedTuple):
    name: str
    value: struct.Struct
    length: struct.Struct | None  # A list's length comes before its values.


class _Element(NamedTuple):
    name: str
    records: int
    properties: list[_Property]

    @property
    def least(self) -> int:
        """The bytes of a record whose lists are empty."""
        return sum((length or value).size for _, value, length in self.properties)


class _Values(NamedTuple):
    lengths: NDArray[Any]  # 1 for each record, unless the property is a list.
    values: NDArray[Any]


_Axes = tuple[str, str, str]
_Contents = tuple[NDArray[Any], Callable[[_Element, int], Polygons]]


def _parse_header(text: str) -> tuple[bool, list[_Element]]:
    """Whether the data are text, and their elements. Other lines are comments."""
    form, elements = "none", list[_Element]()

    def kind(name: str) -> struct.Struct:
        if name not in _TYPES or form not in _ORDERS:
            raise ValueError(f"its header has an unknown format or type: {form}, {name}")
        return struct.Struct(_ORDERS[form] + _TYPES[name])

    for line in text.lower().split("\n"):
        match line.split():
            case ["format", name, *_]:
                form = name
            case ["element", name, count]:
                elements.append(_Element(name, int(count), []))
            case ["property", "list", length, value, name, *_] if elements:
                elements[-1].properties.append(_Property(name, kind(value), kind(length)))
            case ["property", value, name, *_] if elements:
                elements[-1].properties.append(_Property(name, kind(value), None))
            case ["element" | "property", *_]:
                raise ValueError(f"its header has a damaged line: {line[:60]}")
    return form == "ascii", [each for each in elements if each.properties and each.records]


def _position(element: _Element, *names: str) -> int:
    for at, each in enumerate(element.properties):
        if each.name in names and bool(each.length) == (element.name != "vertex"):
            return at
    raise ValueError(f"its {element.name} element has no property {names[0]}")


def _walk(body: memoryview, at: int, element: _Element, records: int) -> tuple[NDArray[Any], int]:
    """Step through records: each property's start and length in each, and where they end."""
    found, end = list[int](), len(body)
    for _ in range(records):
        for _, value, length in element.properties:
            count = 1
            if length:
                count = length.unpack_from(body, at)[0] if at + length.size <= end else -1
                at += length.size
            if not 0 <= count * value.size <= end - at or count % 1:
                check_claim(element.records, -1, f"{element.name} records")
            found += at, int(count)
            at += int(count) * value.size
    return np.array(found).reshape(records, -1, 2).T, at


def _read_alike(body: memoryview, at: int, element: _Element) -> tuple[list[_Values], int] | None:
    """The usual case, in which each list is as long in every record as in the first."""
    (starts, counts), end = _walk(body, at, element, 1)
    records, step, found = element.records, end - at, []
    if at + records * step > len(body):
        return None
    for (_, value, length), (start,), (count,) in zip(
        element.properties, starts, counts, strict=True
    ):
        if (
            length
            and (np.ndarray(records, length.format, body, start - length.size, step) != count).any()
        ):
            return None
        values = np.ndarray((records, count), value.format, body, start, (step, value.size))
        found.append(_Values(np.broadcast_to(count, records), values))
    return found, at + records * step


def _read_mixed(body: memoryview, at: int, element: _Element) -> tuple[list[_Values], int]:
    (starts, counts), end = _walk(body, at, element, element.records)
    found = []
    for (_, value, _), own_starts, lengths in zip(element.properties, starts, counts, strict=True):
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        at_any_byte = np.ndarray(max(len(body) - value.size + 1, 0), value.format, body, 0, 1)
        found.append(
            _Values(lengths, at_any_byte[np.repeat(own_starts, lengths) + places * value.size])
        )
    return found, end


def _from_binary(
    body: memoryview, elements: list[_Element], vertex: _Element, names: _Axes
) -> _Contents:
    found, at = {}, 0
    for element in elements:
        check_claim(element.records, (len(body) - at) // element.least, f"{element.name} records")
        found[element.name], at = _read_alike(body, at, element) or _read_mixed(body, at, element)
    check_rest(body[at:], vertex.least)

    def lists(element: _Element, position: int) -> Polygons:
        lengths, values = found[element.name][position]
        return Polygons(lengths, values.ravel())

    axes = [found["vertex"][_position(vertex, axis)].values.reshape(-1) for axis in names]
    return np.stack(axes, axis=1), lists


def _from_text(
    body: memoryview, elements: list[_Element], vertex: _Element, names: _Axes
) -> _Contents:
    """Each record is a line."""
    lines = list(filter(str.strip, decode(bytes(body).rstrip(b"\0\x1a")).split("\n")))
    found, at = {}, 0
    for element in elements:
        check_claim(element.records, len(lines) - at, f"{element.name} records")
        found[element.name], at = lines[at : at + element.records], at + element.records
    if at < len(lines) and re.match(r"\s*[-+.\d]", lines[at]):
        raise ValueError(f"it has {len(lines):,} rows, and its header claims only {at:,}")

    def lists(element: _Element, position: int) -> Polygons:
        rows = list(map(str.split, found[element.name]))
        for each in element.properties[:position]:
            rows = [row[1 + (int(row[0]) if each.length and row else 0) :] for row in rows]
        return faces.of_counted_words(rows)

    axes = [_position(vertex, axis) for axis in names]
    first_list = min(
        at for at, each in enumerate([*vertex.properties, None]) if not each or each.length
    )
    if first_list < max(axes):
        raise ValueError("its vertices have a list before x, y and z. Save it as binary")
    # The last column shows a row that is short, and so shifted.
    return to_columns(found["vertex"], (*axes, first_list - 1))[:, :3], lists


def read_ply(path: Path, options: Options) -> Rows:
    content = read_bytes(path)
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n?|\n|$)", content)
    if end is None:
        raise ValueError("it has no PLY header that ends in end_header")
    is_text, elements = _parse_header(decode(content[: end.start()].replace(b"\0", b" ")))
    named = {element.name: element for element in elements}
    if "vertex" not in named or len(named) < len(elements):
        raise ValueError("it has no vertices, or has two elements of one name")
    body = memoryview(content)[end.end() :]
    names = ("nx", "ny", "nz") if options.normals else ("x", "y", "z")
    read = _from_text if is_text else _from_binary
    vertices, lists = read(body, elements, named["vertex"], names)

    def polygons() -> Polygons:
        parts = []
        for element in filter(None, map(named.get, ("face", "tristrips"))):
            part = lists(element, _position(element, "vertex_indices", "vertex_index"))
            parts.append(part if element.name == "face" else faces.of_strips(part))
        return Polygons(*map(np.concatenate, zip(*parts, strict=True)))

    has_faces = "face" in named or "tristrips" in named
    return Rows(vertices, is_scan=True, faces=polygons if has_faces else None)
