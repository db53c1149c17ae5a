"""Two consecutive LiDAR frames of KITTI odometry (Geiger, Lenz and Urtasun, 2012)."""

from datasets.pair import Pair
from datasets.sources import Folders, Unavailable, find
from dynchamfer import read_points


def load(folders: Folders) -> Pair:
    first = find(folders, "000000.bin")
    if first is None:
        raise Unavailable(
            "KITTI needs a registration at https://www.cvlibs.net/datasets/kitti/. "
            "Put a sequence's 000000.bin and 000001.bin in the DATA folder."
        )
    return Pair(
        "KITTI (two frames)", read_points(first), read_points(first.with_name("000001.bin"))
    )
