"""`Surface` beside the peers, and how its cost grows. The answers must agree.

`PEER_PYTHONS` lists other interpreters, as PATH does, for peers that this one lacks.
"""

import json
import math
import os
import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import dynchamfer as dc
from benchmarks import harness
from benchmarks.surface_peers import CHECKED, PEERS
from benchmarks.timing import Row, best_seconds, print_table
from datasets.sources import Folders, find
from dynchamfer.core.inputs import Floats, Ids

Mesh = tuple[Any, Any]
_POINTS, _TRIANGLES = 100_000, 500_000
_PLACES = ("near", "around", "far")
_SCAN_GRID = 400, 512


def _cut_grid(grid: Ids) -> Ids:
    """Two triangles for each square of a grid of vertices, in which -1 is a hole."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return faces[faces.min(axis=1) >= 0]


def torus(triangles: int) -> Mesh:
    rings = round(math.sqrt(triangles / 5))
    shape = triangles // 2 // rings, rings
    around, through = 2 * np.pi * np.indices(shape) / np.reshape(shape, (2, 1, 1))
    radius = 1 + 0.35 * np.cos(through)
    axes = radius * np.cos(around), radius * np.sin(around), 0.35 * np.sin(through)
    grid = np.pad(np.arange(math.prod(shape)).reshape(shape), (0, 1), "wrap")
    return np.stack(axes, axis=-1).reshape(-1, 3), _cut_grid(grid)


def _range_scan(path: Path) -> Mesh:
    """The file ends in the scanner's grid: for each cell, a list of one vertex or of none."""
    cells = map(str.split, path.read_text().splitlines()[-math.prod(_SCAN_GRID) :])
    grid = np.array([int(cell[1]) if cell[1:] else -1 for cell in cells]).reshape(_SCAN_GRID)
    return dc.read_points(path), _cut_grid(grid)


def _model(path: Path) -> Mesh:
    surface = dc.read_surface(path)
    return surface.vertices, surface.faces


def _meshes(folders: Folders) -> Iterator[tuple[str, Mesh]]:
    for name, read in (("bun000.ply", _range_scan), ("bathtub_0002.off", _model)):
        if path := find(folders, name):
            yield name, read(path)
        else:
            harness.missing.add(name)
            print(f"{name} is left out: put it in the DATA folder", file=sys.stderr)
    yield "Torus", torus(_TRIANGLES)


def points_by(mesh: Mesh, place: str, count: int) -> Floats:
    rng, low, high = np.random.default_rng(0), mesh[0].min(axis=0), mesh[0].max(axis=0)
    noise, diagonal = rng.standard_normal((count, 3)), np.linalg.norm(high - low)
    if place == "near":
        return dc.Surface(*mesh, samples=count).points + 0.002 * diagonal * noise
    if place == "around":
        return (low + high) / 2 + 1.5 * (high - low) * rng.uniform(-0.5, 0.5, (count, 3))
    radii = diagonal * rng.uniform(1, 3, (count, 1))
    return (low + high) / 2 + radii * noise / np.linalg.norm(noise, axis=1, keepdims=True)


def _ours(mesh: Mesh, points: Floats) -> Floats:
    return dc.Surface(*mesh).nearest(points)[0]


def _interpreters() -> dict[str, str]:
    """For each peer, the first that can import it."""
    found: dict[str, str] = {}
    for python in filter(None, [sys.executable, *os.getenv("PEER_PYTHONS", "").split(os.pathsep)]):
        for name in PEERS.keys() - found.keys():
            if (
                subprocess.run([python, "-c", f"import {name}"], capture_output=True).returncode
                == 0
            ):
                found[name] = python
    for name in PEERS.keys() - found.keys():
        print(f"{name} is left out: it is not installed", file=sys.stderr)
    return dict(sorted(found.items()))


def race(label: str, mesh: Mesh, place: str, interpreters: dict[str, str]) -> Row:
    points = points_by(mesh, place, _POINTS)
    distances, theirs = _ours(mesh, points)[:CHECKED], {}
    with TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "case.npz", vertices=mesh[0], faces=mesh[1], points=points)
        for name, python in interpreters.items():
            command = [python, "-m", "benchmarks.surface_peers", name, str(file)]
            output = subprocess.check_output(command, cwd=Path(__file__).parents[1])
            theirs[name], found = json.loads(output)
            np.testing.assert_allclose(found, distances, 1e-4, 1e-4 * np.ptp(mesh[0]), err_msg=name)
    ours = best_seconds({"ours": partial(_ours, mesh, points)})["ours"]
    return {
        "Mesh": label,
        "Triangles": f"{len(mesh[1]):,}",
        "Points": place,
        "dynchamfer, ms": 1e3 * ours,
        **{name: 1e3 * seconds for name, seconds in theirs.items()},
        "Fastest peer / ours": min(theirs.values(), default=math.nan) / ours,
    }


def _peak_bytes(mesh: Mesh, points: Floats) -> int:
    tracemalloc.start()
    _ours(mesh, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(triangles: int, place: str) -> Row:
    meshes = {size: torus(size) for size in (triangles, 10 * triangles)}
    cases = {str(size): (mesh, points_by(mesh, place, size // 5)) for size, mesh in meshes.items()}
    few, many = (_peak_bytes(*case) for case in cases.values())
    short, long = best_seconds(
        {size: partial(_ours, *case) for size, case in cases.items()}, 9
    ).values()
    return {
        "Triangles": f"{triangles:,} to {10 * triangles:,}",
        "Points": place,
        "Larger, ms": 1e3 * long,
        "Time ratio": long / short,
        "Larger, MB": many / 1e6,
        "Memory ratio": many / few,
    }


def run(folders: Folders) -> None:
    peers = _interpreters()
    races = (race(*each, place, peers) for each in _meshes(folders) for place in _PLACES)
    print_table(f"Building a surface and answering {_POINTS:,} points", races)
    sizes = _TRIANGLES // 10, _TRIANGLES
    rows = (growth(size, place) for size in sizes for place in _PLACES)
    print_table("Ten times the triangles and the points", rows)
