"""Keeps signal handlers out of the compiler.

LLVM calls back into Python as it loads a kernel. An exception there is lost, or ends in a crash.
"""

import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

_SIGNALS = sorted(signal.valid_signals())
_set_aside: dict[int, Any] = {}  # The program's own handlers.
_arrived: dict[int, Any] = {}  # The signals that wait, with those handlers.


def _postpone(number: int, frame: Any) -> None:
    _arrived[number] = _set_aside[number]


def held[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make signals wait until `function` ends. Ctrl-C waits only for the next call nested in it."""

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if threading.current_thread() is not threading.main_thread():  # Handlers never run there.
            return function(*arguments, **options)
        if _postpone in map(signal.getsignal, _set_aside):
            # Numba would take another handler's exception for a kernel's fault, and remember it.
            _deliver(only=signal.default_int_handler)
            return function(*arguments, **options)
        with ExitStack() as afterward:
            afterward.callback(_deliver)
            for number in _SIGNALS:
                if callable(handler := signal.getsignal(number)):
                    afterward.callback(signal.signal, number, handler)
                    _set_aside[number] = handler
                    signal.signal(number, _postpone)
            return function(*arguments, **options)

    return call


def _deliver(only: Any = None) -> None:
    for number, handler in list(_arrived.items()):
        if only in (None, handler):
            del _arrived[number]
            handler(number, None)
