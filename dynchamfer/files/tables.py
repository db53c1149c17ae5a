"""Text tables, a block of rows at a time: by pandas if all are regular, or else one by one."""

import csv
import io
import re
from functools import partial
from pathlib import Path

import numpy as np

from dynchamfer.compiled.threads import run_each
from dynchamfer.core.inputs import Floats
from dynchamfer.files import columns
from dynchamfer.files.content import decode, read_bytes
from dynchamfer.files.layout import Layout, find_layout, is_comment, is_number, records
from dynchamfer.files.options import Options, Rows

_BLOCK_BYTES, _WORTH_PANDAS, _BYTE_SECONDS = 1 << 21, 1 << 14, 4e-9
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_RASTER = re.compile(r"^\s*(ncols\s+\d+|cols:\s*\d+|DSAA)\s*$", re.I | re.M)  # Esri, GRASS, Surfer.
_COLMAP = re.compile(r"^#\s+POINT3D_ID, X, Y, Z", re.M)
_is_total = re.compile(r"\s*(grand |sub-?)?(total|sum|mean|average)s?:?\s*", re.I).fullmatch


def _regular(block: bytes, layout: Layout, chosen: list[int], labels: list[int]) -> Floats | None:
    import pandas as pd

    if b"\0" in block or (layout.decimal == "," and b"." in block):
        return None
    # Between spaces, a missing cell would shift the others.
    gaps, width = ["NA", ""] if layout.delimiter else ["NA"], layout.width
    others, words = {*range(width + 1)} - {*chosen}, layout.text - {*chosen}
    try:
        frame = pd.read_csv(
            io.BytesIO(block),
            sep=layout.delimiter or r"\s+",
            header=None,
            decimal=layout.decimal or ".",
            quoting=csv.QUOTE_MINIMAL if layout.delimiter else csv.QUOTE_NONE,
            dtype={at: str if at in words else float for at in range(width)},
            keep_default_na=False,
            na_values={at: ["nan", "NaN", *gaps * (at in others)] for at in range(width + 1)},
            encoding_errors="replace",
        )
    except ValueError:
        return None
    is_full = frame.shape[1] >= width and frame.iloc[:, width:].count().sum() == 0
    if not is_full or (b'"' in block and len(frame) != len(block.splitlines())):
        return None
    has_total = any(_is_total(str(word)) for at in words & {*labels} for word in frame[at].unique())
    return None if has_total else frame[chosen].to_numpy()


def _fault(cells: list[str], layout: Layout, chosen: list[int], labels: list[int]) -> str | None:
    if not (max(chosen) if layout.delimiter else layout.width - 1) < len(cells) <= layout.width:
        return f"has {len(cells)} values, where the others have {layout.width}"
    for cell in (cells[column] for column in labels if column < len(cells)):
        if _is_total(cell):
            return f"is marked {cell!r}, so it is a total and no point. Delete that row"
        if cell.partition("\n")[2].count(layout.delimiter or " ") >= max(layout.width - 1, 1):
            return "opens a quote that takes in the next row"
    odd = [cells[column] for column in chosen if layout.number(cells[column]) is None]
    return f"has {odd[0][:40]!r} where a plain number belongs" if odd else None


def _parse(content: bytes, layout: Layout, chosen: list[int], span: slice) -> tuple[Floats, int]:
    """The values in a span of the file, and how many points its count lines claim."""
    block, delimiter, width = content[span], layout.delimiter, layout.width
    # Beside an embedding, "total" is a word like any other.
    labels = sorted({*range(width)} - {*chosen}) if len(chosen) <= columns.WIDEST_CLOUD else []
    if len(block) > _WORTH_PANDAS and (rows := _regular(block, layout, chosen, labels)) is not None:
        return rows, 0
    values, claimed = [], 0
    for at, cells in records(io.StringIO(decode(block)), delimiter):
        is_word = 0 in layout.text and len(cells) == width and is_number(cells[-1])
        if is_comment((delimiter or " ").join(cells[:2])) and not is_word:
            continue
        if len(cells) == 1 < width and cells[0].isdecimal():
            claimed += int(cells[0])  # PTS has a count before each scan.
            continue
        if fault := _fault(cells, layout, chosen, labels):
            raise ValueError(f"line {len(content[: span.start].splitlines()) + at + 1} {fault}")
        values += [layout.number(cells[column]) for column in chosen]
    return np.array(values, float).reshape(-1, len(chosen)), claimed


def _spans(content: bytes, start: int, size: int) -> list[slice]:
    """Runs of whole rows. No cut is made after a quote that is still open."""
    spans, has_quotes = [], b'"' in content
    while start < len(content):
        stop = content.find(b"\n", start + size) + 1 or len(content)
        is_open = has_quotes and content.count(b'"', start, stop) % 2
        spans.append(slice(start, start := len(content) if is_open else stop))
    return spans


def _ends_in_total(values: Floats) -> bool:
    """Whatever its label, a last row that lies outside the others and is their sum is no point."""
    if len(rest := values[:-1]) < 4 or not np.isclose(rest[:, 0].sum(), values[-1, 0], 1e-4, 0):
        return False
    is_outside = (abs(values[-1]) > abs(rest).max(axis=0)).any()
    return is_outside and np.allclose(rest.sum(axis=0), values[-1], 1e-4, 0)


def read_table(path: Path, options: Options, is_scan: bool = False) -> Rows:
    content = read_bytes(path)
    head = [m[0] for m, _ in zip(_LINE.finditer(content), range(columns.SAMPLE_ROWS), strict=False)]
    if _RASTER.search(text := decode(b"".join(head))):
        raise ValueError("it is a raster grid of heights. Export its cells as x, y and z")
    if _COLMAP.search(text):  # Each point's row ends in a track of any length.
        return Rows(np.loadtxt(io.StringIO(decode(content)), usecols=(1, 2, 3), ndmin=2))
    layout, xyz_first = find_layout(text, options), is_scan or text.startswith("//X")
    sample = np.array([list(map(layout.number, row)) for row in layout.rows], float)
    choice = columns.choose(options.columns, sample, layout.names, layout.text, xyz_first)
    above = b"".join(head[: layout.start])
    spans = _spans(content, len(above), _BLOCK_BYTES * (1 + layout.width // 64))
    parse = partial(_parse, content, layout, choice.columns)
    parts, counts = zip(*run_each(parse, spans, len(content) * _BYTE_SECONDS), strict=True)
    values = np.concatenate(parts, out=np.empty((sum(map(len, parts)), len(choice.columns))))
    claimed = sum(counts) + sum(map(int, re.findall(r"(?m)^\s*(\d+)\s*$", decode(above))))
    if claimed and claimed != len(values):
        raise ValueError(f"its count line claims {claimed:,} points, and it has {len(values):,}")
    if _ends_in_total(values):
        raise ValueError("its last row is the total of the others, and no point. Delete that row")
    return Rows(values, is_scan, choice.names, choice.left_out)
