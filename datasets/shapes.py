"""Collections of shapes for reconstruction: ModelNet40 (Wu et al., 2015) and ShapeNetPart."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from datasets import generated, shapenet
from datasets.pair import sha256
from datasets.sources import Folders, Unavailable, download, find, readable

Shapes = NDArray[np.float32]  # (shapes, points, 3)

_MODELNET_URL = (
    "https://github.com/ma-xu/pointMLP-pytorch/releases/download/Modenet40_dataset/"
    "modelnet40_ply_hdf5_2048.zip"
)
_MODELNET_CHECKSUMS = {
    "ply_data_train0.h5": "3176385ffc31a7b6b5af22191fd920d1",
    "ply_data_test0.h5": "e9732e6d83b09e79e9a7617df058adee",
}
_MODELNET_ADVICE = "Unpack modelnet40_ply_hdf5_2048.zip into the DATA folder."
_PATCH = 16
_SPLITS = ("train", "val", "test")
# What is 1: the longest side of a shape's box, the box's diagonal, or the radius about the mean.
SCALES = ("box", "diagonal", "sphere")


class Splits(NamedTuple):
    label: str
    train: Shapes
    val: Shapes
    test: Shapes

    def digest(self) -> str:
        return "".join(sha256(shapes)[:6] for shapes in (self.train, self.val, self.test))


def frames(shapes: Shapes, scale: str) -> tuple[Shapes, Shapes]:
    """Each shape's centre and unit of length under one of `SCALES`, ready to broadcast."""
    if scale == "sphere":
        centres = shapes.mean(axis=1, keepdims=True)
        units = np.linalg.norm(shapes - centres, axis=2).max(axis=1)
    else:
        low, high = shapes.min(axis=1, keepdims=True), shapes.max(axis=1, keepdims=True)
        centres, sides = (low + high) / 2, (high - low)[:, 0]
        units = {"box": sides.max(axis=1), "diagonal": np.linalg.norm(sides, axis=1)}[scale]
    return centres, units[:, None, None]


def _scaled(shapes: Shapes, scale: str) -> Shapes:
    if not (np.isfinite(shapes).all() and (shapes != shapes[:, :1]).any(axis=(1, 2)).all()):
        raise ValueError("a shape is a single point, or has NaN or infinity")
    centres, units = frames(shapes, scale)
    return (shapes - centres) / units


def _splits(name: str, full_size: int | None, parts: dict[str, Shapes]) -> Splits:
    if "train" not in parts or "test" not in parts:
        raise ValueError(f"it needs a train and a test split, and has {', '.join(parts)}")
    if "val" not in parts:
        shuffled = np.random.default_rng(0).permutation(parts["train"])
        parts["val"], parts["train"] = np.split(shuffled, [max(len(shuffled) // 10, 1)])
    if full_size and (missing := full_size - sum(map(len, parts.values()))) > 0:
        name += " (subset)" if missing > full_size // 100 else f" (all but {missing})"
    return Splits(name, *(parts[split] for split in _SPLITS))


def _read_packs(folder: Path, points: int) -> dict[str, Shapes]:
    parts = {}
    for split in _SPLITS:
        packs = []
        for path in sorted(folder.glob(f"*{split}*.h5")):
            with h5py.File(path) as file:
                packs.append(file["data"][:, :points, :3].astype(np.float32))
        if packs:
            parts[split] = np.concatenate(packs)
    return parts


def _read_shape_folders(root: Path, points: int) -> dict[str, Shapes]:
    """The original release, with or without normals. Each shape is resampled to one size."""
    parts, rng = {}, np.random.default_rng(0)
    for split in _SPLITS:
        listing, shapes = root / "train_test_split" / f"shuffled_{split}_file_list.json", []
        for entry in tqdm(json.loads(listing.read_bytes()), f"Reading {split}", disable=None):
            synset, name = entry.split("/")[-2:]
            plain = root / synset / "points" / f"{name}.pts"
            path = plain if plain.exists() else root / synset / f"{name}.txt"
            cloud = np.loadtxt(path, np.float32, usecols=(0, 1, 2), ndmin=2)
            shapes.append(cloud[np.resize(rng.permutation(len(cloud)), points)])
        parts[split] = np.stack(shapes)
    return parts


def _shapenetpart(folders: Folders, points: int) -> Splits:
    if pack := shapenet.find_test_pack(folders):
        parts = _read_packs(pack.parent, points)
    elif listing := find(folders, "train_test_split/shuffled_train_file_list.json"):
        parts = _read_shape_folders(listing.parent.parent, points)
    else:
        raise Unavailable(shapenet.ADVICE)
    return _splits("ShapeNetPart", 16_881, parts)


def _modelnet40(folders: Folders, points: int) -> Splits:
    pack = find(folders, "[mM]odel[nN]et40*/*test*.h5")
    if pack is None:  # Checksums are published for the packs, but not for their archive.
        files = [Path(file) for file in download(_MODELNET_URL, None, _MODELNET_ADVICE, "Unzip")]
        pack = next(file for file in files if file.suffix == ".h5")
        for name, checksum in _MODELNET_CHECKSUMS.items():
            if hashlib.md5(pack.with_name(name).read_bytes()).hexdigest() != checksum:
                raise Unavailable(f"the downloaded {name} has a wrong checksum. {_MODELNET_ADVICE}")
    return _splits("ModelNet40", 12_308, _read_packs(pack.parent, points))


def _generated(folders: Folders, points: int) -> Splits:
    rng = np.random.default_rng(0)
    shapes = np.stack([generated.random_shape(points, rng) for _ in range(320)])
    return _splits("Generated shapes", None, {"train": shapes[:260], "test": shapes[260:]})


COLLECTIONS: dict[str, Callable[[Folders, int], Splits]] = {
    "modelnet40": _modelnet40,
    "shapenetpart": _shapenetpart,
    "generated": _generated,
}


def thinned(splits: Splits, most: int | None) -> Splits:
    """At most so many shapes in each split, taken evenly since packs may be sorted by class."""
    parts = splits.train, splits.val, splits.test
    if most is None or max(map(len, parts)) <= most:
        return splits
    kept = (part[np.linspace(0, len(part) - 1, min(most, len(part)), dtype=int)] for part in parts)
    return Splits(splits.label.partition(" (")[0] + " (subset)", *kept)


def _in_patches(shape: Shapes) -> Shapes:
    parts = shape[None]
    while parts.shape[1] % 2 == 0 and parts.shape[1] > _PATCH:
        axes = np.ascontiguousarray(parts.mT)
        along = axes[np.arange(len(axes)), axes.var(axis=2).argmax(axis=1)]
        half = parts.shape[1] // 2
        rows = along.argpartition(half) + 2 * half * np.arange(len(parts))[:, None]
        parts = parts.reshape(-1, 3).take(rows.reshape(-1, half), axis=0)
    return parts.reshape(shape.shape)


def in_patches(splits: Splits) -> Splits:
    """The same shapes, halved over and over so that each run of a few points lies together."""
    parts = (np.stack([_in_patches(shape) for shape in part]) for part in splits[1:])
    return Splits(splits.label, *parts)


def load(name: str, folders: Folders, points: int, scale: str = "box") -> Splits:
    """Centred shapes of `points` points, or of fewer if the packs have no more."""
    with readable():
        label, *parts = COLLECTIONS[name](folders, points)
        return Splits(label, *(_scaled(part, scale) for part in parts))
