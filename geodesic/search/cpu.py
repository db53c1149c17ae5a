"""Neighbours on the CPU, from dynchamfer's searches. Costs are compared in float64."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from dynchamfer.compiled.threads import at_most, run_each
from dynchamfer.inputs import Points, Slots
from dynchamfer.search import k_nearest
from dynchamfer.search.clouds import whole
from dynchamfer.search.k_nearest import Found
from dynchamfer.search.nearest import MOST_BOX_DIMS, find_nearest
from geodesic.batches import Clouds

Result = TypeVar("Result")

_POINT_SECONDS = 100e-9


def _each_index(work: Callable[[int], Result], batch: int, points: int) -> list[Result]:
    """Go through a batch on as many threads as torch may use."""
    threads = torch.get_num_threads()

    def one(index: int) -> Result:
        # A batch that keeps every thread busy gains nothing by splitting its clouds too.
        with at_most(1 if batch >= 2 * threads else threads):
            return work(index)

    with at_most(threads):
        return run_each(one, range(batch), points * _POINT_SECONDS)


def each_pair(work: Callable[[int, Points, Points], Result], x: Clouds, y: Clouds) -> list[Result]:
    """Call `work(index, x, y)` without the padding."""
    arrays, sizes = (
        [each.points.contiguous().numpy() for each in (x, y)],
        [x.sizes().tolist(), y.sizes().tolist()],
    )

    def one(index: int) -> Result:
        return work(index, arrays[0][index, : sizes[0][index]], arrays[1][index, : sizes[1][index]])

    return _each_index(one, len(x.points), sum(map(sum, sizes)))


def nearest(x: Clouds, y: Clouds, l1: bool, symmetric: bool) -> list[Tensor]:
    metric = "cityblock" if l1 else "euclidean"
    found = [
        np.zeros((*clouds.points.shape[:2], 1), np.int32) for clouds in (x, y)[: 1 + symmetric]
    ]

    def search(index: int, first: Points, second: Points) -> None:
        pair, rows = [whole(first), whole(second)], [each[index] for each in found]
        if first.shape[1] <= MOST_BOX_DIMS:
            trees = k_nearest.build(pair, 1)
            for side, own in enumerate(rows):
                k_nearest.search(trees[side], trees[1 - side], l1, Found(own, np.empty(own.shape)))
        else:
            for own, matches in zip(
                rows, find_nearest(pair[0], pair[1], metric, symmetric), strict=True
            ):
                own[: len(matches.rows), 0] = matches.rows

    each_pair(search, x, y)
    return [torch.from_numpy(each[..., 0].astype(np.int64)) for each in found]


def knn_graph(points: Points, k: int) -> tuple[Found, Slots]:
    """Each point's k nearest, or all others if those are fewer; and the points in tree order."""
    shape = len(points), min(k, len(points) - 1)
    found = Found(np.empty(shape, np.int32), np.empty(shape))
    (trees,) = k_nearest.build([whole(points)], k)
    k_nearest.search(trees, trees, False, found)
    return found, trees.rows_in_order()


def k_nearest_own(points: Tensor, present: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `chunked.k_nearest` with `own`, but for the order within a row."""
    batch, size, _ = points.shape
    neighbours, squares = np.empty((batch, size, k), np.int32), np.full((batch, size, k), np.inf)
    neighbours[:] = np.arange(size)[:, None]
    clouds, masks = points.numpy(), present.numpy()

    def search(index: int) -> None:
        rows = np.flatnonzero(masks[index])
        (own, costs), _ = knn_graph(clouds[index].take(rows, axis=0), k)
        neighbours[index, rows, : own.shape[1]], squares[index, rows, : own.shape[1]] = (
            rows[own],
            costs,
        )

    _each_index(search, batch, batch * size)
    return torch.from_numpy(neighbours), torch.from_numpy(squares)
