"""A file's bytes, and checks of what its header claims against them."""

import codecs
import gzip
import io
import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Content = bytes | mmap.mmap

# 16 GiB of float64.
MAX_VALUES = 2**31


def suffix_of(path: Path) -> str:
    """In lower case. ".xyz.gz" and ".pcd.bin" count as one suffix."""
    last, both = path.suffix.lower(), "".join(path.suffixes[-2:]).lower()
    return both if last == ".gz" or both == ".pcd.bin" else last


def read_bytes(path: Path) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.read().removeprefix(codecs.BOM_UTF8)


def mapped(path: Path) -> Content:
    """With no copy unless it is gzipped, and so with any BOM."""
    if path.suffix.lower() == ".gz":
        return read_bytes(path)
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def decode(content: bytes) -> str:
    """Numbers are ASCII, so a comment or a name in another encoding does no harm."""
    if b"\0" in content:
        raise ValueError("it is not UTF-8 text. Save it again as UTF-8")
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace").read()


def to_columns(lines: list[str], columns: Sequence[int] = (0, 1, 2)) -> NDArray[Any]:
    """Some of the numbers in each line, as float64."""
    try:
        # NumPy warns of no rows and skips blank ones. So one row is added, and all are counted.
        values = np.loadtxt([*lines, "0 " * (max(columns) + 1)], usecols=columns, ndmin=2)[:-1]
    except ValueError as error:
        raise ValueError(f"a vertex lacks a plain number: {error}") from None
    if len(values) != len(lines):
        raise ValueError("a vertex has no coordinates")
    return values


def check_claim(claimed: int, held: int, what: str = "points") -> None:
    if not 0 <= claimed <= held:
        raise ValueError(f"its header claims {claimed:,} {what}, which the file does not hold")


def check_rest(rest: bytes | memoryview, record: int) -> None:
    """Padding may follow the data. Whole records there mean that the header is wrong."""
    if rest and record and len(rest) % record == 0 and bytes(rest).strip(b"\0 \t\r\n"):
        raise ValueError(f"it has {len(rest):,} bytes of records that its header does not count")


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise ValueError(f"its {values:,} values are past the limit of {MAX_VALUES:,}")
