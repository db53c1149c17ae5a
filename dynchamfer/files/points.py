"""`read_points`: one call for every kind of point file."""

import os
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynchamfer.core.blame import is_our_fault
from dynchamfer.core.inputs import Ids, Points, as_count, as_floats, check_choice, check_coordinates
from dynchamfer.files import arrays, meshes, records, scans, tables
from dynchamfer.files.options import Columns, Options, Rows

MAX_SAMPLE = 20_000_000

READERS: dict[str, Callable[[Path, Options], Rows]] = {
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    **dict.fromkeys((".h5", ".hdf5"), arrays.read_hdf5),
    **dict.fromkeys((".fvecs", ".bvecs"), records.read_vecs),
    ".bin": records.read_kitti,
    **dict.fromkeys(tables.SUFFIXES, tables.read_table),
    ".ply": meshes.read_ply,
    ".obj": meshes.read_obj,
    ".off": meshes.read_off,
    ".stl": meshes.read_stl,
    ".pcd": scans.read_pcd,
    **dict.fromkeys((".las", ".laz"), scans.read_las),
}


class PointFile(NamedTuple):
    """`dropped` lists the rows of a scan that were NaN, which means "no return"."""

    points: Points
    dropped: Ids


def read_point_file(
    path: str | os.PathLike[str],
    *,
    columns: Columns = None,
    header: bool | None = None,
    decimal: str | None = None,
    key: str | None = None,
    index: int | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> PointFile:
    """Read the points of a file, whose suffix gives its format.

    A file that could be read in two ways raises a ValueError that names the option to give. An
    option that a format has no use for is ignored.

    Args:
        columns: Of a table or an array: names, positions from 0, "0-2", "1-" or "all".
        header: Whether a table's first row of numbers names its columns.
        decimal: A table's decimal mark, "." or ",".
        key: The array to take from an npz or HDF5 file.
        index: The cloud to take from an array of shape (clouds, n, dim).
        sample: Draw so many points from a mesh's faces, by area, in place of its vertices.
        seed: For those draws.
    """
    if decimal is not None:
        check_choice(decimal, "decimal", (".", ","))
    index = None if index is None else as_count(index, "index", 0)
    sample = None if sample is None else as_count(sample, "sample", 1, MAX_SAMPLE)
    options = Options(
        columns, header, decimal, key, index, sample, as_count(seed, "seed", 0, 2**128)
    )
    file = Path(path)
    size = file.stat().st_size
    try:
        if not file.is_file() or size == 0:
            raise ValueError("it is empty" if file.is_file() else "it is not a file")
        if file.suffix.lower() not in READERS:
            raise ValueError(f"its suffix is none of {' '.join(READERS)}")
        return _checked(READERS[file.suffix.lower()](file, options))
    except (PermissionError, ImportError, MemoryError):
        raise
    except Exception as error:
        if is_our_fault(error):
            raise
        if isinstance(error, UnicodeDecodeError):
            raise ValueError(f"{file}: it is not UTF-8 text. Save it again as UTF-8") from None
        if isinstance(error, ValueError):
            raise ValueError(f"{file}: {error}") from None
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"{file}: it is damaged, or is no {file.suffix} file ({cause})") from error


def read_points(path: str | os.PathLike[str], **options: Any) -> Points:
    """The (n, dim) points of a file, as float32 or float64. Options are `read_point_file`'s."""
    return read_point_file(path, **options).points


def _checked(rows: Rows) -> PointFile:
    points, dropped = as_floats(rows.values, "it"), np.empty(0, np.int64)
    if rows.is_scan and points.size:
        dropped = np.flatnonzero(np.isnan(points[:, 0]))
        dropped = dropped[np.isnan(points[dropped]).all(axis=1)]
        points[dropped] = 0  # So that an error names the file's own row.
    if points.size == 0 or len(dropped) == len(points):
        raise ValueError("it has no points")
    check_coordinates(points, "points")
    return PointFile(np.delete(points, dropped, axis=0) if len(dropped) else points, dropped)


def point_files(folder: Path) -> list[Path]:
    """The point files in and beneath a folder, less hidden ones. Frame 2 sorts before frame 10."""

    def natural(path: Path) -> tuple[list[Any], Path]:
        pieces = re.split(r"([0-9]+\.[0-9]+(?=\.\w+$)|[0-9]+)", path.relative_to(folder).as_posix())
        return [Decimal(piece) if at % 2 else piece for at, piece in enumerate(pieces)], path

    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in READERS
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise ValueError(f"{folder}: it has no point files")
    return sorted(found, key=natural)
