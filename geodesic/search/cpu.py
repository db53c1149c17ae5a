"""Neighbours on the CPU, from dynchamfer's searches. Costs are compared in float64."""

import numpy as np
import torch
from torch import Tensor

from dynchamfer.compiled.jit import kernel
from dynchamfer.compiled.threads import at_most
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import METRICS, distance_of
from dynchamfer.search.boxes import k_nearest
from dynchamfer.search.boxes.k_nearest import Found
from dynchamfer.search.boxes.tree import labels_in_order
from dynchamfer.search.clouds import Matches, Padded, whole
from dynchamfer.search.nearest import find_nearest, scan_if_small
from geodesic.batches import Clouds
from geodesic.options import Measure
from geodesic.reductions import Summing
from geodesic.runtime.arrays import as_arrays, each_pair


def _search(arrays: Padded, measure: Measure, heads: Slots, costs: Floats) -> None:
    """Fill the rows that are not padding, with rows of the cloud that was searched."""
    metric, n = METRICS[measure.metric], arrays.x.shape[1]

    def search_own(pair: int, x: Points, _: Points) -> None:
        heads[pair, 0], costs[pair, 0] = 0, 0.0  # For a lone point.
        (trees,) = k_nearest.build([whole(x)], 1)
        k_nearest.search(trees, trees, metric.l1, Found(heads[pair, :, None], costs[pair, :, None]))

    def search(pair: int, x: Points, y: Points) -> None:
        ways = find_nearest(whole(x), whole(y), metric, measure.symmetric, first_of_ties=True)
        for start, found in zip((0, n), ways, strict=False):
            part = pair, slice(start, start + len(found.rows))
            heads[part], costs[part] = found

    with at_most(torch.get_num_threads()):
        if measure.own or not scan_if_small(arrays, metric, Matches(heads, costs)):
            each_pair(search_own if measure.own else search, arrays)


@kernel
def _weigh(
    sizes: Ids,
    starts: tuple[int, int],
    root: bool,
    mean: bool,
    share: float,
    heads: Slots,
    costs: Floats,
    pulls: Points,
) -> None:
    """Number the heads within their pair, and turn costs into terms of the sum.

    `starts` has the first row of y, and that of the cloud that x's points searched.
    """
    n, sources = starts[0], heads.shape[1]
    for pair in range(len(heads)):
        for side in range(2):
            first, size, offset = side * n, sizes[pair, side], (1 - side) * starts[1]
            weight = share / size if mean else share
            for row in range(first, sources if side else n):
                present, cost = row - first < size, costs[pair, row]
                heads[pair, row] = heads[pair, row] + offset if present else row
                pulls[pair, row] = weight if present else 0.0
                costs[pair, row] = weight * distance_of(cost, root) if present else 0.0


def nearest(
    x: Clouds, y: Clouds, measure: Measure, summing: Summing
) -> tuple[Tensor, Tensor, Tensor]:
    """As `ops.nearest`."""
    arrays = as_arrays(x, y)
    batch, n, _ = arrays.x.shape
    shape, dtype = (batch, n + measure.symmetric * arrays.y.shape[1]), arrays.x.dtype
    heads, terms, pulls = np.empty(shape, np.int32), np.empty(shape), np.empty(shape, dtype)
    _search(arrays, measure, heads, terms)
    root, mean = METRICS[measure.metric].rooted, summing.points == "mean"
    starts = n, 0 if measure.own else n
    _weigh(arrays.sizes, starts, root, mean, summing.share(batch), heads, terms, pulls)
    if summing.points is not None:
        terms = np.asarray(terms.sum(None if summing.pairs else 1))
    values = torch.from_numpy(terms).to(x.points.dtype)
    return values, torch.from_numpy(heads[..., None]), torch.from_numpy(pulls[..., None])


def graph_of(points: Points, k: int) -> tuple[Found, Slots]:
    """Each point's k nearest, or all others if those are fewer; and the points in tree order."""
    shape = len(points), min(k, len(points) - 1)
    found = Found(np.empty(shape, np.int32), np.empty(shape))
    (trees,) = k_nearest.build([whole(points)], k)
    k_nearest.search(trees, trees, False, found)
    return found, labels_in_order(trees.queries)


def knn_graph(x: Clouds, y: Clouds, scales: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `ops.knn_graph`, with lengths in float64."""
    arrays, divisors = as_arrays(x, y), scales.tolist()
    n, shape = arrays.x.shape[1], (len(scales), arrays.x.shape[1] + arrays.y.shape[1], k)
    heads, lengths = np.empty(shape, np.int32), np.full(shape, np.inf)
    heads[:] = np.arange(shape[1])[:, None]

    def search(pair: int, first: Points, second: Points) -> None:
        rows = np.r_[: len(first), n : n + len(second)]
        (own, squares), _ = graph_of(np.concatenate([first, second]), k)
        edges = pair, rows, slice(own.shape[1])
        heads[edges], lengths[edges] = rows[own], np.sqrt(squares) / divisors[pair]

    each_pair(search, arrays)
    return torch.from_numpy(heads), torch.from_numpy(lengths)
