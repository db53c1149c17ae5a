"""Many clouds, cut into blocks that each keep what is built from them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from dynchamfer.compiled.threads import run_each, thread_count
from dynchamfer.core.inputs import Ids
from dynchamfer.core.metrics import Metric
from dynchamfer.search.boxes.index import BUILD_SECONDS, tree_of
from dynchamfer.search.clouds import Joined, Kept, join, whole
from dynchamfer.search.nearest import MOST_BOX_DIMS
from dynchamfer.search.products.codebook import Codebook, Form
from dynchamfer.search.products.panels import GROUP

_BLOCK_CLOUDS, _BLOCK_POINTS, _BLOCK_COORDINATES = 1024, 1 << 21, 1 << 25
# More queries in a tree are denser, but then their costs no longer fit in the cache.
_CHUNK_POINTS, _FEWEST_CHUNK_POINTS = 1 << 19, 1 << 15
_CHUNK_VECTORS = 8 * GROUP


def _cuts(starts: Ids, points: int, clouds: int) -> list[int]:
    """The ends of runs of at most so many points and clouds, or of one cloud."""
    cuts = [0]
    while (first := cuts[-1]) < len(starts) - 1:
        fitting = int(starts.searchsorted(starts[first] + points, "right")) - 1
        cuts.append(min(max(fitting, first + 1), first + clouds))
    return cuts


class Chunk:
    """A run of a block's clouds, whose points ask as one cloud."""

    def __init__(self, first: int, joined: Joined, cloud: Kept) -> None:
        self.rows = slice(first, first + len(joined.starts) - 1)
        self.starts, self.cloud = joined.starts, cloud


class Block:
    """Prepared clouds, the first of which has the number `first` among all."""

    def __init__(self, joined: Joined, first: int) -> None:
        self.joined, self.first = joined, first
        self.sizes, self.dim = np.diff(joined.starts), joined.points.shape[1]
        self.rows = slice(first, first + len(self.sizes))

    def __len__(self) -> int:
        return len(self.sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.joined, self.first)

    @cached_property
    def clouds(self) -> list[Kept]:
        points, starts = self.joined
        return [Kept(*whole(points[start:stop])) for start, stop in pairwise(starts.tolist())]

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(whole(self.joined.points), Form.PAIRS)

    @cached_property
    def chunks(self) -> list[Chunk]:
        points, starts = self.joined
        share = max(-(-len(points) // thread_count()), _FEWEST_CHUNK_POINTS)
        most = min(share, _CHUNK_POINTS) if self.dim <= MOST_BOX_DIMS else _CHUNK_VECTORS
        cuts = _cuts(starts, most, len(self))
        return [self.chunk(first, stop) for first, stop in pairwise(cuts)]

    def chunk(self, first: int, stop: int) -> Chunk:
        part = self.joined.part(first, stop)
        cloud = self.clouds[first] if stop == first + 1 else Kept(*whole(part.points))
        return Chunk(first, part, cloud)

    def build_ahead(self, metric: Metric) -> None:
        """Build what a few queries are likeliest to ask for."""
        if self.dim <= MOST_BOX_DIMS:
            seconds = len(self.joined.points) * BUILD_SECONDS
            run_each(lambda cloud: tree_of(cloud, np.float64), self.clouds, seconds)
        elif not metric.l1:
            _ = self.codebook


class Collection:
    """Legal clouds for one metric. Unless `keep`, a block is made anew for each use."""

    def __init__(self, joined: Joined, metric: Metric, keep: bool = False) -> None:
        self.joined, self._metric, self.dim = joined, metric, joined.points.shape[1]
        points = min(_BLOCK_POINTS, _BLOCK_COORDINATES // self.dim)
        self._cuts = _cuts(joined.starts, points, _BLOCK_CLOUDS)
        self.block_count = len(self._cuts) - 1
        self._kept = [*map(self._make, range(self.block_count))] if keep else None

    def __len__(self) -> int:
        return len(self.joined.starts) - 1

    def block(self, number: int) -> Block:
        return self._make(number) if self._kept is None else self._kept[number]

    def blocks(self) -> Iterator[Block]:
        return map(self.block, range(self.block_count))

    def sample(self) -> Joined:
        """About a block of prepared clouds, from all over the collection."""
        if self.block_count == 1:
            return self.block(0).joined
        points, starts = self.joined
        spans = list(pairwise(starts.tolist()))[:: self.block_count]
        points, starts = join([points[start:stop] for start, stop in spans])
        return Joined(self._metric.prepare(points, "clouds"), starts)

    def _make(self, number: int) -> Block:
        points, starts = self.joined.part(*self._cuts[number : number + 2])
        return Block(Joined(self._metric.prepare(points, "clouds"), starts), self._cuts[number])
