"""Derivatives by edge length, turned into those by point, in a Triton kernel."""

import triton
import triton.language as tl
from torch import Tensor

from geodesic.runtime.arithmetic import coordinate, divide, square_root
from geodesic.runtime.launch import kernel

_ELEMENTS = 512


@triton.jit
def _difference(clouds: tl.tuple, edges: tl.tuple, axes: tl.tensor) -> tl.tensor:
    pair, tails, heads, pulling = edges
    own = coordinate(clouds, pair, tails, axes, pulling)
    return own - coordinate(clouds, pair, heads, axes, pulling)


@triton.jit
def _push(
    gradient: tl.tensor,
    size: tl.tensor,
    pair: tl.tensor,
    rows: tl.tensor,
    axes: tl.tensor,
    dim: tl.tensor,
    forces: tl.tensor,
) -> None:
    if gradient is not None:
        wanted = (forces != 0) & (rows >= 0) & (rows < size) & (axes < dim)
        tl.atomic_add(gradient + (pair * size + rows) * dim + axes, forces, wanted, sem="relaxed")


@kernel()
def _pull_points(
    x: tl.tensor,
    y: tl.tensor,
    all_heads: tl.tensor,
    pulls: tl.tensor,
    upstream: tl.tensor,
    by_x: tl.tensor,
    by_y: tl.tensor,
    n: tl.int32,
    m: tl.int32,
    dim: tl.int32,
    sources: tl.int32,
    k: tl.int32,
    pair_stride: tl.int64,
    source_stride: tl.int64,
    METRIC: tl.constexpr,
    EDGES: tl.constexpr,
    AXES: tl.constexpr,
) -> None:
    blocks = tl.cdiv(sources * k, EDGES)
    pair = (tl.program_id(0) // blocks).to(tl.int64)
    numbers = (tl.program_id(0) % blocks * EDGES + tl.arange(0, EDGES))[:, None]
    real, tails, places = numbers < sources * k, numbers // k, pair * sources * k + numbers
    heads, pull = tl.load(all_heads + places, real, 0), tl.load(pulls + places, real, 0.0)
    clouds, pulling = (x, y, n, m, dim), pull != 0
    pull *= tl.load(upstream + pair * pair_stride + tails * source_stride, pulling, 0.0)
    edges, axes = (pair, tails, heads, pulling), tl.arange(0, AXES)[None, :]

    if METRIC == "euclidean":  # In units of the longest side, so that no square leaves the range.
        longest, squares = tl.zeros_like(pull), tl.zeros_like(pull)
        for start in range(0, dim, AXES):
            sides = tl.abs(_difference(clouds, edges, start + axes))
            longest = tl.maximum(longest, tl.max(sides, axis=1, keep_dims=True))
        longest = tl.where(longest > 0, longest, 1)
        for start in range(0, dim, AXES):
            sides = divide(_difference(clouds, edges, start + axes), longest)
            squares += tl.sum(sides * sides, axis=1, keep_dims=True)
        pull = divide(pull, square_root(tl.maximum(squares, 1)))

    for start in range(0, dim, AXES):
        difference = _difference(clouds, edges, start + axes)
        if METRIC == "euclidean":
            forces = pull * divide(difference, longest)
        elif METRIC == "sqeuclidean":
            forces = pull * 2 * difference
        else:
            forces = pull * ((difference > 0).to(pull.dtype) - (difference < 0).to(pull.dtype))
        _push(by_x, n, pair, tails, start + axes, dim, forces)
        _push(by_x, n, pair, heads, start + axes, dim, -forces)
        _push(by_y, m, pair, tails - n, start + axes, dim, forces)
        _push(by_y, m, pair, heads - n, start + axes, dim, -forces)


def pull_points(
    x: Tensor,
    y: Tensor,
    heads: Tensor,
    pulls: Tensor,
    upstream: Tensor,
    metric: str,
    gradients: tuple[Tensor, Tensor],
) -> None:
    """As `cpu.pull_points`, for gradients that start at 0."""
    (batch, sources, k), (_, n, dim) = heads.shape, x.shape
    axes = 4 if dim <= 8 else 32
    _pull_points(
        batch * -(-sources * k * axes // _ELEMENTS),
        (x, y, heads, pulls, upstream, *[each if each.numel() else None for each in gradients]),
        (n, y.shape[1], dim, sources, k, *(*upstream.stride(), 0, 0)[:2]),
        (metric, _ELEMENTS // axes, axes),
    )
