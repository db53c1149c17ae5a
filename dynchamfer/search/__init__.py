"""Exact nearest-neighbour search: a tree of boxes, and matrix products for high dimensions."""
