"""Each cloud's nearest clouds in one block, from lower bounds and the few pairs that they leave."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynchamfer.core.definitions import Definition
from dynchamfer.core.inputs import Floats, Ids
from dynchamfer.core.metrics import METRICS
from dynchamfer.search.many import grid as grids
from dynchamfer.search.many.blocks import Block
from dynchamfer.search.many.totals import all_totals, all_values, listed_totals

NOBODY = np.iinfo(np.int64).max
FEWEST_FOR_A_FIELD = 48  # With fewer sources, it is quicker to measure them than the grid.
_SHARE_A_ROUND, _FEWEST_A_ROUND = 4, 64
_MOST_LISTED = 1 / 3  # For a larger share of the pairs, all at once is quicker.


class Best(NamedTuple):
    """For each cloud, the k lowest values so far and the clouds that have them, in that order."""

    values: Floats
    clouds: Ids

    @staticmethod
    def empty(count: int, k: int) -> "Best":
        return Best(np.full((count, k), np.inf), np.full((count, k), NOBODY))

    def offer(self, rows: Ids, clouds: Ids, values: Floats) -> None:
        """Take in pairs that have not been offered before. Of equals, the lower number wins."""
        k, hopeful = self.values.shape[1], values <= self.values[rows, -1]
        touched = np.unique(rows[hopeful])
        rows = np.append(touched.repeat(k), rows[hopeful])
        clouds = np.append(self.clouds[touched], clouds[hopeful])
        values = np.append(self.values[touched], values[hopeful])
        order = np.lexsort((clouds, values, rows))
        kept = order[rows[order].searchsorted(touched)[:, None] + np.arange(k)]
        self.values[touched], self.clouds[touched] = values[kept], clouds[kept]

    def merge(self, first: int, other: "Best") -> None:
        """Take in the lists of the clouds from `first` on."""
        count, k = other.values.shape
        self.offer(first + np.arange(count).repeat(k), other.clouds.ravel(), other.values.ravel())


def lowered(ceilings: Floats | float, found: Floats, any_will_do: bool) -> Floats:
    return np.where(found < ceilings, -np.inf if any_will_do else found, ceilings)


class Bounded:
    """A block, and what bounds the distances to its clouds."""

    def __init__(self, block: Block, grid: grids.Grid | None, definition: Definition) -> None:
        self.block, self.grid, self.definition = block, grid, definition
        self._metric = METRICS[definition.metric]

    def __reduce__(self) -> tuple[type, tuple[Block, grids.Grid | None, Definition]]:
        return Bounded, (self.block, self.grid, self.definition)

    @cached_property
    def _field(self) -> grids.Singles:
        assert self.grid is not None
        return grids.make_field(self.grid, self.block, self._metric)

    def terms_from(self, sources: Block) -> tuple[Floats, bool]:
        """Lower bounds on one direction's terms, and whether they are the terms themselves."""
        count, weights = len(self.block), self.definition.weight(sources.sizes[:, None])
        if len(sources) < FEWEST_FOR_A_FIELD <= count and self.definition.symmetric:
            return np.zeros((len(sources), count)), False  # The other direction is the cheap one.
        if self.grid is None or min(len(sources), count) < FEWEST_FOR_A_FIELD:
            return weights * all_totals(sources, self.block, self._metric), True
        lower = grids.lower_totals(self.grid, sources, self._field, count, self._metric)
        return weights * lower, False


class Task(NamedTuple):
    """Find the k nearest in `second` of each cloud of `first`, among values up to its ceiling.

    `reverse_ceilings` asks the same for the clouds of `second`, and needs a symmetric definition.
    """

    first: Bounded
    second: Bounded
    k: int
    ceilings: Floats
    reverse_ceilings: Floats | None
    others_only: bool  # Whether the blocks are one, and a cloud is not its own neighbour.
    any_will_do: bool  # Whether a cloud's search ends at the first value below its ceiling.


class _Search:
    def __init__(self, task: Task) -> None:
        self._task, self._definition = task, task.first.definition
        self._blocks = first, second = task.first.block, task.second.block
        self._mirrored = task.reverse_ceilings is not None
        self._one_list = self._mirrored and task.others_only
        self.best = Best.empty(len(first), task.k)
        self.reverse = self.best if self._one_list else Best.empty(len(second), task.k)

    def run(self) -> None:
        task, (first, second) = self._task, self._blocks
        ways = [task.second.terms_from(first)]
        if self._definition.symmetric:
            terms, exact = ways[0] if first is second else task.first.terms_from(second)
            ways.append((terms.T, exact))
        self._terms = np.stack([terms for terms, _ in ways])
        self._exact = np.stack([np.full(terms.shape, exact) for terms, exact in ways])
        lower = self._terms.sum(axis=0)
        if task.others_only:
            np.fill_diagonal(lower, np.inf)
        waiting = np.triu(lower < np.inf) if self._one_list else lower < np.inf
        likeliest = self._likeliest(lower) & waiting
        rows, columns = likeliest.nonzero()
        self._settle(rows, columns, both_ways=True)
        ceilings, reverse_ceilings = self._ceilings()
        waiting &= ~likeliest & (lower <= np.maximum(ceilings[:, None], reverse_ceilings))
        rows, columns = waiting.nonzero()
        if (
            len(rows) > _MOST_LISTED * lower.size / (1 + self._one_list)
            and not self._exact[-1].all()
        ):
            self._offer(rows, columns, all_values(first, second, self._definition)[waiting])
        else:
            self._settle(rows, columns, both_ways=bool(self._exact.all()))

    def _likeliest(self, lower: Floats) -> NDArray[np.bool_]:
        """The pairs with a cloud's k lowest bounds, whose values give it a first ceiling."""
        chosen = np.zeros(lower.shape, bool)
        for axis in (1, 0)[: 1 + self._mirrored]:
            k = min(self._task.k, lower.shape[axis])
            lowest = lower.argpartition(k - 1, axis).take(range(k), axis)
            np.put_along_axis(chosen, lowest, True, axis)
        return chosen | chosen.T if self._one_list else chosen

    def _ceilings(self) -> tuple[Floats, Floats]:
        task = self._task
        given = -np.inf if task.reverse_ceilings is None else task.reverse_ceilings
        return (
            lowered(task.ceilings, self.best.values[:, -1], task.any_will_do),
            lowered(given, self.reverse.values[:, -1], task.any_will_do),
        )

    def _settle(self, rows: Ids, columns: Ids, both_ways: bool) -> None:
        """Measure each pair, or find that it is of use to neither of its clouds.

        Unless `both_ways`, a round measures one direction of the most hopeful pairs.
        """
        while len(rows):
            ceilings, reverse_ceilings = self._ceilings()
            lower = self._terms[:, rows, columns].sum(axis=0)
            ceilings = np.maximum(ceilings[rows], reverse_ceilings[columns])
            (hopeful,) = (lower <= ceilings).nonzero()
            order = hopeful[(lower[hopeful] / (ceilings[hopeful] + 1e-300)).argsort()]
            rows, columns = rows[order], columns[order]
            count = len(rows) if both_ways else max(len(rows) // _SHARE_A_ROUND, _FEWEST_A_ROUND)
            done = np.zeros(len(rows), bool)
            done[:count] = self._measure(rows[:count], columns[:count])
            self._offer(
                rows[done], columns[done], self._terms[:, rows[done], columns[done]].sum(axis=0)
            )
            rows, columns = rows[~done], columns[~done]

    def _measure(self, rows: Ids, columns: Ids) -> NDArray[np.bool_]:
        """Measure the first direction that each pair lacks, and tell which pairs are now known."""
        lacking, metric = ~self._exact[:, rows, columns], METRICS[self._definition.metric]
        for way in range(len(lacking)):
            now = lacking[way] & ~lacking[:way].any(axis=0)
            ends = rows[now], columns[now]
            sources, targets = self._blocks[way], self._blocks[1 - way]
            totals = listed_totals(sources, ends[way], targets, ends[1 - way], metric)
            self._terms[way][ends] = self._definition.weight(sources.sizes[ends[way]]) * totals
            self._exact[way][ends] = True
        return lacking.sum(axis=0) <= 1

    def _offer(self, rows: Ids, columns: Ids, values: Floats) -> None:
        self.best.offer(rows, self._blocks[1].first + columns, values)
        if self._mirrored:
            self.reverse.offer(columns, self._blocks[0].first + rows, values)


def search(task: Task) -> tuple[Best, Best | None]:
    """The lists of the first block's clouds, and any others. They may go past the ceilings."""
    found = _Search(task)
    found.run()
    wanted = task.reverse_ceilings is not None and found.reverse is not found.best
    return found.best, found.reverse if wanted else None
