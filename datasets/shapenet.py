"""Two shapes of ShapeNetPart (Yi et al., 2016). The paper does not say which two it used."""

from pathlib import Path

import h5py

from datasets.pair import Pair
from datasets.sources import Folders, Unavailable, find

ADVICE = (
    "ShapeNet's terms need a manual download. Get the ShapeNetPart HDF5 packs linked from "
    "https://github.com/antao97/PointCloudDatasets, and put them in DATA/shapenetpart/."
)


def _is_part_set(pack: Path) -> bool:
    return "core" not in pack.parent.name.lower()


def find_test_pack(folders: Folders) -> Path | None:
    """The packs of ModelNet40 and ShapeNetCore have the same file names, hence the folder's."""
    return find(folders, "[sS]hape[nN]et*/*test*.h5", _is_part_set)


def load(folders: Folders) -> Pair:
    """The first two test shapes."""
    pack = find_test_pack(folders)
    if pack is None:
        raise Unavailable(ADVICE)
    with h5py.File(pack) as file:
        return Pair("ShapeNet (stand-in pair)", file["data"][0], file["data"][1])
