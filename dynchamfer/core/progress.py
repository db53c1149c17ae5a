"""A progress bar for long library calls."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 2.0


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Gives a counter for any thread. The bar shows only on a terminal, after a while."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda count: None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total, unit=unit, unit_scale=True, leave=False, delay=_PATIENCE_SECONDS) as bar:

        def advance(count: int) -> None:
            with lock:
                bar.update(count)

        yield advance
