"""Text tables: by pandas where the rows are regular, and elsewhere one by one."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dynchamfer.core.inputs import Floats
from dynchamfer.files import columns
from dynchamfer.files.content import Content, decode, mapped
from dynchamfer.files.layout import Layout, find_layout, is_comment, is_number, records
from dynchamfer.files.options import Options, Rows

_BLOCK_BYTES, _WORTH_PANDAS, _LF = 1 << 20, 1 << 14, ord("\n")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_RASTER = re.compile(r"^\s*(ncols\s+\d+|cols:\s*\d+|DSAA)\s*$", re.I | re.M)  # Esri, GRASS, Surfer.
_COLMAP = re.compile(r"^#\s+POINT3D_ID, X, Y, Z", re.M)
_TOTAL = re.compile(r"\s*(grand |sub-?)?(total|sum|mean|average)s?:?\s*", re.I)


def _regular(path: Path | None, text: Content, layout: Layout, chosen: list[int]) -> Floats | None:
    """The rows of a block; or of a whole file, which pandas reads on all cores from its path."""
    import pandas as pd

    width, skipped = layout.width, layout.start if path else 0
    if text.find(b"\0") >= 0 or (layout.decimal == "," and text.find(b".") >= 0):
        return None
    gaps = ["NA", ""] if layout.delimiter else ["NA"]  # Between spaces, a gap shifts the others.
    others, words = {*range(width + 1)} - {*chosen}, layout.text - {*chosen}
    try:
        frame = pd.read_csv(
            path or io.BytesIO(text),
            sep=layout.delimiter or r"\s+",
            header=None,
            skiprows=skipped,
            decimal=layout.decimal or ".",
            quoting=csv.QUOTE_MINIMAL if layout.delimiter else csv.QUOTE_NONE,
            dtype={at: "category" if at in words else float for at in range(width)},
            keep_default_na=False,
            na_values={at: ["nan", "NaN", *gaps * (at in others)] for at in range(width + 1)},
            encoding_errors="replace",
        )
    except ValueError:
        return None
    lines = text.find(b'"') >= 0 and np.count_nonzero(np.frombuffer(text, "u1")[:-1] == _LF) + 1
    is_full = width - 1 in frame and not any(frame[at].count() for at in frame.columns[width:])
    if not is_full or lines not in (0, skipped + len(frame)):
        return None
    has_total = any(_is_total(str(w), chosen) for at in words for w in frame[at].cat.categories)
    return None if has_total else np.stack([frame[at] for at in chosen], axis=1)


def _is_total(cell: str, chosen: list[int]) -> bool:
    """Beside an embedding, "total" is a word like any other."""
    return len(chosen) <= columns.WIDEST_CLOUD and bool(_TOTAL.fullmatch(cell))


def _fault(cells: list[str], layout: Layout, chosen: list[int]) -> str | None:
    if not (max(chosen) if layout.delimiter else layout.width - 1) < len(cells) <= layout.width:
        return f"has {len(cells)} values, where the others have {layout.width}"
    for cell in cells:
        if _is_total(cell, chosen):
            return f"is marked {cell!r}, so it is a total and no point. Delete that row"
        if cell.partition("\n")[2].count(layout.delimiter or " ") >= max(layout.width - 1, 1):
            return "opens a quote that takes in the next row"
    odd = [cells[column] for column in chosen if layout.number(cells[column]) is None]
    return f"has {odd[0][:40]!r} where a plain number belongs" if odd else None


def _parse(content: Content, span: slice, layout: Layout, chosen: list[int]) -> tuple[Floats, int]:
    """The values in a span of the file, and how many points its count lines claim."""
    block, values, claimed = content[span], [], 0
    if len(block) > _WORTH_PANDAS and (rows := _regular(None, block, layout, chosen)) is not None:
        return rows, 0
    for at, cells in records(io.StringIO(decode(block)), layout.delimiter):
        is_word = 0 in layout.text and len(cells) == layout.width and is_number(cells[-1])
        if len(cells) == 1 < layout.width and cells[0].isdecimal():
            claimed += int(cells[0])  # PTS has a count before each scan.
        elif is_word or not is_comment((layout.delimiter or " ").join(cells[:2])):
            if fault := _fault(cells, layout, chosen):
                raise ValueError(f"line {len(content[: span.start].splitlines()) + at + 1} {fault}")
            values += [layout.number(cells[column]) for column in chosen]
    return np.array(values, float).reshape(-1, len(chosen)), claimed


def _spans(content: bytes, start: int) -> Iterator[slice]:
    """Runs of whole rows. No cut is made after a quote that is still open."""
    while start < len(content):
        stop = content.find(b"\n", start + _BLOCK_BYTES) + 1 or len(content)
        yield slice(start, start := len(content) if content.count(b'"', start, stop) % 2 else stop)


def _ends_in_total(values: Floats) -> bool:
    """Whatever its label, a last row that lies outside the others and is their sum is no point."""
    if len(rest := values[:-1]) < 4 or not np.isclose(rest[:, 0].sum(), values[-1, 0], 1e-4, 0):
        return False
    is_outside = (abs(values[-1]) > abs(rest).max(axis=0)).any()
    return is_outside and np.allclose(rest.sum(axis=0), values[-1], 1e-4, 0)


def read_table(path: Path, options: Options, is_scan: bool = False) -> Rows:
    content = mapped(path)
    head = [m[0] for m, _ in zip(_LINE.finditer(content), range(columns.SAMPLE_ROWS), strict=False)]
    if _RASTER.search(text := decode(b"".join(head))):
        raise ValueError("it is a raster grid of heights. Export its cells as x, y and z")
    if _COLMAP.search(text):  # Each point's row ends in a track of any length.
        return Rows(np.loadtxt(io.StringIO(decode(content[:])), usecols=(1, 2, 3), ndmin=2))
    layout, xyz_first = find_layout(text, options), is_scan or text.startswith("//X")
    sample = np.array([list(map(layout.number, row)) for row in layout.rows], float)
    choice = columns.choose(options.columns, sample, layout.names, layout.text, xyz_first)
    above, chosen = b"".join(head[: layout.start]), choice.columns
    claimed = sum(map(int, re.findall(r"(?m)^\s*(\d+)\s*$", decode(above))))
    if len(content) < _BLOCK_BYTES or (values := _regular(path, content, layout, chosen)) is None:
        parts = [_parse(content, span, layout, chosen) for span in _spans(content[:], len(above))]
        values, claimed = np.vstack([p[0] for p in parts]), claimed + sum(p[1] for p in parts)
    if claimed and claimed != len(values):
        raise ValueError(f"its count line claims {claimed:,} points, and it has {len(values):,}")
    if _ends_in_total(values):
        raise ValueError("its last row is the total of the others, and no point. Delete that row")
    return Rows(values, is_scan, choice.names, choice.left_out)
