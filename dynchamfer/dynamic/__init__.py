"""`DynamicChamfer`, in the paper's parts: the quadtree, its two samplers and the estimators."""

import lazy_loader

# Pickles look for the classes here. Each is imported on first use, as in the top package.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
