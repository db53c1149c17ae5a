"""Files of bare fixed-size records: TEXMEX vectors, and LiDAR frames such as KITTI's."""

from pathlib import Path

import numpy as np

from dynchamfer.core.inputs import Points
from dynchamfer.files import columns
from dynchamfer.files.arrays import from_matrix
from dynchamfer.files.content import check_size, suffix_of
from dynchamfer.files.options import Options, Rows

_VECS_TYPES = {".fvecs": "<f4", ".bvecs": "u1"}
_KITTI_WIDTH, _NUSCENES_WIDTH = 4, 5
_SAMPLE_RECORDS, _FARTHEST_RETURN = 2048, 1e8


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
        values
        if options.columns is None
        else values[:, columns.choose(options.columns, values).columns]
    )


def _is_kitti(values: Points) -> bool:
    """Whether every fourth value looks like an intensity, and the others do not.

    An intensity is from 0 to 1, or on another scale at least not negative. Records of another width
    put values of one kind in several of the four places, or, if it is 8, in every other record.
    """
    if len(values) % _KITTI_WIDTH:
        return False
    records = values.reshape(-1, _KITTI_WIDTH)
    records = records[:: len(records) // _SAMPLE_RECORDS | 1]  # An odd step meets both halves.
    for half in (records[0::2], records[1::2]) if len(records) >= 64 else (records,):
        low, high = np.fmin.reduce(half), np.fmax.reduce(half)
        like_intensity = (low >= 0) & (high <= (1 if high[3] <= 1 else np.inf))
        if like_intensity.tolist() != [False, False, False, True]:
            return False
    return not (np.isfinite(records) & (abs(records) > _FARTHEST_RETURN)).any()


def read_floats(path: Path, options: Options) -> Rows:
    """Each record is some float32 values, which start with x, y and z. Nothing says how many."""
    size = path.stat().st_size
    check_size(size // 4)
    values = np.fromfile(path, "<f4")
    width = options.width or (_NUSCENES_WIDTH if suffix_of(path) == ".pcd.bin" else None)
    if width is None and (size < 4 or not _is_kitti(values)):
        raise ValueError(
            "it does not look like a KITTI frame of x, y, z and intensity, and it has no header. "
            "Give the width option (--width): how many float32 values a point has"
        )
    width = width or _KITTI_WIDTH
    if size % (4 * width):
        raise ValueError(f"{size:,} bytes are no whole number of points of {width} float32 values")
    records = values.reshape(-1, width)
    if options.width is None and options.columns is None:
        return Rows(records[:, :3], is_scan=True)
    return from_matrix(records, options, xyz_first=True)._replace(is_scan=True)
