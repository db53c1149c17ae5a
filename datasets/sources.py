"""Finding files in the user's folders, and downloading those that are not there."""

import ftplib
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dynchamfer.core.blame import is_our_fault

Folders = tuple[Path, ...]


class Unavailable(Exception):
    """A data set cannot be had. The message says how to get it."""


@contextmanager
def readable() -> Iterator[None]:
    """Report a broken file as a data set that cannot be had."""
    try:
        yield
    except (OSError, EOFError, KeyError, ValueError, zlib.error) as error:
        if is_our_fault(error):
            raise
        raise Unavailable(f"its files could not be read: {error}") from error


def parse_folders(text: str) -> Folders:
    """One folder, or several separated as in PATH."""
    folders = tuple(Path(part).expanduser().resolve() for part in text.split(os.pathsep) if part)
    for folder in folders:
        if not folder.is_dir():
            raise ValueError(f"the data folder {folder} does not exist")
    return folders


def find(
    folders: Folders, pattern: str, fits: Callable[[Path], bool] = lambda _: True
) -> Path | None:
    """The first match in a folder, or one or two levels beneath it."""
    for folder in folders:
        for depth in ("", "*/", "*/*/"):
            if matches := sorted(filter(fits, folder.glob(depth + pattern))):
                return matches[0]
    return None


def download(url: str, checksum: str | None, advice: str, unpack: str | None = None) -> Any:
    """Fetch into the user's cache folder, once. `DYNCHAMFER_OFFLINE=1` forbids that.

    `unpack` names one of pooch's processors, such as "Untar", and the result is then a list.
    """
    if os.environ.get("DYNCHAMFER_OFFLINE") == "1":
        raise Unavailable(f"it was not found, and DYNCHAMFER_OFFLINE is set. {advice}")
    import filelock
    import pooch  # Generated data must work without these.

    name, cache = url.rsplit("/", 1)[1], pooch.os_cache("dynchamfer")
    processor = getattr(pooch, unpack)() if unpack else None
    try:
        cache.mkdir(parents=True, exist_ok=True)
        # Training processes start together. One downloads and unpacks, and the others wait.
        with filelock.FileLock(cache / f"{name}.lock"):
            return pooch.retrieve(url, checksum, name, cache, processor, progressbar=True)
    except (ValueError, OSError, EOFError, ftplib.Error) as error:
        raise Unavailable(f"the download of {url} failed ({error}). {advice}") from error
