"""Arrays in npy, npz and HDF5 files. Nothing is unpickled."""

import math
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from dynchamfer.files import columns
from dynchamfer.files.options import Options, Rows, check_claim, check_size

_SAMPLE_ROWS = 200


def npy_shape(file: IO[bytes], size: int) -> tuple[int, ...]:
    """Check the header of an npy file of `size` bytes, and rewind."""
    read_header = (
        npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    )
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded: save a numeric array")
    check_claim(math.prod(shape), (size - file.tell()) // max(dtype.itemsize, 1), "values")
    file.seek(0)
    return shape


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        npy_shape(file, member.file_size)
        return npy.read_array(file, allow_pickle=False)


def _choose_key(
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


def _as_rows(array: Any, options: Options) -> Rows:
    """`array` may still be on disk."""
    shape: tuple[int, ...] = array.shape
    where: tuple[int, ...] = ()
    if len(shape) == 3:
        index = 0 if options.index is None and shape[0] == 1 else options.index
        if index is None or index >= shape[0]:
            raise ValueError(
                f"it has shape {shape}, a stack of {shape[0]:,} clouds. "
                "Give the index option (--index), from 0, to choose one"
            )
        shape, where = shape[1:], (index,)
    names = list(array.dtype.names or ()) or None
    if len(shape) != 2 - bool(names):
        raise ValueError(f"it has shape {array.shape}, and points need shape (n, dim)")
    check_size(math.prod(shape))
    values = np.array(array[where])
    values = structured_to_unstructured(values) if names else values
    if values.dtype.kind not in "biuf":
        raise ValueError(f"it holds {values.dtype} values, not real numbers")
    if options.columns is None and shape[0] == 3 and values.shape[1] > 3:
        raise ValueError(
            f"its shape {shape} may be a transposed cloud. Give the columns option "
            "(--columns all) if it is three vectors"
        )
    chosen = columns.choose(options.columns, values[:_SAMPLE_ROWS], names, xyz_first=bool(names))
    return Rows(values if chosen == list(range(values.shape[1])) else values[:, chosen])


def read_npy(path: Path, options: Options) -> Rows:
    with path.open("rb") as file:
        npy_shape(file, path.stat().st_size)
    return _as_rows(np.load(path, mmap_mode="r"), options)


def read_npz(path: Path, options: Options) -> Rows:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if options.key in (None, name) or f"{options.key}.npy" not in archive.namelist():
                with archive.open(member) as file:
                    shapes[name] = npy_shape(file, member.file_size)
        key = _choose_key(shapes, (), options.key)
        check_size(math.prod(shapes[key]))
        return _as_rows(read_member(archive, key), options)


def read_hdf5(path: Path, options: Options) -> Rows:
    import h5py

    with h5py.File(path) as file:
        found: dict[str, Any] = {}
        file.visititems(
            lambda name, item: found.update({name: item} if isinstance(item, h5py.Dataset) else {})
        )
        records = [name for name, item in found.items() if item.dtype.names]
        dataset = found[
            _choose_key(
                {name: item.shape or () for name, item in found.items()}, records, options.key
            )
        ]
        # HDF5 makes up zeros for whatever was never written.
        if dataset.chunks:
            needed = math.prod(
                -(-size // step) for size, step in zip(dataset.shape, dataset.chunks, strict=True)
            )
            check_claim(needed, dataset.id.get_num_chunks(), "chunks")
        elif not dataset.is_virtual:
            check_claim(dataset.size, dataset.id.get_storage_size(), "values")
        return _as_rows(dataset, options)
