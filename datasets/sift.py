"""SIFT1M (Jegou, Douze and Schmid, 2011). A is the base vectors and B the queries."""

import hashlib
from pathlib import Path

import h5py
import numpy as np

from datasets.pair import Pair
from datasets.sources import Folders, download, find
from dynchamfer import read_points
from dynchamfer.core.inputs import Points

_URL = "ftp://ftp.irisa.fr/local/texmex/corpus/sift.tar.gz"
_ARCHIVE_HASH = "92f1270c5e3a0cb46b89983e72b0511e4df065c31a9fa0276d8c9b1fca5bc81a"
_BASE_FILE_HASH = "21f66e2975057b5728ba56de1c825bac4f4d89d596609ae985741c6242631816"
_ADVICE = (
    "Put sift_base.fvecs and sift_query.fvecs, or sift-128-euclidean.hdf5 from "
    "ann-benchmarks.com, in the DATA folder."
)


def _labelled(base: Points, queries: Points) -> Pair:
    digest = hashlib.sha256()
    for start in range(0, len(base), 10_000):
        rows = base[start : start + 10_000].astype("<f4").view("<i4")
        digest.update(np.insert(rows, 0, base.shape[1], axis=1).data)
    genuine = digest.hexdigest() == _BASE_FILE_HASH and len(queries) == 10_000
    return Pair("SIFT1M" if genuine else "SIFT (stand-in)", base, queries)


def _from_fvecs(base: Path) -> Pair:
    return _labelled(read_points(base), read_points(base.with_name("sift_query.fvecs")))


def load(folders: Folders) -> Pair:
    if base := find(folders, "sift_base.fvecs"):
        return _from_fvecs(base)
    if pack := find(folders, "sift-128-euclidean.hdf5"):
        with h5py.File(pack) as file:
            return _labelled(file["train"][:], file["test"][:])
    if subset := find(folders, "bigann10k/base.bvecs"):
        # Its queries are copies of base rows, so B is cut from the base instead.
        rows = read_points(subset)
        return Pair("SIFT (10k subset)", *np.split(rows, [len(rows) * 7 // 10]))
    files = download(_URL, _ARCHIVE_HASH, _ADVICE, "Untar")
    return _from_fvecs(next(Path(file) for file in files if file.endswith("sift_base.fvecs")))
