"""GeoCD as its equations state it, in dense NumPy. This is the specification of the losses.

After "GeoCD: A Differential Local Approximation for Geodesic Chamfer Distance" (Alonso, Li and Li,
arXiv 2506.23478). Time is cubic in the points and memory quadratic.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from dynchamfer.core.inputs import Floats, as_cloud
from geodesic.options import Scale, check_anchored_options, check_options

MAX_POINTS = 16_384


def _as_pair(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    x, y = as_cloud(x, "x").astype(np.float64), as_cloud(y, "y").astype(np.float64)
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"x has {x.shape[1]} coordinates a point, and y {y.shape[1]}")
    if len(x) + len(y) > MAX_POINTS:
        raise ValueError(f"the dense reference takes {MAX_POINTS:,} points: use the torch loss")
    return x, y


def knn_graph(z: Floats, k: int, fill: float, scale: float, undirected: bool) -> Floats:
    """Equation 2, with entries capped at `fill`. Ties go to the lower index.

    `z` has shape (n, D), the result (n, n), and the options are those of `geocd_loss`.

    >>> knn_graph(np.array([[0.0], [1.0], [3.0]]), 1, 9.0, 1.0, False).tolist()
    [[0.0, 1.0, 9.0], [1.0, 0.0, 9.0], [9.0, 2.0, 0.0]]
    """
    squares = np.zeros((len(z), len(z)))
    for axis in z.T:
        squares += (axis[:, None] - axis[None, :]) ** 2
    np.fill_diagonal(squares, -1)  # A point sorts first in its own row, even among its copies.
    is_edge = np.zeros(squares.shape, bool)
    np.put_along_axis(is_edge, squares.argsort(axis=1, kind="stable")[:, : k + 1], True, axis=1)
    if undirected:
        is_edge = is_edge | is_edge.T
    np.fill_diagonal(squares, 0)
    return np.where(is_edge, np.minimum(np.sqrt(squares) / scale, fill), fill)


def add_hop(distances: Floats, graph: Floats) -> Floats:
    """Equation 3: the min-plus product of two (n, n) matrices.

    >>> graph = np.array([[0, 1, 9], [1, 0, 2], [9, 2, 0]])
    >>> add_hop(graph, graph)[0].tolist()
    [0, 1, 3]
    """
    return np.minimum(distances, [(row[:, None] + graph).min(axis=0) for row in distances])


def softmin(distances: Floats, temperature: float) -> Floats:
    """Equation 4, -T log(sum(exp(-d / T))), for each row.

    >>> softmin(np.array([[2.0, np.inf]]), 1.0)
    array([2.])
    """
    return -temperature * logsumexp(-distances / temperature, axis=1)


def geodesic_distances(
    x: ArrayLike,
    y: ArrayLike,
    *,
    k: int = 5,
    hops: int = 2,
    fill: float = 1.0,
    scale: Scale = "auto",
    mask: float | None = None,
    undirected: bool = False,
) -> Floats:
    """The (N + M, N + M) matrix of shortest paths of at most `hops` edges, over `scale`.

    The rows of x come first. The options are those of `geocd_loss`.

    >>> geodesic_distances([[0.0], [1.0]], [[3.0]], k=1, fill=9.0, scale=1.0)[2]
    array([3., 2., 0.])
    """
    check_options(k, hops, fill, scale, 1.0, mask)
    x, y = _as_pair(x, y)
    size = len(x) + len(y)
    if scale == "auto":
        scale = float(np.ptp(y, axis=0).max()) or 1.0

    graph = knn_graph(np.vstack([x, y]), k, fill, scale, undirected)
    in_x = np.arange(size) < len(x)
    crossing = (in_x[:, None] != in_x[None, :]) & (graph < fill)
    masked = (crossing & (graph <= (-1 if mask is None else mask))).any(axis=1)
    distances = graph
    for _ in range(min(hops, size - 1) - 1):
        distances = np.where(masked[:, None], graph, add_hop(distances, graph))
    return distances


def geocd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    k: int = 5,
    hops: int = 2,
    fill: float = 1.0,
    scale: Scale = "auto",
    temperature: float = 1.0,
    mask: float | None = None,
    undirected: bool = False,
) -> float:
    """Equation 5, for clouds of shape (N, D) and (M, D). The options are `geocd_loss`'s.

    >>> geocd([[0.0, 0.0]], [[0.3, 0.4]], scale=1.0)
    1.0
    """
    check_options(k, hops, fill, scale, temperature, mask)
    distances = geodesic_distances(
        x, y, k=k, hops=hops, fill=fill, scale=scale, mask=mask, undirected=undirected
    )
    n = np.shape(x)[0]
    x_to_y, y_to_x = distances[:n, n:], distances[n:, :n]
    return float(softmin(x_to_y, temperature).mean() + softmin(y_to_x, temperature).mean())


def anchored_geocd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    k: int = 5,
    hops: int = 2,
    fill: float = 3.0,
    temperature: float = 1.0,
    repulsion: float = 0.75,
    weight: float = 0.5,
) -> float:
    """The variant that trains from random weights. The options are `anchored_geocd_loss`'s.

    >>> anchored_geocd([[0.0, 0.0]], [[3.0, 4.0]])
    10.0
    """
    check_anchored_options(k, hops, fill, temperature, repulsion, weight)
    x, y = _as_pair(x, y)
    squares = cdist(x, y, "sqeuclidean")
    total = np.sqrt(squares.min(axis=1).mean()) + np.sqrt(squares.min(axis=0).mean())
    # A point's least distance within its cloud is the one to itself.
    spacing = np.sort(cdist(y, y), axis=1)[:, :2].max(axis=1).mean()
    distances = geodesic_distances(x, y, k=k, hops=hops, fill=fill, scale=spacing or 1.0)
    distances[distances >= fill] = np.inf
    of_x, of_y = slice(len(x)), slice(len(x), None)
    for own, other in ((of_x, of_y), (of_y, of_x)):
        across = np.pad(distances[own, other], ((0, 0), (0, 1)), constant_values=fill)
        each = softmin(across, temperature) - repulsion * softmin(distances[own, own], temperature)
        total += weight * spacing * each.mean()
    return float(total)
