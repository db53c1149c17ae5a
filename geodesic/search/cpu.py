"""Neighbours on the CPU, from dynchamfer's searches. Costs are compared in float64."""

import numpy as np
import torch
from torch import Tensor

from dynchamfer.compiled.jit import allocating_kernel, kernel
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import METRICS, distance_of
from dynchamfer.search import scan
from dynchamfer.search.boxes import k_nearest
from dynchamfer.search.boxes.k_nearest import Found
from dynchamfer.search.clouds import whole
from dynchamfer.search.nearest import MOST_BOX_DIMS, find_nearest
from geodesic.batches import Clouds
from geodesic.options import Measure
from geodesic.reductions import Summing
from geodesic.runtime.arrays import Arrays, as_arrays, each_pair, each_range

_TREES_SECONDS = 40e-6  # What Python adds to a pair's search by trees.


@allocating_kernel
def _scan_pairs(
    x: Points, y: Points, sizes: Ids, l1: bool, heads: Slots, costs: Floats, start: int, stop: int
) -> None:
    n, rows = x.shape[1], np.arange(max(x.shape[1], y.shape[1]), dtype=np.int32)
    for pair in range(start, stop):
        own, other = (x[pair], rows[: sizes[pair, 0]]), (y[pair], rows[: sizes[pair, 1]])
        scan.scan(*own, *other, x[pair], l1, heads[pair, :n], costs[pair, :n])
        if heads.shape[1] > n:
            scan.scan(*other, *own, x[pair], l1, heads[pair, n:], costs[pair, n:])


def _search_pair(x: Points, y: Points, measure: Measure, found: list[Found]) -> None:
    l1 = METRICS[measure.metric].l1
    if measure.own:
        found[0].nearest[0], found[0].costs[0] = 0, 0.0  # For a lone point.
        (trees,) = k_nearest.build([whole(x)], 1)
        k_nearest.search(trees, trees, l1, found[0])
    elif x.shape[1] <= MOST_BOX_DIMS:
        both = k_nearest.build([whole(x), whole(y)], 1)
        for side, own in enumerate(found):
            k_nearest.search(both[side], both[1 - side], l1, own)
    else:
        ways = find_nearest(whole(x), whole(y), METRICS[measure.metric], measure.symmetric)
        for own, (rows, costs) in zip(found, ways, strict=True):
            own.nearest[: len(rows), 0], own.costs[: len(rows), 0] = rows, costs


def _search(arrays: Arrays, measure: Measure, heads: Slots, costs: Floats) -> None:
    """Fill the rows that are not padding, with rows of the cloud that was searched."""
    (batch, n, dim), m = arrays.x.shape, arrays.y.shape[1]
    scanning = scan.seconds(n, m, dim, arrays.x.itemsize)
    if scanning < _TREES_SECONDS and not measure.own:
        arguments = *arrays, METRICS[measure.metric].l1, heads, costs
        each_range(lambda start, stop: _scan_pairs(*arguments, start, stop), batch, scanning)
        return
    sides = (slice(n), slice(n, None))[: 1 + measure.symmetric]

    def search(pair: int, x: Points, y: Points) -> None:
        found = [Found(heads[pair, side, None], costs[pair, side, None]) for side in sides]
        _search_pair(x, y, measure, found)

    each_pair(search, arrays)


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
    return found, trees.rows_in_order()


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
