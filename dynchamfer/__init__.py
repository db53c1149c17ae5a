"""Chamfer distance: exact, tracked under updates, or estimated from a few samples."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, so `--help` needs no Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
