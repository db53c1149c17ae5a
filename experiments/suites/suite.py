"""What a suite is: the streams that it makes from a data set, and the methods that follow them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from datasets import PAPER_SETS
from datasets.pair import Pair
from dynchamfer.replay.methods import DETERMINISTIC, ESTIMATING, Method
from dynchamfer.replay.streams import Stream


@dataclass(frozen=True)
class Case:
    """`make(pair, *settings)` is a stream. Equal cases share their runs, across suites too."""

    name: str
    make: Callable[..., Stream]
    settings: tuple[Any, ...]


class Suite(NamedTuple):
    plan: Callable[[str, Pair, int], list[tuple[Case, list[Method]]]]  # Of name, data and seeds.
    datasets: tuple[str, ...] = PAPER_SETS
    seeds: int = 5


def all_methods(samples: tuple[int, ...], seeds: int) -> list[Method]:
    """The exact methods draw nothing, so one run of each serves every seed."""
    estimating = [Method(name, samples, seed) for name in ESTIMATING for seed in range(seeds)]
    return [*map(Method, DETERMINISTIC), *estimating]
