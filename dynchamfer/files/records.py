"""Files of bare fixed-size records: TEXMEX vectors and KITTI scans."""

from pathlib import Path

import numpy as np

from dynchamfer.files import columns
from dynchamfer.files.options import Options, Rows, check_size

_VECS_TYPES = {".fvecs": "<f4", ".bvecs": "u1"}


def read_vecs(path: Path, options: Options) -> Rows:
    """Each record is its dimension as an int32, and then that many values."""
    size, kind = path.stat().st_size, np.dtype(_VECS_TYPES[path.suffix.lower()])
    dim = int(np.fromfile(path, "<i4", count=1)[0]) if size >= 4 else 0
    if dim <= 0 or size % (4 + dim * kind.itemsize):
        raise ValueError(f"{size:,} bytes are no whole number of vectors of dimension {dim:,}")
    check_size(size // (4 + dim * kind.itemsize) * dim)
    records = np.memmap(path, [("dim", "<i4"), ("values", kind, (dim,))], mode="r")
    if (records["dim"] != dim).any():
        raise ValueError("the vectors do not all have one dimension")
    values = np.array(records["values"])
    return Rows(
        values if options.columns is None else values[:, columns.choose(options.columns, values)]
    )


def read_kitti(path: Path, options: Options) -> Rows:
    """Each record is x, y, z and intensity as float32."""
    if path.stat().st_size % 16:
        raise ValueError("the size is no multiple of 16 bytes, so this is no whole KITTI scan")
    check_size(path.stat().st_size // 4)
    records = np.fromfile(path, "<f4").reshape(-1, 4)
    if (records[:, 3] < 0).any():
        raise ValueError(
            "some intensities are negative, so its records are not KITTI's four floats"
        )
    return Rows(records[:, :3], is_scan=True)
