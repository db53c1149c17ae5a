"""A lock that Ctrl-C cannot leave held."""

import _thread


class Lock(_thread.RLock):  # type: ignore[misc]
    """Reentrant, for use in a `with` statement.

    Python 3.14 handles signals after each call into C, even that of a lock's `__enter__`, when
    nothing would release it yet. It does not after reading an attribute, or after a Python call.
    """

    _acquired = property(_thread.RLock.acquire)

    def __enter__(self) -> bool:  # type: ignore[override]
        return self._acquired
