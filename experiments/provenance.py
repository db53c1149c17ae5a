"""What made a result: the source files, the commit and the libraries' versions."""

import ast
import hashlib
import platform
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
_INSTALLED = {"site-packages", "dist-packages"}


class File(NamedTuple):
    path: Path
    content: bytes


class Sources(NamedTuple):
    files: dict[str, File]  # By module.
    libraries: set[str]  # The installed packages that those import.

    def digest(self) -> str:
        return digest(sorted((name, file.content) for name, file in self.files.items()))


def digest(identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:24]


def imported_by(file: File, package: str = "") -> Iterator[str]:
    """The dotted names that a file imports, inside functions too. `x.*` is all of x."""
    for node in ast.walk(ast.parse(file.content, file.path)):
        if isinstance(node, ast.Import):
            yield from (f"{each.name}.*" for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield from (".".join(filter(None, (above, node.module, x.name))) for x in node.names)


def _locate(top: str, folder: Path) -> Path | None:
    """A top-level module's path, less its suffix. As for a script, `folder` comes first."""
    if top in sys.stdlib_module_names or top == "__main__":
        return None
    specs = [*filter(None, (PathFinder.find_spec(top, [str(folder)]), find_spec(top)))]
    places = [Path(spec.origin) for spec in specs if spec.origin]
    # A folder with no __init__.py comes last.
    places += [Path(place) for spec in specs for place in spec.submodule_search_locations or ()]
    if not places:
        return None
    return places[0].parent if places[0].stem == "__init__" else places[0].with_suffix("")


def follow(names: Iterable[str], folder: Path = ROOT) -> Sources:
    """The files behind some dotted names, and behind all that they import at any remove."""
    found, waiting, seen, locate = Sources({}, set()), list(names), set(), cache(_locate)
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        top, *parts = name.split(".")
        if (base := locate(top, folder)) is None:
            continue
        if _INSTALLED.intersection(base.parts):
            found.libraries.add(top)
            continue
        parent, place = name.rpartition(".")[0], base.joinpath(*parts)
        waiting += [parent] * bool(parts)
        for path, package in ((place / "__init__.py", name), (place.with_suffix(".py"), parent)):
            if path.is_file():
                found.files[name] = File(path, path.read_bytes())
                waiting += imported_by(found.files[name], package)
                break
        else:  # A lazy package's stub says where each of its names lives.
            if parts and (stub := place.with_name("__init__.pyi")).is_file():
                lazy = imported_by(File(stub, stub.read_bytes()), parent)
                waiting += [each for each in lazy if parts[-1] in ("*", each.rpartition(".")[2])]
    return found


@cache
def source_digest(*modules: str) -> str:
    """Read once, since a process goes on running the source that it started with."""
    return follow(modules).digest()


@cache
def commit() -> str:
    """It ends in -dirty if a tracked file was edited."""
    git = ["git", "--git-dir=.git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.check_output(git, cwd=ROOT, stderr=subprocess.DEVNULL, text=True).strip()
    except OSError, subprocess.CalledProcessError:
        return "unknown"


@cache
def versions(*others: str) -> str:
    """Of Python, of the libraries that every result rests on, and of `others`."""
    names = dict.fromkeys(("dynchamfer", "numpy", "scipy", "numba", "faiss-cpu", *others))
    return "; ".join([f"python {platform.python_version()}", *(f"{x} {version(x)}" for x in names)])


def stamp(*libraries: str) -> dict[str, str]:
    """The columns that every result has."""
    return {"commit": commit(), "versions": versions(*libraries)}
