"""Nearest clouds among any number, a pair of blocks at a time, wherever joblib is set to run."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from joblib import Parallel, delayed

from dynchamfer.core.definitions import Definition
from dynchamfer.core.inputs import Floats
from dynchamfer.search.many import pruning
from dynchamfer.search.many.blocks import Collection
from dynchamfer.search.many.grid import Grid, make_grid
from dynchamfer.search.many.pruning import Best, Bounded, Task
from dynchamfer.search.nearest import MOST_BOX_DIMS


def _search(task: Task) -> tuple[int, int, int, Best, Best | None]:
    first, second = task.first.block, task.second.block
    return first.first, second.first, len(first) * len(second), *pruning.search(task)


class Searcher:
    """Searches among some collections. It holds two blocks at a time, so memory is bounded."""

    def __init__(
        self, collections: list[Collection], definition: Definition, advance: Callable[[int], None]
    ) -> None:
        self._definition, self._advance = definition, advance
        self._grid: Grid | None = None
        fewest = min(map(len, collections))
        if collections[0].dim <= MOST_BOX_DIMS and fewest >= pruning.FEWEST_FOR_A_FIELD:
            self._grid = make_grid([each.sample() for each in dict.fromkeys(collections)])
        grid = self._grid
        self._block = lru_cache(2)(lambda each, at: Bounded(each.block(at), grid, definition))

    def nearest(self, queries: Collection, clouds: Collection, k: int) -> Best:
        best = Best.empty(len(queries), k)
        self._run(queries, clouds, best, None, None)
        return best

    def both_ways(self, first: Collection, second: Collection) -> tuple[Best, Best]:
        """Each cloud's nearest in the other collection."""
        if not self._definition.symmetric:
            return self.nearest(first, second, 1), self.nearest(second, first, 1)
        lists = Best.empty(len(first), 1), Best.empty(len(second), 1)
        self._run(first, second, *lists, None)
        return lists

    def among(self, clouds: Collection, limits: Floats) -> Floats:
        """For each cloud, a value on the same side of its limit as that of the nearest other."""
        best = Best.empty(len(clouds), 1)
        self._run(clouds, clouds, best, best if self._definition.symmetric else None, limits)
        return best.values[:, 0]

    def _run(
        self,
        first: Collection,
        second: Collection,
        best: Best,
        reverse: Best | None,
        limits: Floats | None,
    ) -> None:
        """`limits` are given for a search of one collection among itself."""
        among, k = limits is not None, best.values.shape[1]

        def ceilings(lists: Best, side: Bounded) -> Floats:
            rows = side.block.rows
            return pruning.lowered(
                np.inf if limits is None else limits[rows], lists.values[rows, -1], among
            )

        def tasks() -> Iterator[Task]:
            """Made as workers come free, so each starts from all that is known by then."""
            for row in range(first.block_count):
                own = self._block(first, row)
                for column in range(row if reverse is best else 0, second.block_count):
                    is_own = first is second and row == column
                    other = own if is_own else self._block(second, column)
                    back = None if reverse is None else ceilings(reverse, other)
                    yield Task(own, other, k, ceilings(best, own), back, is_own and among, among)

        # Mapping the blocks to files would make them read-only, and compile every kernel again.
        workers = Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)
        for row, column, pairs, found, found_back in workers(map(delayed(_search), tasks())):
            best.merge(row, found)
            if reverse is not None and found_back is not None:
                reverse.merge(column, found_back)
            self._advance(pairs * (1 if found_back is None else 2))
