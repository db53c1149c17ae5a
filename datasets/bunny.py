"""Two range scans of the Stanford bunny (Stanford Computer Graphics Laboratory)."""

from pathlib import Path

import numpy as np
from plyfile import PlyData

from datasets.pair import Pair
from datasets.sources import Folders, Unavailable, find
from dynchamfer.inputs import Points


def _vertices(path: Path) -> Points:
    vertices = PlyData.read(path)["vertex"]
    return np.stack([vertices[axis] for axis in "xyz"], axis=1)


def load(folders: Folders) -> Pair:
    first = find(folders, "bun000.ply")
    if first is None:
        raise Unavailable(
            "Put bun000.ply and bun045.ply, from the Stanford 3D Scanning Repository, "
            "in the DATA folder."
        )
    return Pair("Bunny (two scans)", _vertices(first), _vertices(first.with_name("bun045.ply")))
