"""A user's own estimator or oracle, named as `file.py:name`.

Its source is read once and travels with it. So what runs is what was hashed, on any worker.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.metadata import packages_distributions
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from experiments.provenance import ROOT, File, digest, follow, imported_by


@dataclass(frozen=True)
class Plugin:
    """Calls `attribute` of a file. `source` also covers the files that this one imports."""

    label: str = field(repr=False)
    attribute: str
    source: str
    libraries: tuple[str, ...]
    script: File = field(repr=False, compare=False)
    neighbours: dict[str, File] = field(repr=False, compare=False)  # Modules in its folder.

    def __call__(self, *arguments: Any) -> Any:
        return _load(self)(*arguments)

    def __str__(self) -> str:
        return self.label


class _Loader(SourceLoader):
    def __init__(self, file: File) -> None:
        self._file = file

    def get_filename(self, fullname: str) -> str:
        return str(self._file.path)

    def get_data(self, path: str) -> bytes:
        return self._file.content


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        self.files: dict[str, File] = {}

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if fullname in self.files:
            return spec_from_loader(fullname, _Loader(self.files[fullname]))
        if any(name.startswith(f"{fullname}.") for name in self.files):
            return ModuleSpec(fullname, None, is_package=True)  # A folder with no __init__.py.
        return None


_FINDER = _Finder()


@cache
def _load(plugin: Plugin) -> Callable[..., Any]:
    # A worker may still hold the modules of an earlier version.
    tops = {name.partition(".")[0] for name in plugin.neighbours}
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        del sys.modules[name]
    _FINDER.files |= plugin.neighbours
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    # The name must outlast an edit, since Numba's cache imports a kernel's module by it.
    name, loader = f"plugin_{digest(plugin.script.path)}", _Loader(plugin.script)
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, loader))
    module.__file__ = str(plugin.script.path)
    loader.exec_module(module)
    found = getattr(module, plugin.attribute, None)
    if not callable(found):
        raise NotDefined(f"{plugin.script.path} defines no function or class {plugin.attribute!r}")
    return found


class NotDefined(Exception):
    """A `file.py:name` leads nowhere. An error in the file's own code is left to show itself."""


def read(reference: str, label: str) -> Plugin:
    file, _, attribute = reference.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise NotDefined(f"{file}: there is no such file")
    script = File(path, path.read_bytes())
    sources = follow(imported_by(script), path.parent)
    ours = [ROOT / package for package in ("dynchamfer", "geodesic", "datasets", "experiments")]
    own = {
        name: each
        for name, each in sources.files.items()
        if not any(map(each.path.is_relative_to, ours))
    }
    neighbours = {name: x for name, x in own.items() if x.path.is_relative_to(path.parent)}
    named = {name.partition(".")[0] for x in (script, *own.values()) for name in imported_by(x)}
    others = (named & sources.libraries) - {"numpy", "scipy", "numba"}
    known = packages_distributions() if others else {}  # It takes half a second.
    libraries = tuple(sorted({each for name in others for each in known.get(name, ())}))
    source = digest((script.content, sources.digest()))
    plugin = Plugin(label, attribute, source, libraries, script, neighbours)
    _load(plugin)
    return plugin
