"""Where joblib runs a command's tasks."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib


@contextmanager
def workers(jobs: int, scheduler: str) -> Iterator[None]:
    """On a Dask scheduler's workers if there is an address, and otherwise in `jobs` processes."""
    if not scheduler:
        with joblib.parallel_config(n_jobs=jobs):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ModuleNotFoundError("--scheduler needs Dask: pip install distributed") from None
    with Client(scheduler), joblib.parallel_config("dask", n_jobs=-1):
        yield
