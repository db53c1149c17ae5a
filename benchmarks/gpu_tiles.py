"""The share of tile pairs that the GPU search scans, counted in Triton's interpreter."""

from collections.abc import Iterator

import numpy as np
import torch
import triton.language as tl
from torch import Tensor

from benchmarks.gpu_builds import quick_interpreter
from benchmarks.timing import Row, print_table
from datasets import generated
from geodesic.batches import Clouds
from geodesic.runtime.launch import kernel
from geodesic.search.cuda import walk_constants
from geodesic.search.tiles import TILE, arrange
from geodesic.search.walk import walk

_SIZE, _SAMPLED = 200_000, 12


@kernel()
def _count(
    points: tl.tensor,
    tile_rows: tl.tensor,
    boxes: tl.tensor,
    first_rows: tl.tensor,
    chosen: tl.tensor,
    counts: tl.tensor,
    tile_count: tl.int32,
    WIDE: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    tiles = (points, tile_rows, boxes, first_rows, tile_count, 3)
    side, tile = tl.program_id(0) % 2, tl.load(chosen + tl.program_id(0))
    scanned = walk(tiles, side, tile, 1 - side, 1, False, WIDE, GROUPS)[3]
    tl.store(counts + tl.program_id(0), scanned)


def shares_scanned(x: Tensor, y: Tensor, sampled: int) -> Tensor:
    """For random tiles of two clouds of one size in turn, the share of the other's tiles."""
    tiles, full = arrange(Clouds(x[None], None), Clouds(y[None], None), False), len(x) // TILE.value
    chosen = torch.randint(full, (sampled,), generator=torch.manual_seed(0), dtype=torch.int32)
    counts, tile_count = torch.empty_like(chosen), tiles.points.shape[1]
    _count(sampled, (*tiles, chosen, counts), (tile_count,), walk_constants(tiles), warps=1)
    return counts / full


def _rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for name, make in (("Two tori", generated.torus), ("A sphere and a torus", generated.sphere)):
        x, y = (torch.from_numpy(each(_SIZE, rng)) for each in (make, generated.torus))
        shares = 100 * shares_scanned(x, y, _SAMPLED)
        yield {"Surfaces": name, "Mean": shares.mean().item(), "Most": shares.max().item()}


if __name__ == "__main__":
    title = f"% of tiles scanned for {_SAMPLED} random query tiles, at {_SIZE:,} points a cloud"
    with quick_interpreter():
        print_table(title, _rows())
