"""All that we use of Numba's private API. Check this file before raising the cap on Numba."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite
import numba
from numba.core import caching, cgutils, codegen, event, serialize
from numba.np.ufunc import parallel

from dynchamfer.compiled.cache import CacheFiles
from dynchamfer.compiled.signals import held

__all__ = [
    "FixedTypes",
    "cgutils",
    "dispatcher_for",
    "event",
    "target_features",
    "threads_are_launched",
    "typed",
]


class _Store:
    """Stands in for Numba's index and data files, which have no checksums."""

    def __init__(self, files: CacheFiles) -> None:
        self._files = files

    def load(self, key: Any) -> Any:
        content = self._files.read(repr(key))
        return None if content is None else pickle.loads(content)

    def save(self, key: Any, compiled: Any) -> None:
        self._files.write(repr(key), serialize.dumps(compiled))


class _Cache(caching.FunctionCache):
    """Numba chooses the folder, and turns machine code into bytes and back."""

    def __init__(self, function: Callable[..., Any], source_digest: str) -> None:
        super().__init__(function)
        versions = numba.__version__, llvmlite.__version__
        stamp = repr((source_digest, versions, numba.config.BOUNDSCHECK))
        self._cache_file = _Store(CacheFiles(self.cache_path, self._impl.filename_base, stamp))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full or read-only disk only means compiling again next time.
            super().save_overload(signature, compiled)


def dispatcher_for(
    function: Callable[..., Any], source_digest: str | None, allocates: bool, **options: Any
) -> Any:
    """`numba.njit`. Given a `source_digest`, it is cached on disk until that changes.

    Without Numba's runtime a kernel cannot allocate, and so counts no references. A kernel that is
    not cached has no wrapper, so only other kernels can call it.
    """
    dispatcher = numba.njit(
        _nrt=allocates, no_cfunc_wrapper=True, no_cpython_wrapper=source_digest is None, **options
    )(function)
    if source_digest is not None:
        with suppress(RuntimeError):  # No folder is writable, so each process compiles anew.
            dispatcher._cache = _Cache(function, source_digest)
    dispatcher.compile = held(dispatcher.compile)
    # Otherwise each constant argument compiles its own copy of the callee.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: resolve(
        tuple(map(numba.types.unliteral, args)), kws
    )
    return dispatcher


def target_features() -> str:
    """The processor's features that Numba compiles for, as LLVM names them."""
    chosen = numba.config.CPU_FEATURES
    return codegen.get_host_cpu_features() if chosen is None else chosen


def threads_are_launched() -> bool:
    """Whether anyone has used Numba's own threads, or set their number."""
    return parallel._is_initialized


class FixedTypes:
    """Calls a kernel without working out its arguments' types anew, a microsecond a tuple.

    Nothing checks that later calls have the types of the first, so the caller must see to that.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            types = tuple(map(numba.typeof, arguments))
            known = self._function.overloads.get(types)  # Far quicker than entering the compiler.
            self._compiled = self._function.compile(types) if known is None else known.entry_point
        return self._compiled(*arguments)


@cache
def typed(function: Any, *variant: int) -> FixedTypes:
    """`variant` is all that the types of the kernel's arguments depend on."""
    return FixedTypes(function)
