"""Works out a text table's delimiter, decimal mark, header and first row from its first lines."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from dynchamfer.files.columns import names_axes
from dynchamfer.files.options import Options

# Spreadsheets write #N/A, #DIV/0!, #WERT! or ### for a value that they lack.
_ERROR = re.compile(r"#(N/?[ABDV]\b|\W?[A-Z][A-Z/0.]*[!?](?! *[^\W\d])|#+(?=[,;|\t]))")
_DELIMITERS = ("\t", ";", ",", "|", None)  # None is any run of spaces and tabs.
_NUMBER = re.compile(r"[+-]?((\d+([.,]\d+)?\.?|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.I | re.A)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


class Layout(NamedTuple):
    delimiter: str | None
    comma: str | None  # What a comma within a number becomes, if there are any.
    start: int  # The first line of data, from 0.
    names: list[str] | None
    rows: list[list[str]]  # The first few, all of one width.


def split(line: str, delimiter: str | None) -> list[str]:
    """The cells, without any empty ones at the end."""
    if '"' in line:
        text = line if delimiter else " ".join(line.split())
        cells = next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell))


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "%")) and not _ERROR.match(line.lstrip())


def _numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _delimiter(lines: list[str]) -> str | None:
    def merit(delimiter: str | None) -> tuple[int, int]:
        cells = [cell for line in lines for cell in split(line, delimiter) if is_number(cell)]
        return sum(len(cell.replace(",", "")) for cell in cells), len(cells)

    return max(_DELIMITERS, key=merit)


def _comma(rows: list[list[str]], delimiter: str | None, decimal: str | None) -> str | None:
    if decimal is not None:
        return "." if decimal == "," else ""
    numbers = [cell for row in rows for cell in row if is_number(cell)]
    commas = [cell for cell in numbers if "," in cell]
    if not commas:
        return None
    may_group = all(map(_GROUPED.fullmatch, commas)) and delimiter != ";"
    if may_group or any("." in cell for cell in numbers):
        raise ValueError(
            f"the comma in {commas[0]} may be a decimal mark or group thousands. "
            "Give the decimal option: --decimal , or --decimal ."
        )
    return "."


def _is_data(cells: list[str], usual: int) -> bool:
    """A broken row must count as data and fail, and not be passed over as a title."""
    numbers = _numbers(cells) + sum(bool(_ERROR.match(cell + ",")) for cell in cells)
    are_counts = len(cells) < min(usual, 3) and all(map(str.isdigit, cells))
    if are_counts and (len(cells) == 1 or usual > 4):
        return False
    return numbers > 0 and (2 * numbers >= usual or numbers == len(cells))


def _is_header(cells: list[str], header: bool | None, line: int) -> bool:
    """For a first row that has numbers. pandas names unnamed columns 0, 1, 2 and so on."""
    if header is not None:
        return header
    indexed = cells[0] in ("", "Unnamed: 0", "index")
    if cells[indexed:] != list(map(str, range(len(cells) - indexed))):
        return False
    if not indexed and len(cells) <= 3:
        raise ValueError(
            f"line {line + 1} may be a point, or the column numbers that pandas writes. "
            "Give the header option: --header or --no-header"
        )
    return True


def _names(above: list[str], delimiter: str | None, width: int) -> list[str] | None:
    """The nearest line that names x and y, as units may follow it; or else the nearest."""
    candidates = []
    for line in reversed(above):
        cells = split(re.sub(r"^\s*(#+|//|%) *", "", line), delimiter)
        commented = is_comment(line)
        # R leaves the column of row names out of its header.
        cells = ["", *cells] if len(cells) == width - 1 > 1 and line.startswith('"') else cells
        if names_axes(cells) and len(cells) >= width:
            return cells
        if len(cells) == width and not commented:
            candidates.append(cells)
    return candidates[0] if candidates else None


def find_layout(lines: list[str], options: Options) -> Layout:
    plain = {at: line for at, line in enumerate(lines) if not is_comment(line)}
    delimiter = _delimiter([line for line in plain.values() if line.strip()][-20:])
    cells = {at: row for at, line in plain.items() if (row := split(line, delimiter))}
    counts = Counter(reversed([count for count in map(_numbers, cells.values()) if count]))
    if not counts:
        raise ValueError(
            "it has no row of numbers" + f" in its first {len(lines)} lines" * (len(lines) > 99)
        )
    usual = counts.most_common(1)[0][0]
    start = next(at for at, row in cells.items() if _is_data(row, usual))
    named_above = any(not _numbers(row) for at, row in cells.items() if at < start)
    if not named_above and _is_header(cells[start], options.header, start):
        start += 1
    rows = [row for at, row in cells.items() if at >= start]
    if not rows:
        raise ValueError("it has a header and no points")
    width = Counter(map(len, rows)).most_common(1)[0][0]
    names = _names(lines[:start], delimiter, width)
    if names and options.header is None and 0 < _numbers(names) < width - 1:
        raise ValueError(f"the header {names} has numbers in it. Give --header if it is no point")
    width = len(names) if names and delimiter else width
    rows = [(row + [""] * width)[:width] for row in rows]
    return Layout(
        delimiter, _comma(rows, delimiter, options.decimal), start, names and names[:width], rows
    )
