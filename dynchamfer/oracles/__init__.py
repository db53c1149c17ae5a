"""Nearest-neighbour oracles."""

from collections.abc import Callable

from dynchamfer.inputs import check_choice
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


def oracle_factory(oracle: str | OracleFactory) -> OracleFactory:
    if callable(oracle):
        return oracle
    if isinstance(oracle, Oracle):
        raise TypeError("oracle must be a factory (dim, metric) -> Oracle, not an oracle itself")
    check_choice(oracle, "oracle", ORACLES)
    return ORACLES[oracle]
