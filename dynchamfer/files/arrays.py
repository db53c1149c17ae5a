"""Arrays in npy and npz files, which are never unpickled, and what all array formats share."""

import io
import math
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dynchamfer.core.inputs import check_channels_last
from dynchamfer.files import columns
from dynchamfer.files.content import check_claim, check_size
from dynchamfer.files.options import Options, Rows

EVERY_CLOUD = -1  # As `Options.index`.
_MOST_HEADER = 1 << 14  # NumPy refuses over 10,000 bytes.


def npy_shape(file: IO[bytes], size: int) -> tuple[int, ...]:
    """Check the header of an npy file of `size` bytes, and rewind."""
    start = io.BytesIO(file.read(_MOST_HEADER))  # NumPy would set aside any length that it claims.
    is_first = npy.read_magic(start)[0] == 1
    shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(start)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded: save a numeric array")
    check_claim(math.prod(shape), (size - start.tell()) // max(dtype.itemsize, 1), "values")
    file.seek(0)
    return shape


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        npy_shape(file, member.file_size)
        return npy.read_array(file, allow_pickle=False)


def choose_key(
    shapes: dict[str, tuple[int, ...]], records: Collection[str], key: str | None
) -> str:
    listing = ", ".join(f"{name} {shape}" for name, shape in list(shapes.items())[:20])
    if key is not None:
        if key.lstrip("/") not in shapes:
            raise ValueError(f"it has no array {key!r}, but: {listing}")
        return key.lstrip("/")
    tables = [
        name
        for name, shape in shapes.items()
        if name in records or (len(shape) > 1 and shape[-1] > 1)
    ]
    if len(tables or shapes) != 1:
        raise ValueError(
            f"give the key option (--key) to choose among its arrays: {listing or 'none'}"
        )
    return next(iter(tables or shapes))


def as_rows(array: Any, options: Options) -> Rows:
    """`array` may still be on disk."""
    shape: tuple[int, ...] = array.shape
    where: tuple[int, ...] = ()
    if len(shape) == 3 and options.index == EVERY_CLOUD:
        return _whole_stack(array, options)
    if len(shape) == 3:
        index = 0 if options.index is None and shape[0] == 1 else options.index
        if index is None or index >= shape[0]:
            raise ValueError(
                f"it has shape {shape}, a stack of {shape[0]:,} clouds. "
                "Give the index option (--index), from 0, to choose one"
            )
        shape, where = shape[1:], (index,)
    names = array.dtype.names or ()
    if len(shape) != 2 - bool(names):
        raise ValueError(f"it has shape {array.shape}, and points need shape (n, dim)")
    check_size(math.prod(shape))
    values = np.array(array[where])
    if names:
        return from_columns({name: values[name] for name in names}, options, xyz_first=True)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"it holds {values.dtype} values, not real numbers")
    if options.columns is None and shape[0] == 3 and values.shape[1] > 3:
        raise ValueError(
            f"its shape {shape} may be a transposed cloud. Give the columns option "
            "(--columns all) if it is three vectors"
        )
    return from_matrix(values, options)


def _whole_stack(array: Any, options: Options) -> Rows:
    """Values of shape (clouds, n, dim), with one choice of columns for all."""
    count, size, width = array.shape
    check_size(count * size * width)
    if options.columns is None:
        check_channels_last(array.shape, array.shape, ("stack", "stack"), "--columns all")
    rows = as_rows(np.asarray(array).reshape(count * size, width), options)
    return rows._replace(values=rows.values.reshape(count, size, rows.values.shape[1]))


def from_matrix(values: NDArray[Any], options: Options, xyz_first: bool = False) -> Rows:
    if values.size == 0:
        return Rows(values)
    choice = columns.choose(options.columns, values[: columns.SAMPLE_ROWS], xyz_first=xyz_first)
    is_whole = choice.columns == list(range(values.shape[1]))
    return Rows(values if is_whole else values[:, choice.columns], left_out=choice.left_out)


def from_columns(table: dict[str, NDArray[Any]], options: Options, xyz_first: bool = False) -> Rows:
    names, parts = list(table), list(table.values())
    text = [at for at, part in enumerate(parts) if part.dtype.kind not in "biuf" or part.ndim > 1]
    sample = np.zeros((min(len(parts[0]), columns.SAMPLE_ROWS), len(parts)))
    for at in set(range(len(parts))) - set(text):
        sample[:, at] = parts[at][: len(sample)]
    choice = columns.choose(options.columns, sample, names, text, xyz_first)
    for at in set(choice.columns) & set(text):
        raise ValueError(f"its column {names[at]!r} does not hold one real number a row")
    values = np.stack([parts[at] for at in choice.columns], axis=1)
    return Rows(values, names=choice.names, left_out=choice.left_out)


def read_npy(path: Path, options: Options) -> Rows:
    with path.open("rb") as file:
        npy_shape(file, path.stat().st_size)
    return as_rows(np.load(path, mmap_mode="r"), options)


def read_npz(path: Path, options: Options) -> Rows:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if options.key in (None, name) or f"{options.key}.npy" not in archive.namelist():
                with archive.open(member) as file:
                    shapes[name] = npy_shape(file, member.file_size)
        key = choose_key(shapes, (), options.key)
        check_size(math.prod(shapes[key]))
        return as_rows(read_member(archive, key), options)
