"""Writing a file so that it is either whole or as it was."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    target = check_target(path)
    scratch = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
