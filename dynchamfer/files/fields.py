"""Writes points with a distance and a colour each, as CloudCompare and MeshLab show them."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dynchamfer.core.atomic import replacing
from dynchamfer.core.inputs import Floats, Points

SUFFIXES = (".ply", ".las", ".laz")
Colours = NDArray[np.uint8]

# CloudCompare makes a field of each property that starts with scalar_. MeshLab's field is quality.
_PLY_PROPERTIES = {
    **dict.fromkeys("xyz", "double"),
    **dict.fromkeys(("red", "green", "blue"), "uchar"),
    **dict.fromkeys(("scalar_distance", "quality"), "float"),
}
_PLY_TYPES = {"double": "<f8", "uchar": "u1", "float": "<f4"}
_LAS_STEPS = 2e9  # Of its 32-bit coordinates.


def _write_ply(path: Path, points: Floats, distances: Floats, colours: Colours) -> None:
    record = [(name, _PLY_TYPES[kind]) for name, kind in _PLY_PROPERTIES.items()]
    properties = "".join(f"property {kind} {name}\n" for name, kind in _PLY_PROPERTIES.items())
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}"
    with path.open("wb") as file:
        file.write(f"{header}end_header\n".encode())
        np.rec.fromarrays([*points.T, *colours.T, distances, distances], dtype=record).tofile(file)


def _write_las(path: Path, points: Floats, distances: Floats, colours: Colours) -> None:
    import laspy

    header = laspy.LasHeader(version="1.4", point_format=7)
    header.add_extra_dim(laspy.ExtraBytesParams("distance", np.float64))
    header.offsets, extent = points.min(axis=0), np.ptp(points, axis=0).max() or 1.0
    header.scales = np.full(3, 10.0 ** math.ceil(math.log10(extent / _LAS_STEPS)))
    scan = laspy.LasData(header)
    scan.x, scan.y, scan.z = points.T
    scan.red, scan.green, scan.blue = colours.T.astype(np.uint16) * 257
    scan.return_number = scan.number_of_returns = np.ones(len(points), np.uint8)
    scan.distance = distances
    scan.write(path)


def write_field(path: Path, points: Points, distances: Floats, colours: Colours) -> None:
    """For up to three dimensions. The suffix gives the format."""
    padded = np.zeros((len(points), 3))
    padded[:, : points.shape[1]] = points
    write = _write_ply if path.suffix.lower() == ".ply" else _write_las
    with replacing(path) as scratch:
        write(scratch, padded, distances, colours)
