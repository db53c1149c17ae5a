"""The decorators that make kernels.

A kernel that Python calls returns numbers, or a plain tuple of them, and fills arrays that its
caller made. To return an array or a named tuple Numba runs Python code, and Ctrl-C there crashes.
"""

from collections.abc import Callable
from typing import Any, Protocol, cast

from dynchamfer.compiled.cache import source_digest
from dynchamfer.compiled.internals import dispatcher_for


class _Decorator(Protocol):
    def __call__[Function: Callable[..., Any]](self, function: Function, /) -> Function: ...


def _decorator(cached: bool, allocates: bool = False, **options: Any) -> _Decorator:
    def decorate(function: Callable[..., Any]) -> Any:
        digest = source_digest(function.__module__) if cached else None
        return dispatcher_for(
            function, digest, allocates, nogil=True, error_model="numpy", **options
        )

    return decorate


# Callees inherit fastmath unless they state it.
kernel = _decorator(cached=True, fastmath=False)
allocating_kernel = _decorator(cached=True, allocates=True, fastmath=False)
# May reorder a sum so that it vectorises. NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}
summing_kernel = _decorator(cached=True, fastmath=_REORDER)
# Only other kernels can call these. They must not return an array to an allocating kernel.
subroutine = _decorator(cached=False, fastmath=False)
inline = _decorator(cached=False, fastmath=False, forceinline=True)
summing_inline = _decorator(cached=False, fastmath=_REORDER, forceinline=True)


def interpreted[Function: Callable[..., Any]](compiled: Function) -> Function:
    """A kernel as plain Python, which may return anything."""
    return cast(Any, compiled).py_func
