"""Neighbours on CUDA, by Triton kernels. Costs are compared in the points' own precision."""

import torch
import triton.language as tl
from torch import Tensor

from geodesic.batches import Clouds
from geodesic.options import Measure
from geodesic.reductions import Summing
from geodesic.runtime.arithmetic import add_up, divide, exact_unit, length_of, square_root
from geodesic.runtime.launch import kernel
from geodesic.search.tiles import NO_ROW, Tiles, arrange
from geodesic.search.walk import walk

_NAN = tl.constexpr(0x7FC00000)  # As bits, since Triton checks that a constant equals itself.
_FEW_GROUPS, _MANY_GROUPS = 32, 512


def walk_constants(tiles: Tiles) -> tuple[bool, int]:
    """`walk`'s WIDE and GROUPS."""
    _, tile_count, width, lanes = tiles.points.shape
    return width > 3, _FEW_GROUPS if tile_count <= _FEW_GROUPS * lanes else _MANY_GROUPS


@kernel("points")
def _nearest(
    points: tl.tensor,
    tile_rows: tl.tensor,
    boxes: tl.tensor,
    first_rows: tl.tensor,
    x_lengths: tl.tensor,
    y_lengths: tl.tensor,
    heads: tl.tensor,
    pulls: tl.tensor,
    terms: tl.tensor,
    parts: tl.tensor,
    tile_count: tl.int32,
    width: tl.int32,
    n: tl.int32,
    m: tl.int32,
    sides: tl.int32,
    mean: tl.int32,
    factor: tl.float64,
    METRIC: tl.constexpr,
    OWN: tl.constexpr,
    WIDE: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    """Fills either `terms`, by point, or `parts`, by tile."""
    tile, turn = tl.program_id(0) % tile_count, tl.program_id(0) // tile_count
    pair, side = (turn // sides).to(tl.int64), turn % sides
    own_set = pair if OWN else 2 * pair + side
    tiles = (points, tile_rows, boxes, first_rows, tile_count, width)
    rows, ranks, spoiled, _ = walk(
        tiles,
        own_set,
        tile,
        own_set if OWN else own_set ^ 1,
        1,
        METRIC == "cityblock",
        WIDE,
        GROUPS,
    )
    cost, head = ranks[0][0], ranks[1][0]
    present = cost >= 0
    if OWN:
        cost, head = tl.where(head == NO_ROW, 0, cost), tl.where(head == NO_ROW, rows, head)
    else:  # Where every cost overflows, any point will do.
        head = tl.where(present, tl.where(head == NO_ROW, (1 - side) * n, head), rows)
    distance = tl.maximum(cost, 0)
    if METRIC == "euclidean":
        distance = square_root(distance)

    size = tl.where(side == 0, length_of(x_lengths, pair, n), length_of(y_lengths, pair, m))
    share = tl.full((), factor, tl.float64) / tl.where(mean != 0, tl.maximum(size, 1), 1)
    nan = tl.full((), _NAN, tl.int32).to(tl.float32, bitcast=True)
    shares = tl.where(spoiled, nan, tl.where(present, share, 0))
    places, real = pair * (n + (sides - 1) * m) + rows, rows != NO_ROW
    tl.store(heads + places, head, real)
    tl.store(pulls + places, shares, real)
    if terms is not None:
        tl.store(terms + places, shares * distance, real)
    else:
        tl.store(parts + tl.program_id(0), tl.sum(shares * distance))


def nearest(
    x: Clouds, y: Clouds, measure: Measure, summing: Summing
) -> tuple[Tensor, Tensor, Tensor]:
    """As `ops.nearest`."""
    like, (batch, n, _), sides = x.points, x.points.shape, 1 + measure.symmetric
    if measure.own:
        y = Clouds(y.points[:, :0], None)
    m, tiles = y.points.shape[1], arrange(x, y, measure.own)
    _, tile_count, width, _ = tiles.points.shape
    sources, programs = n + measure.symmetric * m, batch * sides * tile_count
    heads = like.new_empty((batch, sources, 1), dtype=torch.int32)
    pulls, values = like.new_empty(heads.shape), like.new_empty(summing.shape(batch, sources))
    parts = None if summing.points is None else like.new_empty(programs, dtype=torch.float64)
    _nearest(
        programs,
        (*tiles, x.lengths, y.lengths, heads, pulls, values if parts is None else None, parts),
        (tile_count, width, n, m, sides, int(summing.points == "mean"), summing.share(batch)),
        (measure.metric, measure.own, *walk_constants(tiles)),
        warps=1,
    )
    if parts is not None:
        add_up(parts, values)
    return values, heads, pulls


@kernel("points")
def _knn_graph(
    points: tl.tensor,
    tile_rows: tl.tensor,
    boxes: tl.tensor,
    first_rows: tl.tensor,
    scales: tl.tensor,
    heads: tl.tensor,
    lengths: tl.tensor,
    tile_count: tl.int32,
    width: tl.int32,
    size: tl.int32,
    K: tl.constexpr,
    WIDE: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    tile, pair = tl.program_id(0) % tile_count, (tl.program_id(0) // tile_count).to(tl.int64)
    tiles = (points, tile_rows, boxes, first_rows, tile_count, width)
    rows, ranks, spoiled, _ = walk(tiles, pair, tile, pair, K, False, WIDE, GROUPS)
    scale = tl.load(scales + pair)
    scale = divide(scale, exact_unit(scale))
    nan = tl.full((), _NAN, tl.int32).to(tl.float32, bitcast=True)
    edges, real = (pair * size + rows) * K, rows != NO_ROW
    for rank in tl.static_range(K):
        cost, head = ranks[0][rank], ranks[1][rank]
        length = divide(square_root(tl.where(head == NO_ROW, float("inf"), cost)), scale)
        tl.store(heads + edges + rank, tl.where(head == NO_ROW, rows, head), real)
        tl.store(lengths + edges + rank, tl.where(spoiled, nan, length), real)


def knn_graph(x: Clouds, y: Clouds, scales: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `chunked.knn_graph`. A spoiled pair's lengths are NaN."""
    batch, size = len(scales), x.points.shape[1] + y.points.shape[1]
    tiles = arrange(x, y, True, scales)
    _, tile_count, width, _ = tiles.points.shape
    heads = scales.new_empty((batch, size, k), dtype=torch.int32)
    lengths = scales.new_empty(heads.shape)
    tensors, constants = (*tiles, scales, heads, lengths), (k, *walk_constants(tiles))
    _knn_graph(batch * tile_count, tensors, (tile_count, width, size), constants, warps=1)
    return heads, lengths
