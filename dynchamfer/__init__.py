"""Chamfer distance: exact, tracked under updates, or estimated from a few samples."""

from dynchamfer.comparison import Comparison
from dynchamfer.dynamic import DynamicChamfer, Estimate
from dynchamfer.exact.tracker import ExactChamfer
from dynchamfer.oracles.exact import Certified, ExactOracle
from dynchamfer.oracles.faiss_oracles import FaissFlat, FaissHNSW, FaissIVF
from dynchamfer.oracles.protocol import Oracle
from dynchamfer.probe import TreeProbe
from dynchamfer.static import chamfer_distance, compare

__all__ = [
    "Certified",
    "Comparison",
    "DynamicChamfer",
    "Estimate",
    "ExactChamfer",
    "ExactOracle",
    "FaissFlat",
    "FaissHNSW",
    "FaissIVF",
    "Oracle",
    "TreeProbe",
    "chamfer_distance",
    "compare",
]
