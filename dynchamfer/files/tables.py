"""Text tables: CSV, TSV, XYZ, PTS and the like."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from dynchamfer.core.inputs import Floats
from dynchamfer.files import columns
from dynchamfer.files.layout import Layout, find_layout, is_comment, is_number, split
from dynchamfer.files.options import Options, Rows

SCAN_SUFFIXES = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc")
SUFFIXES = (".csv", ".tsv", ".txt", *SCAN_SUFFIXES)
_HEAD_LINES, _RUN_CHARACTERS = 200, 1 << 18
_NUMBER_LIKE = re.compile(r"\W*\d[\d\W]*(\s?[^\W\d]{1,2})?\W*|")


class _Body:
    """Turns a table's lines into values, a run of lines at a time."""

    def __init__(self, layout: Layout, chosen: list[int], labelled: bool) -> None:
        self._layout, self._chosen, self._labelled = layout, chosen, labelled
        self._parse = partial(np.loadtxt, delimiter=layout.delimiter, comments=None, ndmin=2)
        self.number, self.line, self.claimed = 0, "", 0

    def values(self, lines: list[str]) -> Floats:
        _, comma, start, _, rows = self._layout
        if self.number >= start and comma is None and lines[0].strip():
            # Looking at each line takes longer than parsing it, and full rows of numbers need none.
            with suppress(ValueError):
                if (values := self._parse(lines)).shape[1] == len(rows[0]):
                    self.number += len(lines)
                    return values.take(self._chosen, axis=1)
        try:
            data = self._data_lines(lines)
            if (first := next(data, None)) is None:
                return np.empty((0, len(self._chosen)))
            return self._parse(itertools.chain([first], data), usecols=self._chosen)
        except ValueError:
            raise ValueError(self._fault()) from None

    def _data_lines(self, lines: list[str]) -> Iterator[str]:
        delimiter, comma, start, _, rows = self._layout
        width, joint = len(rows[0]), delimiter or " "
        for number, line in enumerate(lines, self.number + 1):
            self.number, self.line = number, line
            count = line.count(delimiter) + 1 if delimiter else len(line.split())
            usual = count == width and line[0] not in "#/%\n;,|\t " and '"' not in line
            if usual and self.number > start and not (comma is not None and delimiter == ","):
                yield line if comma is None else line.replace(",", comma)
                continue
            cells = split(line, delimiter)
            if len(cells) == 1 < width and cells[0].isdigit():
                self.claimed += int(cells[0])  # PTS has a count before each scan.
            elif self.number > start and cells and not self._is_comment(cells):
                yield joint.join(self._mended(cells))

    def _is_comment(self, cells: list[str]) -> bool:
        is_word = (
            self._labelled and len(cells) == len(self._layout.rows[0]) and is_number(cells[-1])
        )
        return is_comment((self._layout.delimiter or " ").join(cells)) and not is_word

    def _mended(self, cells: list[str]) -> list[str]:
        delimiter, comma, _, _, rows = self._layout
        width = len(rows[0])
        if len(cells) > width or len(cells) <= (max(self._chosen) if delimiter else width - 1):
            raise ValueError
        mended = ["0"] * width
        for column in self._chosen:
            if not is_number(cells[column]) or ("," in cells[column] and comma is None):
                raise ValueError
            mended[column] = cells[column].replace(",", comma or "")
        return mended

    def _fault(self) -> str:
        cells, width = split(self.line, self._layout.delimiter), len(self._layout.rows[0])
        if len(cells) != width:
            return f"line {self.number} has {len(cells)} values, where the others have {width}"
        chosen = [cells[column] for column in self._chosen]
        odd = [cell for cell in chosen if not is_number(cell)] or [
            max(chosen, key=lambda c: c.count(","))
        ]
        return f"line {self.number} has {odd[0][:40]!r} where a plain number belongs"


def _text_columns(layout: Layout) -> frozenset[int]:
    """Columns that are mostly words. Numbers with a unit or a stray mark are no words."""
    return frozenset(
        index
        for index, cells in enumerate(zip(*layout.rows, strict=True))
        if not any(cells)
        or 2 * sum(is_number(cell) or bool(cell and _NUMBER_LIKE.fullmatch(cell)) for cell in cells)
        < sum(map(bool, cells))
    )


def read_table(path: Path, options: Options) -> Rows:
    is_scan = path.suffix.lower() in SCAN_SUFFIXES
    with path.open(encoding="utf-8-sig") as file:
        head = list(itertools.islice(file, _HEAD_LINES))
        layout = find_layout(head, options)
        comma, text = layout.comma or "", _text_columns(layout)
        sample = np.array(
            [
                [float(c.replace(",", comma)) if _is_plain(c, comma) else np.nan for c in row]
                for row in layout.rows
            ]
        )
        xyz_first = is_scan or any(line.startswith("//X") for line in head[: layout.start])
        chosen = columns.choose(options.columns, sample, layout.names, text, xyz_first)
        if not chosen:
            raise ValueError("it has no column of coordinates")
        body = _Body(layout, chosen, 0 in text)
        runs = itertools.chain([head], iter(partial(file.readlines, _RUN_CHARACTERS), []))
        values = np.concatenate([body.values(lines) for lines in runs])
    if body.claimed and body.claimed != len(values):
        raise ValueError(
            f"its count line claims {body.claimed:,} points, and it has {len(values):,}"
        )
    return Rows(values, is_scan)


def _is_plain(cell: str, comma: str) -> bool:
    return is_number(cell) and cell.replace(",", comma).count(".") < 2
