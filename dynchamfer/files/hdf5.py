"""Arrays in HDF5 files."""

import math
from pathlib import Path
from typing import Any

from dynchamfer.files.arrays import as_rows, choose_key
from dynchamfer.files.content import check_claim, check_size
from dynchamfer.files.options import Options, Rows

_DEEPEST_SOURCE = 8


def _check_sources(dataset: Any, depth: int) -> None:
    import h5py

    sources, own = dataset.virtual_sources(), Path(dataset.file.filename)
    if sum(source.vspace.get_select_npoints() for source in sources) < dataset.size:
        raise ValueError("part of its virtual array has no source")
    for source in sources:
        beside = own if source.file_name == "." else own.parent / source.file_name
        path = beside if beside.exists() else Path(source.file_name)
        missing = f"the source {source.dset_name!r} in {path} of its virtual array is missing"
        if not path.is_file() or depth > _DEEPEST_SOURCE:
            raise ValueError(missing)
        with h5py.File(path) as file:
            if not isinstance(found := file.get(source.dset_name), h5py.Dataset):
                raise ValueError(missing)
            check_claim(source.vspace.get_select_npoints(), found.size or 0, "values in a source")
            _check_written(found, depth + 1)


def _check_written(dataset: Any, depth: int = 0) -> None:
    """HDF5 makes up a fill value, usually 0, for whatever was never written."""
    if dataset.is_virtual:
        _check_sources(dataset, depth)
    elif dataset.chunks:
        steps = zip(dataset.shape, dataset.chunks, strict=True)
        needed = math.prod(-(-size // step) for size, step in steps)
        check_claim(needed, dataset.id.get_num_chunks(), "chunks")
        check_size(math.prod(dataset.chunks))
    elif dataset.external:
        raise ValueError("its array is stored in other files. Copy it into one with h5repack")
    else:
        held = min(dataset.id.get_storage_size(), Path(dataset.file.filename).stat().st_size)
        check_claim(dataset.size or 0, held // max(dataset.id.get_type().get_size(), 1), "values")


def _datasets(file: Any) -> dict[str, Any]:
    """By their links: `visititems` measures each group's index, for ever if that has a loop."""
    import h5py

    names: list[str] = []
    file.visit_links(names.append)
    own = [name for name in names if isinstance(file.get(name, getlink=True), h5py.HardLink)]
    first_names = {file[name]: name for name in reversed(own)}
    return {n: item for item, n in reversed(first_names.items()) if isinstance(item, h5py.Dataset)}


def read_hdf5(path: Path, options: Options) -> Rows:
    import h5py

    with h5py.File(path) as file:
        found = _datasets(file)
        records = [name for name, item in found.items() if item.dtype.names]
        shapes = {name: item.shape or () for name, item in found.items()}
        dataset = found[choose_key(shapes, records, options.key)]
        _check_written(dataset)
        rows = as_rows(dataset, options)
        fill = dataset.fillvalue if dataset.dtype.kind in "iuf" else 0
        if fill and (rows.values == fill).all(axis=1).any():
            raise ValueError(f"some rows were never written: they hold its fill value, {fill}")
        return rows
