"""Evening out a cloud's density, as benchmarks do before they score it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from dynchamfer.compiled.casts import int64, uint64
from dynchamfer.compiled.jit import inline, kernel
from dynchamfer.core.inputs import Floats, Ids, Slots, as_cloud, as_count
from dynchamfer.core.metrics import ordered_cost
from dynchamfer.static.surface import MAX_SEED

_MOST_CELLS = 2.0**52  # Along one axis. Past that float64 cannot tell cells apart.
_NONE = -1


def _check_size(size: float, name: str, points: Floats) -> None:
    if not 0 < size < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {size!r}")
    if points.max() - points.min() > size * _MOST_CELLS:
        raise ValueError(f"a {name} of {size:g} is below the precision of these coordinates")


@inline
def _bucket(x: int, y: int, z: int, buckets: int) -> int:
    mixed = uint64((x * 0x2545F4914F6CDD1D + y * 0x1B03738712FAD5C9 + z) * 0x5851F42D4C957F2D)
    return uint64(int64(mixed >> uint64(32)) & (buckets - 1))


@inline
def _cell(value: float, low: float, side: float) -> int:
    return int64(np.floor((value - low) / side))


@inline
def _is_crowded(points: Floats, at: int, other: int, chains: Slots, distance: float) -> bool:
    while other != _NONE:
        if math.sqrt(ordered_cost(points[at], points[other], 3, False)) <= distance:
            return True
        other = chains[other]
    return False


@kernel
def _keep_apart(points: Floats, distance: float, low: float, heads: Slots, chains: Slots) -> None:
    """Chain each kept point into its cell's bucket. One that is not kept links to itself."""
    side, reach = 2.5 * distance, distance * (1 + 1e-9)
    for at in range(len(points)):
        x, y, z = points[at, 0], points[at, 1], points[at, 2]
        own = _bucket(_cell(x, low, side), _cell(y, low, side), _cell(z, low, side), len(heads))
        crowded = _is_crowded(points, at, heads[own], chains, distance)
        for i in range(_cell(x - reach, low, side), _cell(x + reach, low, side) + 1):
            for j in range(_cell(y - reach, low, side), _cell(y + reach, low, side) + 1):
                for k in range(_cell(z - reach, low, side), _cell(z + reach, low, side) + 1):
                    bucket = _bucket(i, j, k, len(heads))
                    if not crowded and bucket != own:
                        crowded = _is_crowded(points, at, heads[bucket], chains, distance)
        if crowded:
            chains[at] = at
        else:
            chains[at], heads[own] = heads[own], at


def thin(points: ArrayLike, distance: float, *, seed: int = 0) -> Ids:
    """The rows to keep so that no two points are within `distance`, in ascending order.

    Points are visited in the order `np.random.default_rng(seed).permutation(n)`, and each is kept
    unless one that was kept is within the distance.

    Args:
        points: Of shape (n, dim), with dim at most 3.

    >>> len(thin([[0, 0], [0, 1], [5, 5]], 1.0))
    2
    """
    cloud = as_cloud(points, "points")
    if cloud.shape[1] > 3:
        raise ValueError(f"thinning takes up to 3 dimensions, not {cloud.shape[1]}")
    order = np.random.default_rng(as_count(seed, "seed", 0, MAX_SEED)).permutation(len(cloud))
    visited = np.zeros((len(cloud), 3))
    visited[:, : cloud.shape[1]] = cloud.take(order, axis=0)
    _check_size(distance, "distance", visited)
    heads = np.full(1 << len(cloud).bit_length(), _NONE, np.int32)
    chains = np.empty(len(cloud), np.int32)
    _keep_apart(visited, min(float(distance), 1e101), visited.min(), heads, chains)
    return np.sort(order[chains != np.arange(len(cloud))])


def voxel_means(points: ArrayLike, size: float) -> Floats:
    """The mean of the points in each cube of a grid, as Open3D's `voxel_down_sample` gives.

    The grid starts half a cube below the lowest coordinates.

    Args:
        points: Of shape (n, dim). The result has a row for each cube that holds any.
        size: A cube's side.

    >>> voxel_means([[0, 0], [0.25, 0], [5, 5]], 1.0).tolist()
    [[0.125, 0.0], [5.0, 5.0]]
    """
    axes = np.array(as_cloud(points, "points").T, np.float64, order="C")
    _check_size(size, "size", axes)
    low = axes.min(axis=1, keepdims=True)
    cells = np.floor((axes - (low - size / 2)) / size).astype(np.int64)
    counts = (cells.max(axis=1) + 1).tolist()
    if cells.min() >= 0 and len(counts) <= 32 and math.prod(counts) < 2**63:
        voxels = np.unique(np.ravel_multi_index(tuple(cells), counts), return_inverse=True)[1]
    else:
        voxels = np.unique(cells.T, axis=0, return_inverse=True)[1].ravel()
    sums = np.stack([np.bincount(voxels, axis) for axis in axes - low], axis=1)
    return sums / np.bincount(voxels)[:, None] + low.T
