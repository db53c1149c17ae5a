"""Loads FAISS, and chooses how many threads it gets.

It is imported on first use, since on some systems it cannot share a process with torch.
"""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from dynchamfer.compiled.threads import thread_count

# In Linux's /proc/self/stat: the flags' place after the program's name, and PF_FORKNOEXEC.
_FLAGS_FIELD, _FORKED_WITHOUT_EXEC = 6, 0x40


@cache
def _inherited_openmp(process: int) -> bool:
    """Whether this is a forked child that may have had GNU OpenMP from its parent.

    That would wait for good on the parent's threads. A fork hook would miss a fork that came before
    this module was imported.
    """
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        forked = int(fields[_FLAGS_FIELD]) & _FORKED_WITHOUT_EXEC
        return bool(forked) and b"libgomp" in Path("/proc/self/maps").read_bytes()
    except OSError:
        return False


def load_faiss() -> Any:
    _inherited_openmp(os.getpid())  # Before FAISS brings an OpenMP of its own.
    import faiss

    return faiss


def threaded[Result](call: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Make a FAISS call on no more threads than ours. The user's own setting is put back."""
    faiss = load_faiss()
    before = faiss.omp_get_max_threads()
    try:
        most = 1 if _inherited_openmp(os.getpid()) else thread_count()
        faiss.omp_set_num_threads(min(before, most))
        return call(*arguments, **options)
    finally:
        faiss.omp_set_num_threads(before)
