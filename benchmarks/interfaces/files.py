"""The readers, `save` and `load`, beside the one library call that checks nothing."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import laspy
import numpy as np
import pandas as pd
import trimesh
from pypcd4 import PointCloud

import dynchamfer as dc
from benchmarks.harness import Race
from dynchamfer.core.inputs import Points


def _write_hdf5(path: Path, points: Points) -> None:
    with h5py.File(path, "w") as file:
        file["points"] = points


def _read_hdf5(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["points"][:]


def _write_las(path: Path, points: Points) -> None:
    scan = laspy.create()
    scan.x, scan.y, scan.z = 100 * points.T
    scan.write(path)


def _write_mesh(path: Path, points: Points) -> None:
    faces = np.arange(len(points) // 3 * 3).reshape(-1, 3)
    trimesh.Trimesh(points, faces, process=False).export(path)


def _write_records(path: Path, points: Points) -> None:
    """Three coordinates after their count for fvecs, and before an intensity for KITTI."""
    np.insert(points.view(np.int32), 3 * (path.suffix == ".bin"), 3, axis=1).tofile(path)


_Format = tuple[Callable[[Path, Points], Any], str, Callable[[Path], Any]]
_FORMATS: dict[str, _Format] = {
    "npy": (np.save, "`np.load`", np.load),
    "npz": (np.savez, "`np.load`", lambda path: np.load(path)["arr_0"]),
    "h5": (_write_hdf5, "h5py", _read_hdf5),
    "csv": (
        partial(np.savetxt, fmt="%.6f", delimiter=",", header="x,y,z", comments=""),
        "pandas",
        lambda path: pd.read_csv(path).to_numpy(),
    ),
    "xyz": (partial(np.savetxt, fmt="%.6f"), "`np.loadtxt`", np.loadtxt),
    "pcd": (
        lambda path, points: PointCloud.from_xyz_points(points).save(path),
        "pypcd4",
        lambda path: PointCloud.from_path(path).numpy(),
    ),
    "stl": (_write_mesh, "trimesh, merging corners", trimesh.load),
    **dict.fromkeys(("las", "laz"), (_write_las, "laspy", lambda path: laspy.read(path).xyz)),
    **dict.fromkeys(
        ("ply", "obj", "off"), (_write_mesh, "trimesh", partial(trimesh.load, process=False))
    ),
    **dict.fromkeys(
        ("fvecs", "bin"),
        (
            _write_records,
            "`np.fromfile`",
            lambda path: np.fromfile(path, "f4").reshape(-1, 4)[:, 1:].copy(),
        ),
    ),
}


def _saved_state(folder: Path, points: Points) -> Iterator[Race]:
    tracker, state, bare = dc.DynamicChamfer(3), folder / "state", folder / "bare.npz"
    ids, size = tracker.insert_a(points), f"{len(points):,} points"
    save = partial(np.savez, bare, ids, points)
    yield Race(f"`save`, {size}", partial(tracker.save, state), "`np.savez`, with no sync", save)
    yield Race(f"`load`, {size}", partial(dc.load, state), "`np.load`", lambda: dict(np.load(bare)))


def races(folder: Path, rng: np.random.Generator) -> Iterator[Race]:
    for size in (99, 300_000):
        points = rng.random((size, 3), np.float32) - 0.5  # About the origin, as a scan is.
        for suffix, (write, baseline, read) in _FORMATS.items():
            if size > 99 or suffix in ("npy", "csv", "ply"):
                write(path := folder / f"points.{suffix}", points)
                task = f"Read {suffix}, {size:,} points"
                yield Race(task, partial(dc.read_points, path), baseline, partial(read, path))
        yield from _saved_state(folder, points)
