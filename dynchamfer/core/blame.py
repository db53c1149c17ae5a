"""Tells a bad file from a fault of our own, when reading the file raises an error."""

import traceback

_OURS = ("dynchamfer", "datasets")
_COMPILER = {"numba", "llvmlite"}
_CHECKS = "dynchamfer.core.inputs"


def is_our_fault(error: BaseException) -> bool:
    """Libraries fail on a bad file in any way. Our own code refuses one only in the ways below."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    packages = [module.partition(".")[0] for module in modules]
    if _COMPILER.intersection(packages):
        return True
    refused = isinstance(error, ValueError | OSError) or (
        isinstance(error, TypeError) and modules[-1] == _CHECKS
    )
    return packages[-1] in _OURS and not refused
