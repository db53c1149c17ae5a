"""A tracker in one file: an npz archive of a JSON header, and the arrays of its state."""

import json
import os
from typing import Any

import numpy as np

from dynchamfer.core.atomic import replacing

FORMAT, VERSION = "dynchamfer tracker", 2


def write(path: str | os.PathLike[str], kind: str, state: dict[str, Any]) -> None:
    arrays = {name: state.pop(name) for name in list(state) if isinstance(state[name], np.ndarray)}
    header = {"format": FORMAT, "version": VERSION, "class": kind, "arrays": list(arrays), **state}
    text = json.dumps(header, default=lambda number: number.item())
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)
