"""Writing a file so that it is either whole or as it was."""

import os
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_SCRATCH_PREFIX = ".dynchamfer-"
_SCRATCH_NAME = re.compile(re.escape(_SCRATCH_PREFIX) + r"[0-9a-f]{32}(\.|$)")


def check_target(path: str | os.PathLike[str]) -> Path:
    """The file that a write to `path` would replace."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path}: its folder does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"{path}: it exists, and is not a regular file")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise PermissionError(f"{path}: it or its folder is read-only")
    return target


def _lock(file: BinaryIO, wait: bool) -> bool:
    """Claim a file until it is closed, or this process dies."""
    if sys.platform == "win32":  # There an open file cannot be deleted, which serves as well.
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # A writer has it, or the file system has no locks.
        return False
    return True


def _remove_abandoned(folder: Path) -> None:
    """Delete the scratch files of writers that were killed."""
    with suppress(OSError):
        for name in filter(_SCRATCH_NAME.match, os.listdir(folder)):
            with suppress(OSError), open(folder / name, "rb+") as file:
                if _lock(file, wait=False):
                    _close_on_windows(file)
                    os.unlink(folder / name)


def _close_on_windows(file: BinaryIO) -> None:
    """It cannot move or delete an open file. Elsewhere the lock must last until that is done."""
    if sys.platform == "win32":
        file.close()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    target = check_target(path)
    _remove_abandoned(target.parent)
    while True:
        scratch = target.with_name(f"{_SCRATCH_PREFIX}{uuid.uuid4().hex}{Path(path).suffix}")
        try:
            with scratch.open("xb") as file:
                _lock(file, wait=True)
                if not scratch.exists():  # Before the lock, another writer took it for abandoned.
                    continue
                yield scratch
                os.fsync(file.fileno())
                if target.exists():
                    scratch.chmod(target.stat().st_mode)
                _close_on_windows(file)
                scratch.replace(target)
                return
        finally:
            scratch.unlink(missing_ok=True)
