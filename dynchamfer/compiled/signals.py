"""Keeps signal handlers out of the compiler.

LLVM calls back into Python as it loads a kernel. An exception there is lost, or ends in a crash.
"""

import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any

_SIGNALS = sorted(signal.valid_signals())
_arrived: list[tuple[int, Any]] = []  # With their handlers.


def _postpone(handler: Any, number: int, frame: Any) -> None:
    _arrived.append((number, handler))


def held[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make signals wait until `function` ends. Ctrl-C waits only for the next call nested in it."""

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if threading.current_thread() is not threading.main_thread():  # Handlers never run there.
            return function(*arguments, **options)
        handlers = {number: signal.getsignal(number) for number in _SIGNALS}
        if any(getattr(handler, "func", None) is _postpone for handler in handlers.values()):
            # Numba would take another handler's exception for a kernel's fault, and remember it.
            _deliver(only=signal.default_int_handler)
            return function(*arguments, **options)
        with ExitStack() as afterward:
            afterward.callback(_deliver)
            for number, handler in handlers.items():
                if callable(handler):
                    afterward.callback(signal.signal, number, handler)
                    signal.signal(number, partial(_postpone, handler))
            return function(*arguments, **options)

    return call


def _deliver(only: Any = None) -> None:
    for number, handler in list(_arrived):
        if only in (None, handler):
            _arrived.remove((number, handler))
            handler(number, None)
