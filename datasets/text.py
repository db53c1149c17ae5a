"""Word vectors of Federalist 84 (A) and 85 (B)."""

import math
from pathlib import Path

import numpy as np

from datasets.pair import Pair
from datasets.sources import Folders, Unavailable, download, find
from dynchamfer import chamfer_distance

_URL = (
    "https://raw.githubusercontent.com/qiaoyuan-yang/Dynamic-Chamfer-Distance/"
    "e6d39f278ad5382970cc34d5b919ed66091cc1ad/23NIPS/federalist/"
)
_FILES = ("federalist_84.npy", "federalist_85.npy")
_ADVICE = (
    "Put federalist_84.npy and federalist_85.npy, from the supplement of "
    "https://openreview.net/forum?id=Mv96iC6TMX, in the DATA folder."
)
# No checksum is published, so the paper's files are known by their shapes and a published value.
_SHAPES, _VALUE_AT_STEP_100 = ((1880, 300), (1178, 300)), 4357.2092208


def load(folders: Folders) -> Pair:
    first = find(folders, _FILES[0])
    paths = [
        first.with_name(name) if first else Path(download(_URL + name, None, _ADVICE))
        for name in _FILES
    ]
    a, b = (np.load(path, allow_pickle=False) for path in paths)
    if (a.shape, b.shape) == _SHAPES and math.isclose(
        chamfer_distance(a, b[1:101]), _VALUE_AT_STEP_100, rel_tol=1e-6
    ):
        return Pair("Text", a, b)
    if first is None:
        raise Unavailable(f"the downloaded files are not the paper's. {_ADVICE}")
    return Pair("Text (stand-in)", a, b)
