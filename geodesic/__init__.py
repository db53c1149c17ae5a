"""GeoCD, the geodesic Chamfer loss, and plain Chamfer losses. All but `reference` need torch."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
