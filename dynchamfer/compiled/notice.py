"""Tells whoever waits at a terminal why a first call is slow."""

import sys
from contextlib import suppress

_LINE = "dynchamfer: compiling for this machine, which takes some seconds on first use only"
_is_due = True


def announce_compiling() -> None:
    """Print one line in the life of a process, if standard error is a terminal."""
    if _is_due:
        silence()
        with suppress(AttributeError, OSError, ValueError):  # The stream is None, gone or closed.
            if sys.stderr.isatty():
                print(_LINE, file=sys.stderr, flush=True)


def silence() -> None:
    global _is_due
    _is_due = False
