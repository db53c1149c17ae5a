"""Lower bounds on the totals between many clouds, from their costs at the nodes of a shared grid.

Write a point x as a weighted mean of the four corners c of its simplex in the grid. Then

    cost(x, B) >= sum of weight(c) * (cost(c, B) - cost(c, x)).

For l1 that is the triangle inequality. For squares it holds because cost(x, B) - |x|^2 is concave,
and it is an equality if the corners share their nearest point. The grid spans three axes at most,
and leaving an axis out only lowers a cost.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.compiled import simd
from dynchamfer.compiled.casts import int64, uint32, uint64
from dynchamfer.compiled.jit import allocating_kernel, inline, kernel
from dynchamfer.compiled.threads import run_ranges
from dynchamfer.core.inputs import Floats, Ids, Points, Slots
from dynchamfer.core.metrics import Metric
from dynchamfer.search.boxes import filtering
from dynchamfer.search.boxes.index import tree_of
from dynchamfer.search.boxes.tree import build_tree, labels_in_order
from dynchamfer.search.clouds import Cloud, Joined, join, whole
from dynchamfer.search.many.blocks import Block

Singles = NDArray[np.float32]

_NODES_A_POINT, _MOST_NODES = 8, 1 << 16  # For each point of one cloud; and in all.
_BOX_SAMPLE, _TAIL, _MARGIN = 1 << 15, 0.001, 0.1
_PANEL, _RUN = 64, 16
_ROUNDING, _LARGEST_COST = 1e-6, 1e28  # For float32.
_NODE_SECONDS, _POINT_SECONDS = 15e-9, 3e-9


class Grid(NamedTuple):
    axes: Ids  # The clouds' three widest. If they have fewer, the rest of the grid is flat.
    low: Floats
    step: float
    rows: Slots  # [x, y, z]: a node's row in a field, or 0 if it is near no point.


class Corners(NamedTuple):
    """For each point of a cloud. One outside the grid has no weights, and so a bound of 0."""

    nodes: Slots
    weights: Singles
    penalties: Singles  # The weighted cost from the point to its corners.


@inline
def _position(grid: Grid, point: Points, axis: int) -> tuple[int, float]:
    """The cell and the fraction of it along an axis. The cell is -1 outside the grid."""
    place = (point[grid.axes[axis]] - grid.low[axis]) / grid.step if axis < len(grid.axes) else 0.0
    cell = int64(place) if 0 <= place < grid.rows.shape[axis] - 1 else -1
    return cell, place - cell


@kernel
def _mark(grid: Grid, points: Points, start: int, stop: int) -> None:
    for point in points[start:stop]:
        x, y, z = (
            _position(grid, point, 0)[0],
            _position(grid, point, 1)[0],
            _position(grid, point, 2)[0],
        )
        if min(x, y, z) >= 0:
            grid.rows[x, y, z] = 1


def make_grid(samples: list[Joined]) -> Grid | None:
    """A grid for clouds like these, or None if float64 cannot hold its nodes exactly."""
    spaced = np.concatenate([points[:: len(points) // _BOX_SAMPLE + 1] for points, _ in samples])
    low, high = np.quantile(spaced.astype(np.float64), [_TAIL, 1 - _TAIL], axis=0)
    axes = np.sort((low - high).argsort(kind="stable")[:3])
    sides = (high - low)[axes]
    size = max(len(points) / (len(starts) - 1) for points, starts in samples)
    wanted, step = min(_NODES_A_POINT * size, _MOST_NODES), sides.max()
    if not step > max(1e-100, 1e-8 * np.abs(low[axes]).max()):
        return None
    while np.prod(sides / step + 2) < wanted and step > sides.max() / 1000:
        step *= 0.95
    fraction, exponent = math.frexp(step)
    step = math.ldexp(round(32 * fraction), exponent - 5)  # Few digits, so multiples are exact.
    corner = np.floor((low[axes] - _MARGIN * sides) / step) * step
    cells = (high[axes] + _MARGIN * sides - corner) // step + 1
    shape = [*(cells.astype(int) + 1), 2, 2][:3]
    grid = Grid(axes, corner, step, np.zeros(shape, np.int32))
    for points, _ in samples:
        run_ranges(partial(_mark, grid, points), len(points), len(points) * _POINT_SECONDS)
    used = grid.rows > 0
    for axis in range(len(axes)):  # From cells to their corners.
        used |= np.roll(used, 1, axis)
    grid.rows[used] = 1 + np.arange(np.count_nonzero(used))
    return grid


@kernel
def _write_field(costs: Floats, scale: float, first: int, field: Singles) -> None:
    for node in range(costs.shape[1]):
        for cloud in range(len(costs)):
            cost = min(costs[cloud, node] * scale, _LARGEST_COST)
            field[first // _PANEL, node + 1, uint64(first % _PANEL + cloud)] = cost


def _in_order(cloud: Cloud, axes: Ids) -> Points:
    """So the filter rules out whole runs of points together. Their tree is not worth keeping."""
    return cloud.points.take(labels_in_order(build_tree(*cloud, np.float64)), 0).take(axes, 1)


def make_field(grid: Grid, block: Block, metric: Metric) -> Singles:
    """[panel, row, cloud of the panel]: the nodes' costs, in the grid's steps and rounded down."""
    nodes = grid.low + grid.step * np.argwhere(grid.rows)[:, : len(grid.axes)]
    tree = build_tree(*whole(np.ascontiguousarray(nodes)), np.float64)
    field = simd.aligned_empty((-(-len(block) // _PANEL), len(nodes) + 1, _PANEL), np.float32)
    field[:, 0], field[-1, :, (len(block) - 1) % _PANEL + 1 :] = 0, 0
    scale = (1 - _ROUNDING) / (grid.step if metric.l1 else grid.step**2)

    def work(start: int, stop: int) -> None:
        costs = np.empty((_RUN, len(nodes)))
        for first in range(start, stop, _RUN):
            clouds = block.clouds[first : min(first + _RUN, stop)]
            targets = join([_in_order(cloud, grid.axes) for cloud in clouds])
            filtering.fill_costs(tree, targets, np.arange(len(clouds)), metric.l1, costs)
            _write_field(costs[: len(clouds)], scale, first, field)

    run_ranges(work, len(block), len(block) * len(nodes) * _NODE_SECONDS, _RUN)
    return field


@inline
def _locate(grid: Grid, point: Points, l1: bool, corners: Corners, at: int) -> None:
    (x, u), (y, v), (z, w) = (
        _position(grid, point, 0),
        _position(grid, point, 1),
        _position(grid, point, 2),
    )
    if min(x, y, z) < 0:
        for corner in range(4):
            corners.nodes[at, corner], corners.weights[at, corner] = 0, 0
        corners.penalties[at] = 0
        return
    # The simplex's corners step along the axes in the order of the fractions.
    uv, vw, uw = int64(u >= v), int64(v >= w), int64(u >= w)
    most, middle, least = max(u, v, w), max(min(u, v), min(max(u, v), w)), min(u, v, w)
    nodes, weights = corners.nodes[at], corners.weights[at]
    nodes[0], nodes[3] = grid.rows[x, y, z], grid.rows[x + 1, y + 1, z + 1]
    nodes[1] = grid.rows[x + (uv & uw), y + (~uv & vw), z + (1 - (uw | vw))]
    nodes[2] = grid.rows[x + (uv | uw), y + ((1 - uv) | vw), z + (1 - (uw & vw))]
    weights[0], weights[1], weights[2], weights[3] = 1 - most, most - middle, middle - least, least
    spread = u * (1 - u) + v * (1 - v) + w * (1 - w)
    corners.penalties[at] = (2 if l1 else 1) * spread + 10 * _ROUNDING


@allocating_kernel
def _fill_bounds(
    grid: Grid,
    points: Points,
    order: Slots,
    field: Singles,
    l1: bool,
    rooted: bool,
    totals: Singles,
) -> None:
    count = len(order)
    corners = Corners(
        np.empty((count, 4), np.int32),
        np.empty((count, 4), np.float32),
        np.empty(count, np.float32),
    )
    for at in range(count):
        _locate(grid, points[uint32(order[at])], l1, corners, at)
    for panel in range(len(field)):
        costs, total = field[panel], simd.full(field, 0, _PANEL)
        for at in range(count):
            bound = simd.full(field, -corners.penalties[at], _PANEL)
            for corner in range(4):
                values = simd.load(costs, (uint32(corners.nodes[at, corner]),), _PANEL)
                bound = simd.multiply_add(values, corners.weights[at, corner], bound)
            bound = simd.maximum(bound, 0)
            total = total + (simd.sqrt(bound) if rooted else bound)
        simd.store(totals, (panel * _PANEL,), total)


def lower_totals(grid: Grid, sources: Block, field: Singles, count: int, metric: Metric) -> Floats:
    """At most `all_totals(sources, targets, metric)`, for the field of `count` targets."""
    totals = np.empty((len(sources), len(field) * _PANEL), np.float32)

    def work(start: int, stop: int) -> None:
        for row, cloud in enumerate(sources.clouds[start:stop], start):
            # In the tree's order, a point shares most of its corners with the one before.
            order = labels_in_order(tree_of(cloud, np.float64))
            _fill_bounds(grid, cloud.points, order, field, metric.l1, metric.rooted, totals[row])

    seconds = len(sources.joined.points) * (8 + len(field)) * _POINT_SECONDS
    run_ranges(work, len(sources), seconds)
    summing = np.maximum(1 - _ROUNDING - sources.sizes * float(np.finfo(np.float32).eps), 0)
    return totals[:, :count] * (metric.factor * grid.step**metric.power * summing[:, None])
