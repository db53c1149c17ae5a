"""Nearest-neighbour oracles."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from dynchamfer.core.inputs import check_choice
from dynchamfer.oracles.exact import Certified
from dynchamfer.oracles.faiss_oracles import FaissFlat, FaissHNSW, FaissIVF
from dynchamfer.oracles.protocol import Oracle

OracleFactory = Callable[[int, str], Oracle]

ORACLES: dict[str, OracleFactory] = {
    "exact": Certified(0.0),
    "faiss-flat": FaissFlat(),
    "faiss-ivf": FaissIVF(),
    "faiss-hnsw": FaissHNSW(),
}
_BUILT_IN: dict[str, Any] = {type(each).__name__: type(each) for each in ORACLES.values()}


def oracle_factory(oracle: str | OracleFactory) -> OracleFactory:
    if callable(oracle):
        return oracle
    if isinstance(oracle, Oracle):
        raise TypeError("oracle must be a factory (dim, metric) -> Oracle, not an oracle itself")
    check_choice(oracle, "oracle", ORACLES)
    return ORACLES[oracle]


def describe_factory(factory: Any) -> dict[str, Any] | None:
    """What a saved tracker holds of its oracle: None for a user's own, which is code."""
    if type(factory) not in _BUILT_IN.values():
        return None
    return {"class": type(factory).__name__, "settings": asdict(factory)}


def saved_factory(description: dict[str, Any]) -> OracleFactory:
    return _BUILT_IN[description["class"]](**description["settings"])
