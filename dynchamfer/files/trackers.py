"""Reads a saved tracker. `tracking.saving` has the format."""

import json
import os
import zipfile
import zlib
from typing import Any

from dynchamfer.core.blame import is_our_fault
from dynchamfer.core.definitions import Definition
from dynchamfer.dynamic.tracker import DynamicChamfer
from dynchamfer.exact.tracker import ExactChamfer
from dynchamfer.files.arrays import read_member
from dynchamfer.oracles import OracleFactory, oracle_factory, saved_factory
from dynchamfer.tracking.saving import FORMAT, VERSION

_CLASSES: dict[str, Any] = {kind.saved_as: kind for kind in (DynamicChamfer, ExactChamfer)}


class _State(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise ValueError(f"it has no {name}")


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                state = json.loads(read_member(archive, "header").tobytes())
                if state["format"] != FORMAT:
                    raise KeyError("format")
                if state["version"] in range(1, VERSION + 1):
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


def load(
    path: str | os.PathLike[str], *, oracle: str | OracleFactory | None = None
) -> DynamicChamfer | ExactChamfer:
    """Read the tracker that `save` wrote, with its points, ids, options and random state.

    Args:
        path: The file.
        oracle: Replaces a `DynamicChamfer`'s saved one. A user's own is not saved, so give it here.

    >>> from tempfile import TemporaryDirectory
    >>> tracker = ExactChamfer(2)
    >>> _ = tracker.insert_a([3, 4])
    >>> with TemporaryDirectory() as folder:
    ...     tracker.save(f"{folder}/state.npz")
    ...     load(f"{folder}/state.npz")
    <ExactChamfer dim=2 size_a=1 size_b=0>
    """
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
            state["oracle"] = saved_factory(described)
        Definition(**state["definition"])  # Unknown fields are a TypeError.
        tracker = object.__new__(_CLASSES[state["class"]])
        tracker.__setstate__(_State(state))
    except (LookupError, TypeError, ValueError) as error:
        # Until there is a tracker, only the header can be at fault.
        if tracker is not None and is_our_fault(error):
            raise
        raise ValueError(f"{path}: its contents make no tracker: {error}") from error
    return tracker
