"""Works out a text table's delimiter, decimal mark, header and first row from its first lines."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dynchamfer.files.columns import names_axes
from dynchamfer.files.options import Options

# Spreadsheets write #N/A, #DIV/0!, #WERT! or ### for a value that they lack.
_ERROR = re.compile(r"#(N/?[ABDV]\b|\W?[A-Z][A-Z/0.]*[!?](?! *[^\W\d])|#+(?=[,;|\t]))")
_SWAP_MARKS = str.maketrans(",.", ".,")
_GROUPED = r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
_PLAIN = r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)"
_is_grouped, _is_plain = (re.compile(each, re.I | re.A).fullmatch for each in (_GROUPED, _PLAIN))
_DECIMAL_COMMA = r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+(e[+-]?\d+)?\.?"
is_number = re.compile(f"{_PLAIN}|{_GROUPED}|{_DECIMAL_COMMA}", re.I | re.A).fullmatch
_is_marred = re.compile(r"\W*\d[\d\W]*(\s?[^\W\d]{1,2})?\W*").fullmatch  # Such as "3 m": no word.


class Layout(NamedTuple):
    delimiter: str | None  # None is any run of spaces and tabs.
    decimal: str | None  # None if the numbers have no commas.
    start: int  # How many lines come before the data.
    width: int
    names: list[str]
    text: frozenset[int]  # The columns of words.
    rows: list[list[str]]  # The first few.

    def number(self, cell: str) -> float | None:
        plain = cell.translate(_SWAP_MARKS) if self.decimal == "," else cell
        if self.decimal and "," in cell and _is_grouped(plain):
            return float(plain.replace(",", ""))
        return float(plain) if _is_plain(plain) else None


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "%")) and not _ERROR.match(line.lstrip())


def records(lines: Iterable[str], delimiter: str | None) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank: its first line, from 0, and its cells less empty last ones."""
    numbered = enumerate(lines)
    for at, line in numbered:
        if '"' not in line or is_comment(line):
            cells = line.split(delimiter)
        elif delimiter is None:
            cells = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"(?!\S)|(\S+)', line)]
        else:
            rest = itertools.chain([line], (later for _, later in numbered))
            try:
                cells = next(csv.reader(rest, delimiter=delimiter, skipinitialspace=True))
            except csv.Error:  # The quote is not closed within the module's limit.
                cells = [line]
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield at, cells


def _numbers(cells: Iterable[str]) -> list[str]:
    return list(filter(is_number, cells))


def _delimiter(lines: list[str]) -> str | None:
    def merit(delimiter: str | None) -> tuple[int, int]:
        cells = _numbers([cell for _, row in records(lines, delimiter) for cell in row])
        return len("".join(cells).replace(",", "")), len(cells)

    return max(("\t", ";", ",", "|", None), key=merit)


def _decimal(numbers: list[str], delimiter: str | None, given: str | None) -> str | None:
    commas = [cell for cell in numbers if "," in cell]
    dotted = any("." in cell.rpartition(",")[2] for cell in numbers)
    if given or not commas:
        return None if given == "," and dotted and not commas else given
    if dotted or (all(map(_is_grouped, commas)) and delimiter != ";"):
        cause = f"the comma in {commas[0]} may be a decimal mark or group thousands"
        raise ValueError(f"{cause}. Give the decimal option: --decimal , or --decimal .")
    return ","


def _is_data(cells: list[str], usual: int) -> bool:
    """A broken row must count as data and fail, and not be passed over as a title."""
    numbers = sum(bool(is_number(cell) or _ERROR.match(cell + ",")) for cell in cells)
    are_counts = len(cells) < min(usual, 3) and all(map(str.isdigit, cells))
    if are_counts and (len(cells) == 1 or usual > 4):
        return False
    return numbers > 0 and (2 * numbers >= usual or numbers == len(cells))


def _are_column_numbers(cells: list[str]) -> bool:
    """pandas names unnamed columns 0, 1, 2 and so on."""
    indexed = cells[0] in ("", "Unnamed: 0", "index")
    numbered = cells[indexed:] == list(map(str, range(len(cells) - indexed)))
    if numbered and not indexed and len(cells) <= 3:
        cause = "its first row may be a point, or the column numbers that pandas writes"
        raise ValueError(f"{cause}. Give the header option: --header or --no-header")
    return numbered


def _names(above: list[str], delimiter: str | None, width: int) -> list[str]:
    """The nearest line that names x and y, as units may follow it; or else the nearest."""
    names: list[str] = []
    bare = (re.sub(r"^\s*(#+|//|%) *", "", line) for line in above)
    for at, cells in records(bare, delimiter):
        if len(cells) == width - 1 > 1 and above[at].startswith('"'):
            cells = ["", *cells]  # R leaves the column of row names out of its header.
        fits = len(cells) == width and not is_comment(above[at]) and not names_axes(names)
        if fits or (len(cells) >= width and names_axes(cells)):
            names = cells
    return names


def _are_words(cells: tuple[str, ...]) -> bool:
    numbers = sum(bool(is_number(cell) or _is_marred(cell)) for cell in cells)
    return 2 * numbers < max(sum(map(bool, cells)), 1)


def find_layout(head: str, options: Options) -> Layout:
    lines = [line + "\n" for line in head.split("\n")]
    plain = ["" if is_comment(line) else line for line in lines]
    delimiter = _delimiter(list(filter(str.strip, plain))[-10:])
    rows = dict(records(plain, delimiter))
    if not (counts := Counter(filter(None, (len(_numbers(r)) for r in reversed(rows.values()))))):
        raise ValueError("it has no row of numbers at its start")
    usual = counts.most_common(1)[0][0]
    start = min((at for at, row in rows.items() if _is_data(row, usual)), default=min(rows))
    if all(_numbers(row) for at, row in rows.items() if at < start):
        start += _are_column_numbers(rows[start]) if options.header is None else options.header
    if not (data := [row for at, row in rows.items() if at >= start]):
        raise ValueError("it has a header and no points")
    width = Counter(map(len, data)).most_common(1)[0][0]
    names = _names(lines[:start], delimiter, width)
    if options.header is None and 0 < len(_numbers(names)) < width - 1:
        raise ValueError(f"the header {names} has numbers in it. Give --header if it is no point")
    width = len(names) if names and delimiter else width
    data = [(row + [""] * width)[:width] for row in data]
    decimal = _decimal(_numbers(itertools.chain(*data)), delimiter, options.decimal)
    text = frozenset(at for at, cells in enumerate(zip(*data, strict=True)) if _are_words(cells))
    return Layout(delimiter, decimal, start, width, names[:width], text, data)
