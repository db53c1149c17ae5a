"""`read_points`: one call for every kind of point file."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dynchamfer.core.blame import is_our_fault
from dynchamfer.core.inputs import Ids, Points, as_count, as_floats, check_choice, check_coordinates
from dynchamfer.files import (
    arrays,
    gltf,
    hdf5,
    las,
    meshes,
    parquet,
    pcd,
    ply,
    records,
    tables,
    tensors,
)
from dynchamfer.files.columns import plain
from dynchamfer.files.content import suffix_of
from dynchamfer.files.faces import triangulate
from dynchamfer.files.options import Columns, Options, Rows
from dynchamfer.static.surface import DEFAULT_SAMPLES, MAX_SAMPLES, MAX_SEED, Surface

_Reader = Callable[[Path, Options], Rows]
_TEXT_READERS: dict[str, _Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), tables.read_table),
    **dict.fromkeys(
        (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc"), partial(tables.read_table, is_scan=True)
    ),
    ".ply": ply.read_ply,
    ".obj": meshes.read_obj,
    ".off": meshes.read_off,
    ".stl": meshes.read_stl,
    ".pcd": pcd.read_pcd,
}
READERS: dict[str, _Reader] = {
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    **dict.fromkeys((".h5", ".hdf5"), hdf5.read_hdf5),
    ".pt": tensors.read_tensor,
    ".parquet": parquet.read_parquet,
    **dict.fromkeys((".fvecs", ".bvecs"), records.read_vecs),
    **dict.fromkeys((".bin", ".pcd.bin"), records.read_floats),
    **dict.fromkeys((".las", ".laz"), las.read_las),
    **dict.fromkeys((".glb", ".gltf"), gltf.read_gltf),
    **_TEXT_READERS,
    **{f"{suffix}.gz": reader for suffix, reader in _TEXT_READERS.items()},
}
_OPTIONAL_LIBRARIES = ("pyarrow", "torch", "DracoPy")


@dataclass(frozen=True, eq=False)
class PointFile:
    """What a file held. It unpacks as `points, dropped`.

    Attributes:
        points: Of shape (n, dim), as float32 or float64.
        dropped: The rows of a scan that are no points: those with no return, and withheld ones.
        names: The coordinates' names, if the file has them and the caller chose no columns.
        left_out: The columns that the reader took for no coordinates, by name or position.
        faces: If asked for, and the file has any: triangles, as rows of the points.
        normals: If asked for, one for each point.
        is_sample: Whether the points were drawn from faces.

    >>> points, dropped = PointFile(np.zeros((5, 3)), dropped=np.array([2]))
    >>> points.shape, dropped
    ((5, 3), array([2]))
    """

    points: Points
    dropped: Ids
    names: tuple[str, ...] | None = None
    left_out: tuple[str, ...] = ()
    faces: Ids | None = None
    normals: Points | None = None
    is_sample: bool = False

    def __iter__(self) -> Iterator[Any]:
        return iter((self.points, self.dropped))


def read_point_file(
    path: str | os.PathLike[str],
    *,
    columns: Columns = None,
    header: bool | None = None,
    decimal: str | None = None,
    key: str | None = None,
    index: int | None = None,
    width: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    faces: bool = False,
    normals: bool = False,
) -> PointFile:
    """Read the points of a file, whose suffix gives its format.

    A file that could be read in two ways raises a ValueError that names the option to give. An
    option that a format has no use for is ignored.

    Args:
        columns: Of a table or an array: names, positions from 0, "0-2", "1-" or "all".
        header: Whether a table's first row of numbers names its columns.
        decimal: A table's decimal mark, "." or ",".
        key: The array to take from an npz, HDF5 or pt file, or the list column of a Parquet file.
        index: The cloud to take from an array of shape (clouds, n, dim).
        width: How many float32 values each point of a .bin file has.
        sample: Draw so many points from a mesh's faces, by area, in place of its vertices.
        seed: For those draws.
        faces: Give a mesh's faces too, cut into triangles.
        normals: Give the points' normals too, unless it gives faces. It is an error to have none.

    >>> from tempfile import NamedTemporaryFile
    >>> with NamedTemporaryFile("w", suffix=".csv", delete_on_close=False) as file:
    ...     print("x,y,z,intensity", "1,2,3,80", sep="\\n", file=file, flush=True)
    ...     found = read_point_file(file.name)
    >>> found.points, found.left_out
    (array([[1., 2., 3.]]), ('intensity',))
    """
    if decimal is not None:
        check_choice(decimal, "decimal", (".", ","))
    index = None if index is None else as_count(index, "index", 0)
    sample = None if sample is None else as_count(sample, "sample", 1, MAX_SAMPLES)
    width = None if width is None else as_count(width, "width", 1)
    seed = as_count(seed, "seed", 0, MAX_SEED)
    file, options = Path(path), Options(columns, header, decimal, key, index, width)
    with _reading(file, options) as rows:
        polygons = rows.faces() if rows.faces and (faces or sample) else None
        triangles = triangulate(rows.values, polygons) if polygons else np.empty((0, 3), np.int64)
        points, dropped = _checked(rows)
        if len(dropped):
            points = np.delete(points, dropped, axis=0)
        found = PointFile(points, dropped, rows.names, rows.left_out)
        if len(triangles):
            found = replace(found, faces=triangles - dropped.searchsorted(triangles))
        if sample and found.faces is not None:
            surface = Surface(points, found.faces, samples=sample, seed=seed)
            own = surface.normals if normals else None
            return PointFile(surface.cloud.points, dropped[:0], normals=own, is_sample=True)
    if normals and found.faces is None:
        return replace(found, normals=_read_normals(file, options, found))
    return found


def read_points(path: str | os.PathLike[str], **options: Any) -> Points:
    """The (n, dim) points of a file, as float32 or float64. Options are `read_point_file`'s.

    >>> from tempfile import NamedTemporaryFile
    >>> with NamedTemporaryFile(suffix=".npy", delete_on_close=False) as file:
    ...     np.save(file.name, [[1, 2, 3, 80]])
    ...     read_points(file.name, columns="0-2")
    array([[1., 2., 3.]])
    """
    return read_point_file(path, **options).points


def read_surface(
    path: str | os.PathLike[str], *, samples: int = DEFAULT_SAMPLES, seed: int = 0
) -> Surface:
    """The `Surface` of a PLY, OBJ, OFF, STL or glTF file. Polygons are cut into triangles.

    Args:
        samples, seed: As for `Surface`.

    >>> from tempfile import NamedTemporaryFile
    >>> lines = "v 0 0 0", "v 2 0 0", "v 2 2 0", "v 0 2 0", "f 1 2 3 4"
    >>> with NamedTemporaryFile("w", suffix=".obj", delete_on_close=False) as file:
    ...     print(*lines, sep="\\n", file=file, flush=True)
    ...     read_surface(file.name, samples=500)
    <Surface of 2 triangles, 500 samples>
    """
    found = read_point_file(path, faces=True)
    if found.faces is None:
        raise ValueError(f"{path}: it has no faces. Read it with read_points")
    return Surface(found.points, found.faces, samples=samples, seed=seed)


def _read_normals(file: Path, options: Options, found: PointFile) -> Points:
    """Each format's own place for them. One that is not finite becomes zero."""
    suffix = suffix_of(file).removesuffix(".gz")
    named = [name for name in found.left_out if re.fullmatch("(n|normals?)[xyz]", plain(name))]
    if suffix in (".ply", ".pcd"):
        options = replace(options, normals=True)
    elif len(named) == 3 or suffix == ".xyzn":
        options = replace(options, columns=sorted(named, key=plain) or "3-5")
    elif suffix in (".npz", ".h5", ".hdf5", ".pt"):
        options = replace(options, key="normals", columns=None)
    else:
        raise ValueError(f"{file}: it has no faces, and no normals named nx, ny and nz")
    with _reading(file, options) as rows:
        normals = as_floats(rows.values, "it")
        if normals.shape != (len(found.points) + len(found.dropped), found.points.shape[1]):
            raise ValueError(f"its normals have shape {normals.shape}, unlike its points")
        normals[~np.isfinite(normals).all(axis=1)] = 0
        return np.delete(normals, found.dropped, axis=0)


@contextmanager
def _reading(file: Path, options: Options) -> Iterator[Rows]:
    """Whatever is wrong with the file, here or in the block, is a ValueError that names it."""
    size, suffix = file.stat().st_size, suffix_of(file)
    try:
        if not file.is_file() or size == 0:
            raise ValueError("it is empty" if file.is_file() else "it is not a file")
        if suffix not in READERS:
            known = " ".join(each for each in READERS if not each.endswith(".gz"))
            raise ValueError(f"its suffix is none of {known}, or that of a text format and .gz")
        with np.errstate(all="ignore"):  # What is not finite is dropped or refused in the end.
            yield READERS[suffix](file, options)
    except ImportError as error:
        if (name := (error.name or "").partition(".")[0]) not in _OPTIONAL_LIBRARIES:
            raise
        message = f"{file}: reading it needs {name}. Install that with: pip install {name}"
        raise ModuleNotFoundError(message, name=name) from None
    except (PermissionError, MemoryError):
        raise
    except Exception as error:
        if is_our_fault(error):
            raise
        if isinstance(error, ValueError) and not isinstance(error, UnicodeError):
            raise ValueError(f"{file}: {error}") from None
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"{file}: it is damaged, or is no {suffix} file ({cause})") from error


def _checked(rows: Rows) -> tuple[Points, Ids]:
    """Every row, and which to drop."""
    points, dropped = as_floats(rows.values, "it"), np.empty(0, np.int64)
    if rows.is_scan and not (finite := np.isfinite(points)).all():
        dropped = np.flatnonzero(~finite.all(axis=1))
        points[dropped] = 0  # So that an error names the file's own row.
    if points.size == 0 or len(dropped) == len(points):
        raise ValueError("it has no points")
    check_coordinates(points, "points")
    return points, dropped


def read_clouds(path: Path, **options: Any) -> list[PointFile]:
    """Each cloud of an array of shape (clouds, n, dim), or the one of any other file."""
    if suffix_of(path) not in (".npy", ".npz", ".h5", ".hdf5", ".pt"):
        return [read_point_file(path, **options)]
    chosen = Options(options.get("columns"), key=options.get("key"), index=arrays.EVERY_CLOUD)
    with _reading(path, chosen) as rows:
        points, dropped = _checked(rows)
        clouds = points if points.ndim == 3 else [points]
        return [PointFile(cloud, dropped, rows.names, rows.left_out) for cloud in clouds]


def point_files(folder: Path) -> list[Path]:
    """The point files in and beneath a folder, less hidden ones. Frame 2 sorts before frame 10."""

    def natural(path: Path) -> tuple[list[Any], Path]:
        pieces = re.split(r"([0-9]+\.[0-9]+(?=\.\w+$)|[0-9]+)", path.relative_to(folder).as_posix())
        return [Decimal(piece) if at % 2 else piece for at, piece in enumerate(pieces)], path

    found = [
        path
        for path in folder.rglob("*")
        if suffix_of(path) in READERS
        and path.is_file()
        and not (path.suffix == ".bin" and path.with_suffix(".gltf").exists())  # Its buffer.
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise ValueError(f"{folder}: it has no point files")
    return sorted(found, key=natural)
