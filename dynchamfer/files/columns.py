"""Which columns of a table or an array are the coordinates. What is unclear is an error."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.files.options import Columns

SAMPLE_ROWS = 200
# Clouds often have 4 to 7 columns and seldom over 16. With embeddings it is the reverse.
_CLOUD_WIDTHS, WIDEST_CLOUD = range(4, 8), 16
_AXES = {"easting": "x", "northing": "y", "elevation": "z", "altitude": "z"}
_INDEX = r"|unnamed\d*|(point|row)?(id|idx|index|no|nr|number)|row|point"
_ATTRIBUTE = _INDEX + (
    r"|red|green|blue|alpha|rgba?|[rgb]f|colou?r\w*|intensity|reflect\w+|curvature|n[xyz]"
    r"|normals?[xyz\d]|label|class\w*|category|target|cluster|ring|(gps)?time\w*|scalar\w*"
    r"|return\w+|numberofreturns|scan\w+|edgeofflightline|userdata|pointsourceid|confidence"
)


class Choice(NamedTuple):
    columns: list[int]
    names: tuple[str, ...] | None = None  # To pair by. Columns that the user chose have none.
    left_out: tuple[str, ...] = ()


def plain(name: str) -> str:
    """A name without its case, unit and punctuation: "//X (m)" is "x"."""
    word = re.sub(r"\(.*\)|\[.*\]|[_ /](mm|cm|m|ft)$|[\W_]", "", name.strip().lower())
    word = re.sub(r"^(?:pos|position|coord|point)?([xyz])(?:pos|coord|coordinate)?$", r"\1", word)
    return _AXES.get(word, word)


def names_axes(names: Sequence[str]) -> bool:
    return {"x", "y"} <= set(map(plain, names))


def _unclear(cause: str) -> ValueError:
    return ValueError(f"{cause}. Give the columns option: --columns 0-2, x,y,z or all, for example")


def _as_asked(columns: Columns, names: Sequence[str], width: int) -> list[int]:
    chosen, known, plains = list[int](), [n.strip().casefold() for n in names], [*map(plain, names)]
    for item in columns.split(",") if isinstance(columns, str) else columns or ():
        text = str(item).strip().casefold()
        if span := re.fullmatch(r"(\d+)(-(\d*))?", text):
            first, last = int(span[1]), int(span[3] or width - 1) if span[2] else int(span[1])
            if not first <= last < width:
                raise ValueError(f"it has columns 0 to {width - 1}, and so no column {text}")
            chosen += range(first, last + 1)
        elif text in known or (text and text in plains):
            chosen.append((known if text in known else plains).index(text))
        else:
            raise ValueError(f"it has no column named {str(item).strip()!r}")
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"columns must name at least one column, and none twice; not {columns!r}")
    return chosen


def _by_axes(names: Sequence[str], numeric: list[int]) -> list[int]:
    plains = list(map(plain, names))
    if any(plains.count(axis) > 1 for axis in "xyz"):
        raise _unclear("two columns name the same axis")
    for column in numeric:
        is_known = re.fullmatch(f"[xyrgbait]|{_ATTRIBUTE}", plains[column])
        if plains[column] == "w" or not (is_known or "z" in plains):
            raise _unclear(f"column {names[column]!r} may be a coordinate or not")
    return [plains.index(axis) for axis in "xyz" if axis in plains]


def _is_series(names: list[str]) -> bool:
    """Whether names differ only in a number, as e0, e1 and e2 do. Refuses a doubtful name."""
    plains = list(map(plain, names))
    for name in plains:
        if re.fullmatch(_ATTRIBUTE, name) or (name == "r" and {"g", "b"} <= set(plains)):
            raise _unclear(f"column {name!r} may be a coordinate or not")
    stems = Counter(re.sub(r"\d+", "#", name) for name in plains)
    if len(stems) > 1 and max(stems.values()) > 2:
        raise _unclear("some columns are numbered in a series, and some are not")
    return len(stems) == 1 and "#" not in stems


def _by_values(numeric: list[int], values: NDArray[Any], xyz_first: bool) -> list[int]:
    """For over three columns whose names say nothing."""
    width, first, whole = len(numeric), values[:, 0], (values == np.round(values)).all(axis=0)
    counts_rows = len(first) > 2 and first[0] in (0, 1) and (np.diff(first) == 1).all()
    if counts_rows or (whole[0] > whole[1:3].any() and 2 * len(set(first)) > max(len(first), 2)):
        raise _unclear(f"column {numeric[0]} has whole numbers, so it may be an index")
    if width <= WIDEST_CLOUD and xyz_first:
        return numeric[:3]
    squares = values[:, 3:WIDEST_CLOUD] ** 2
    normals = (abs(squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:] - 1) < 0.01).all(axis=0)
    has_attributes = whole[3:].any() > whole[:3].all() or normals.any()
    if xyz_first or width in _CLOUD_WIDTHS or (width <= WIDEST_CLOUD and has_attributes):
        raise _unclear(f"its {width} columns may be x, y, z and attributes, or vectors")
    return numeric


def choose(
    columns: Columns,
    sample: NDArray[Any],
    names: Sequence[str] = (),
    text: Collection[int] = (),
    xyz_first: bool = False,
) -> Choice:
    """`sample` is the first rows, and `text` the columns of words. A format may put xyz first."""
    width = sample.shape[1]
    if columns is not None and not (isinstance(columns, str) and columns == "all"):
        return Choice(_as_asked(columns, names, width))
    indexed = bool(names and re.fullmatch(_INDEX, plain(names[0])))
    if not (chosen := [column for column in range(indexed, width) if column not in text]):
        raise ValueError("it has no column of coordinates")
    if columns is not None:
        return Choice(chosen)
    if names_axes(names):
        chosen = _by_axes(names, chosen)
        kept = tuple("xyz"[: len(chosen)])
    else:
        is_series = names and _is_series([names[column] for column in chosen])
        if len(chosen) > 3 and (xyz_first or not is_series):
            chosen = _by_values(chosen, sample[:, chosen].astype(np.float64), xyz_first)
        kept = tuple(names[column] for column in chosen if names)
    others = sorted(set(range(width)) - set(chosen))
    return Choice(chosen, kept or None, tuple("".join(names[at:][:1]) or str(at) for at in others))
