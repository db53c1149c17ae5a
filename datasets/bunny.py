"""Two range scans of the Stanford bunny (Stanford Computer Graphics Laboratory)."""

from datasets.pair import Pair
from datasets.sources import Folders, Unavailable, find
from dynchamfer import read_points


def load(folders: Folders) -> Pair:
    first = find(folders, "bun000.ply")
    if first is None:
        raise Unavailable(
            "Put bun000.ply and bun045.ply, from the Stanford 3D Scanning Repository, "
            "in the DATA folder."
        )
    return Pair("Bunny (two scans)", read_points(first), read_points(first.with_name("bun045.ply")))
