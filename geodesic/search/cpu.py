"""Neighbours on the CPU, from dynchamfer's searches. Costs are compared in float64."""

import numpy as np
import torch
from torch import Tensor

from dynchamfer.compiled.threads import run_each
from dynchamfer.search import k_nearest
from dynchamfer.search.clouds import Cloud, whole
from dynchamfer.search.nearest import find_nearest, suits_boxes
from geodesic.batches import Clouds

_POINT_SECONDS = 100e-9


def _each_cloud(clouds: Clouds) -> list[Cloud]:
    points = clouds.points.contiguous().numpy()
    return [
        whole(cloud[:size]) for cloud, size in zip(points, clouds.sizes().tolist(), strict=True)
    ]


def nearest(x: Clouds, y: Clouds, l1: bool, symmetric: bool) -> list[Tensor]:
    pairs, metric = (
        list(zip(_each_cloud(x), _each_cloud(y), strict=True)),
        "cityblock" if l1 else "euclidean",
    )
    found = [
        np.zeros((*clouds.points.shape[:2], 1), np.int32) for clouds in (x, y)[: 1 + symmetric]
    ]

    def search(index: int) -> None:
        pair, rows = pairs[index], [each[index] for each in found]
        if suits_boxes(x.points.shape[2], metric):
            trees = [k_nearest.build(cloud, 1) for cloud in pair]
            for side, own in enumerate(rows):
                k_nearest.search(trees[side], trees[1 - side], l1, own, np.empty(own.shape))
        else:
            for own, matches in zip(rows, find_nearest(*pair, metric, symmetric), strict=True):
                own[: len(matches.rows), 0] = matches.rows

    run_each(search, range(len(pairs)), sum(each.size for each in found) * _POINT_SECONDS)
    return [torch.from_numpy(each[..., 0]) for each in found]


def graph(points: Tensor, present: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each point's k nearest in its own cloud, and their squared distances."""
    batch, size, _ = points.shape
    clouds, kept = points.numpy(), present.numpy()
    neighbours, squares = np.empty((batch, size, k), np.int32), np.empty((batch, size, k))

    def search(index: int) -> None:
        rows = np.flatnonzero(kept[index]).astype(np.int32)
        if len(rows) < size:
            neighbours[index], squares[index] = np.arange(size)[:, None], np.inf
        trees = k_nearest.build(Cloud(clouds[index], rows), k)
        k_nearest.search(trees, trees, False, neighbours[index], squares[index])

    run_each(search, range(batch), batch * size * _POINT_SECONDS)
    return torch.from_numpy(neighbours), torch.from_numpy(squares)
