"""Compiled kernels on disk. An entry that is stale or damaged counts as missing."""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path

_IMPORT = re.compile(
    r"^[ \t]*(?:from +([\w.]+) +import +(\([^)]*\)|.*)|import +([\w.]+))", re.MULTILINE
)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _source(module: str, packages: frozenset[str]) -> str:
    """Empty unless this is a module in one of `packages`."""
    package, *parts = module.split(".")
    if package in packages:
        path = Path(sys.modules[package].__path__[0], *parts)
        for file in (path.with_suffix(".py"), path / "__init__.py"):
            if file.is_file():
                return file.read_text("utf-8")
    return ""


@cache
def _imports(source: str) -> list[str]:
    """Every name that may be a module. Parsing the source in full would slow each start."""
    found = []
    for origin, names, plain in _IMPORT.findall(source):
        found += [plain or origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    return found


@cache
def source_digest(module: str) -> str:
    """Hash a module, and all that it imports at any remove from its package and from this one.

    Numba watches only a kernel's own file, yet compiles in kernels and constants from others.
    """
    packages = frozenset(name.partition(".")[0] for name in (module, __name__))
    digest, seen, waiting = hashlib.sha256(), set(), [module]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            source = _source(name, packages)
            digest.update(source.encode())
            waiting += _imports(source)
    return digest.hexdigest()


class CacheFiles:
    """A file for each signature of one kernel: a checksum, and then the content.

    The checksum also covers `stamp`, which names all that the kernel was made from.
    """

    def __init__(self, folder: str, kernel: str, stamp: str) -> None:
        self._folder, self._kernel, self._stamp = folder, kernel, stamp

    def read(self, key: str) -> bytes | None:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return content if checksum == self._checksum(key, content) else None

    def write(self, key: str, content: bytes) -> None:
        """In place, since the checksum catches a write that is under way or was cut short."""
        path = self._path(key)
        path.unlink(missing_ok=True)  # It may be read-only, or another user's.
        path.write_bytes(self._checksum(key, content) + content)

    def _path(self, key: str) -> Path:
        # Numba's suffix, so that whatever clears its caches clears ours.
        name = f"{self._kernel}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbi"
        return Path(self._folder, name)

    def _checksum(self, key: str, content: bytes) -> bytes:
        return hashlib.sha256((self._stamp + key).encode() + content).digest()
