"""Numba decorators whose disk cache follows the source across files."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGES = ("dynchamfer.", "geodesic.")


@cache
def _source_digest(module_name: str) -> str:
    """Hash a module's source, and that of the project modules that it imports from."""
    module = sys.modules[module_name]
    origins = {
        value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for origin in sorted(map(str, origins - {module_name})):
        if origin.startswith(_PACKAGES):
            digest.update(_source_digest(origin).encode())
    return digest.hexdigest()[:10]


def _decorator(cached: bool = False, **options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        # Numba only watches a kernel's own file, but it names the cache after __qualname__.
        function.__qualname__ += "_" + _source_digest(function.__module__)
        compiler = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
        dispatcher = compiler(function)
        if cached:
            with suppress(RuntimeError):  # No folder is writable, so each process compiles anew.
                dispatcher.enable_caching()
        # Otherwise each constant argument compiles its own copy of the callee.
        resolve = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: resolve(
            tuple(map(numba.types.unliteral, args)), kws
        )
        return cast(Function, dispatcher)

    return decorate


# Without Numba's runtime (_nrt) a kernel cannot allocate, and so counts no references.
# Callees inherit fastmath unless they state it.
kernel = _decorator(cached=True, _nrt=False, fastmath=False)
allocating_kernel = _decorator(cached=True, _nrt=True, fastmath=False)
# May reorder a sum so that it vectorises. NaN and infinity keep their meaning.
summing_kernel = _decorator(cached=True, _nrt=False, fastmath={"reassoc", "contract", "nsz"})
# Only other kernels can call these two. They must not return an array to an allocating kernel.
subroutine = _decorator(_nrt=False, fastmath=False, no_cpython_wrapper=True)
inline = _decorator(_nrt=False, fastmath=False, no_cpython_wrapper=True, forceinline=True)


class FixedTypes:
    """Calls a kernel without working out its arguments' types anew, a microsecond a tuple.

    Nothing checks that later calls have the types of the first, so the caller must see to that.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            self._compiled = self._function.compile(tuple(map(numba.typeof, arguments)))
        return self._compiled(*arguments)
