"""A tracker in one file: an npz archive of a JSON header, and the arrays of its state."""

import dataclasses
import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np

from dynchamfer.atomic import replacing
from dynchamfer.blame import is_our_fault
from dynchamfer.definitions import Definition
from dynchamfer.dynamic import DynamicChamfer
from dynchamfer.exact.tracker import ExactChamfer
from dynchamfer.oracles import ORACLES, OracleFactory, oracle_factory
from dynchamfer.files.arrays import read_member
from dynchamfer.tracker import Tracker

FORMAT, VERSION = "dynchamfer tracker", 1

_CLASSES: dict[str, type[Tracker]] = {
    "DynamicChamfer": DynamicChamfer,
    "ExactChamfer": ExactChamfer,
}
_FACTORIES: dict[str, Any] = {type(factory).__name__: type(factory) for factory in ORACLES.values()}


class _State(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise ValueError(f"it has no {name}")


def _describe(factory: Any) -> dict[str, Any] | None:
    """None for a user's own oracle, which is code."""
    if type(factory) not in _FACTORIES.values():
        return None
    return {"class": type(factory).__name__, "settings": dataclasses.asdict(factory)}


def save(tracker: Tracker, path: str | os.PathLike[str]) -> None:
    state = tracker.__getstate__()
    arrays = {name: state.pop(name) for name in list(state) if isinstance(state[name], np.ndarray)}
    if "oracle" in state:
        state["oracle"] = _describe(state["oracle"])
    kind = next(name for name, known in _CLASSES.items() if isinstance(tracker, known))
    header = {"format": FORMAT, "version": VERSION, "class": kind, "arrays": list(arrays), **state}
    text = json.dumps(header, default=lambda number: number.item())
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                state = json.loads(read_member(archive, "header").tobytes())
                if state["format"] != FORMAT:
                    raise KeyError("format")
                if state["version"] == VERSION:
                    return state | {name: read_member(archive, name) for name in state["arrays"]}
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            LookupError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise ValueError(
                f"{path}: it is no saved tracker, or is cut short or damaged"
            ) from error
    raise ValueError(f"{path}: it has format version {state['version']}: upgrade dynchamfer")


def load(path: str | os.PathLike[str], *, oracle: str | OracleFactory | None = None) -> Any:
    """Read what `save` wrote. `oracle` replaces the saved one, and a user's own must be given."""
    state = _read(path)
    if oracle is not None:
        if "oracle" not in state:
            raise ValueError(f"{path}: it holds an ExactChamfer, which takes no oracle")
        state["oracle"] = oracle_factory(oracle)
    elif state.get("oracle", True) is None:
        raise ValueError(f"{path}: it was saved with an oracle of your own: pass that as oracle=")
    tracker = None
    try:
        if isinstance(described := state.get("oracle"), dict):
            state["oracle"] = _FACTORIES[described["class"]](**described["settings"])
        Definition(**state["definition"])  # Unknown fields are a TypeError.
        tracker = object.__new__(_CLASSES[state["class"]])
        tracker.__setstate__(_State(state))
    except (LookupError, TypeError, ValueError) as error:
        # Until there is a tracker, only the header can be at fault.
        if tracker is not None and is_our_fault(error):
            raise
        raise ValueError(f"{path}: its contents make no tracker: {error}") from error
    return tracker
