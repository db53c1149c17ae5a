"""Progress on standard error, when that is a terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from dynchamfer.compiled import notice
from dynchamfer.compiled.internals import event

_PATIENCE_SECONDS = 1.0


class _Kernels(event.Listener):
    """Counts compiled functions. A kernel that comes from the cache raises no event."""

    def __init__(self) -> None:
        self.bar: tqdm | None = None

    def on_start(self, _: event.Event) -> None:
        if self.bar is None:
            self.bar = tqdm(
                desc="Compiling, on first use only", unit=" functions", leave=False, disable=None
            )

    def on_end(self, _: event.Event) -> None:
        if self.bar is not None:
            self.bar.update()


@contextmanager
def compiling() -> Iterator[None]:
    notice.silence()  # The bar says as much.
    listener = _Kernels()
    try:
        with event.install_listener("numba:compile", listener):
            yield
    finally:
        if listener.bar is not None:
            listener.bar.close()


@contextmanager
def waiting(task: str) -> Iterator[None]:
    """Show the time that one long call has taken."""
    done = threading.Event()

    def tick() -> None:
        if not done.wait(_PATIENCE_SECONDS):
            with tqdm(desc=task, bar_format="{desc}: {elapsed}", leave=False, disable=None) as bar:
                while not done.wait(_PATIENCE_SECONDS):
                    bar.refresh()

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
