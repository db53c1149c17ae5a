"""Files of bare fixed-size records: TEXMEX vectors and KITTI scans."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_VECS_TYPES = {".fvecs": "<f4", ".bvecs": "u1"}


def read_vecs(path: Path) -> NDArray[Any]:
    """Each record is its dimension as an int32, and then that many values."""
    size, kind = path.stat().st_size, np.dtype(_VECS_TYPES[path.suffix.lower()])
    dim = int(np.fromfile(path, "<i4", count=1)[0]) if size >= 4 else 0
    if dim <= 0 or size % (4 + dim * kind.itemsize):
        raise ValueError(f"{size:,} bytes are no whole number of vectors of dimension {dim:,}")
    records = np.memmap(path, [("dim", "<i4"), ("values", kind, (dim,))], mode="r")
    if (records["dim"] != dim).any():
        raise ValueError("the vectors do not all have one dimension")
    return np.array(records["values"])


def read_kitti(path: Path) -> NDArray[Any]:
    """Each record is x, y, z and intensity as float32."""
    if path.stat().st_size % 16:
        raise ValueError("the size is no multiple of 16 bytes, so this is no whole KITTI scan")
    return np.fromfile(path, "<f4").reshape(-1, 4)[:, :3].copy()
