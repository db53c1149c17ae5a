"""The exact oracle, and its certified (1 + eps) form."""

from dataclasses import dataclass

from dynchamfer.core.definitions import B
from dynchamfer.core.inputs import Points, Slots
from dynchamfer.core.metrics import Metric
from dynchamfer.oracles.protocol import StoredOracle
from dynchamfer.search.boxes.index import BoxIndex
from dynchamfer.search.clouds import whole
from dynchamfer.search.nearest import MOST_BOX_DIMS
from dynchamfer.search.products.index import ProductIndex
from dynchamfer.search.scan import ScanIndex
from dynchamfer.tracking.store import PointStore

# l1 has no matrix product, so it keeps to the tree for longer.
_MOST_L1_BOX_DIMS = 24


def make_index(
    store: PointStore, side: int, metric: Metric, eps: float
) -> BoxIndex | ProductIndex | ScanIndex:
    if eps or store.dim <= (_MOST_L1_BOX_DIMS if metric.l1 else MOST_BOX_DIMS):
        return BoxIndex(store, side, metric.l1, metric.cost_ratio(1.0 + eps))
    return ScanIndex(store) if metric.l1 else ProductIndex(store, side)


class ExactOracle(StoredOracle):
    """A tree of boxes in low dimensions. In high ones, matrix products for l2 and a scan for l1.

    With `eps` > 0 it is always the tree, which skips a box unless a point in it could be more than
    1 + eps times nearer. The distance, in the metric's own terms, is then within that factor.

    Args:
        dim: Coordinates a point.
        metric: As for `chamfer_distance`.
        eps: From 0 to 1e6.

    >>> oracle = ExactOracle(2, "euclidean")
    >>> oracle.add([7, 8], [[0, 0], [5, 5]])
    >>> oracle.nearest([[4, 4], [1, 0]])
    array([8, 7])
    """

    def __init__(self, dim: int, metric: str, *, eps: float = 0.0) -> None:
        super().__init__(dim, metric)
        _check_eps(eps)
        self.exact, self._eps = eps == 0, eps
        self._clear_index()

    def _clear_index(self) -> None:
        self._index = make_index(self._store, B, self._metric, self._eps)

    def _update(self, removed: Slots, added: Slots) -> None:
        self._index.update(removed, added)

    def _nearest(self, queries: Points) -> Slots:
        return self._index.nearest(whole(queries)).rows


@dataclass(frozen=True)
class Certified:
    """Makes oracles whose every answer is within a factor 1 + `eps` of the nearest distance.

    >>> oracle = Certified(0.5)(1, "euclidean")
    >>> oracle.add([7, 8], [[0], [5]])
    >>> oracle.nearest([[4]]), oracle.exact
    (array([8]), False)
    """

    eps: float

    def __post_init__(self) -> None:
        _check_eps(self.eps)

    def __call__(self, dim: int, metric: str) -> ExactOracle:
        return ExactOracle(dim, metric, eps=self.eps)


def _check_eps(eps: float) -> None:
    if not 0 <= eps <= 1e6:
        raise ValueError(f"eps must be from 0 to 1e6, not {eps!r}")
