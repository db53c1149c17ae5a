"""Which columns of a table or an array are the coordinates. What is unclear is an error."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynchamfer.files.options import Columns

_AXES = {"easting": "x", "northing": "y", "elevation": "z", "altitude": "z"}
_INDEX = re.compile(r"|unnamed\d*|(point|row)?(id|idx|index|no|nr|number)|row|point")
_ATTRIBUTE = re.compile(
    r"red|green|blue|alpha|rgba?|[rgb]f|colou?r\w*|intensity|reflect\w+|curvature|n[xyz]|normals?[xyz\d]"
    r"|label|class\w*|category|target|cluster|ring|(gps)?time\w*|scalar\w*|return\w+|numberofreturns"
    r"|scan\w+|edgeofflightline|userdata|pointsourceid|confidence"
)
_BESIDE_XYZ = {"r", "g", "b", "a", "i", "t"}
# Point clouds are often saved with so many columns, and embeddings seldom.
_CLOUD_WIDTHS, _WIDEST_CLOUD = range(4, 8), 16
_ADVICE = "Give the columns option, such as --columns 0-2, --columns x,y,z or --columns all"


def plain(name: str) -> str:
    """A name without its case, unit and punctuation: "//X (m)" is "x"."""
    word = re.sub(r"\(.*\)|\[.*\]|[_ /](mm|cm|m|ft)$|[\W_]", "", name.strip().lower())
    word = re.sub(r"^(?:pos|position|coord|point)?([xyz])(?:pos|coord|coordinate)?$", r"\1", word)
    return _AXES.get(word, word)


def names_axes(names: list[str]) -> bool:
    return {"x", "y"} <= set(map(plain, names))


def _as_asked(columns: Columns, names: list[str] | None, width: int) -> list[int]:
    chosen: list[int] = []
    known = [name.strip().casefold() for name in names or []]
    for item in columns.split(",") if isinstance(columns, str) else columns or ():
        text = str(item).strip()
        if span := re.fullmatch(r"(\d+)(-(\d*))?", text):
            first, last = int(span[1]), int(span[3] or width - 1) if span[2] else int(span[1])
            if not first <= last < width:
                raise ValueError(f"it has columns 0 to {width - 1}, and so no column {text}")
            chosen += range(first, last + 1)
        elif text.casefold() in known:
            chosen.append(known.index(text.casefold()))
        elif text and text.lower() in (plains := list(map(plain, known))):
            chosen.append(plains.index(text.lower()))
        else:
            raise ValueError(f"it has no column named {text!r}")
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"columns must name at least one column, and none twice; not {columns!r}")
    return chosen


def _counts_rows(column: NDArray[Any]) -> bool:
    return len(column) > 2 and column[0] in (0, 1) and bool((np.diff(column) == 1).all())


def _has_attributes(sample: NDArray[Any]) -> bool:
    """Whether whole numbers or unit normals follow three columns of fractions."""
    whole, squares = (sample == np.round(sample)).all(axis=0), sample[:, 3:] ** 2
    triples = squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]
    return bool(whole[3:].any() > whole[:3].all() or (abs(triples - 1) < 0.01).all(axis=0).any())


def _by_position(
    numeric: list[int], sample: NDArray[Any], xyz_first: bool, series: bool
) -> list[int]:
    width, values = len(numeric), sample[:, numeric].astype(np.float64)
    if width <= 3:
        return numeric
    if not series and _counts_rows(values[:, 0]):
        raise ValueError(f"column {numeric[0]} counts the rows, so it may be an index. {_ADVICE}")
    if xyz_first:
        return numeric[:3]
    if not series and (
        width in _CLOUD_WIDTHS or (width <= _WIDEST_CLOUD and _has_attributes(values))
    ):
        raise ValueError(
            f"its {width} columns may be x, y, z and attributes, or vectors. {_ADVICE}"
        )
    return numeric


def _by_axes(names: list[str], numeric: list[int], xyz_first: bool) -> list[int]:
    plains = list(map(plain, names))
    if any(plains.count(axis) > 1 for axis in "xyz"):
        raise ValueError(f"two columns name the same axis. {_ADVICE}")
    axes = [plains.index(axis) for axis in "xyz" if axis in plains]
    for column in [] if xyz_first and len(axes) == 3 else numeric:
        name = plains[column]
        if not (
            column in axes
            or name in _BESIDE_XYZ
            or _INDEX.fullmatch(name)
            or _ATTRIBUTE.fullmatch(name)
        ):
            raise ValueError(f"column {names[column]!r} may be a coordinate or not. {_ADVICE}")
    return axes


def choose(
    columns: Columns,
    sample: NDArray[Any],
    names: list[str] | None = None,
    text: frozenset[int] = frozenset(),
    xyz_first: bool = False,
) -> list[int]:
    """`sample` is the first rows, and `text` the columns of words. A format may put xyz first."""
    numeric = [column for column in range(sample.shape[1]) if column not in text]
    if columns is not None and not (isinstance(columns, str) and columns == "all"):
        return _as_asked(columns, names, sample.shape[1])
    if names and columns is None and names_axes(names):
        return _by_axes(names, numeric, xyz_first)
    if names:
        numeric = [column for column in numeric if column or not _INDEX.fullmatch(plain(names[0]))]
    if columns is not None:
        return numeric
    plains = [plain(names[column]) for column in numeric] if names else []
    colours = {"r", "g", "b"} if {"r", "g", "b"} <= set(plains) else set()
    for name in plains:
        if _INDEX.fullmatch(name) or _ATTRIBUTE.fullmatch(name) or name in colours:
            raise ValueError(f"column {name!r} may be a coordinate or not. {_ADVICE}")
    stems = Counter(re.sub(r"\d+", "#", name) for name in plains)
    if len(stems) > 1 and max(stems.values()) > 2:
        raise ValueError(f"some columns are numbered in a series, and some are not. {_ADVICE}")
    return _by_position(numeric, sample, xyz_first, len(stems) == 1 and "#" not in stems)
