"""What a suite is: the streams that it makes from a data set, and the methods that follow them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import datasets
from datasets.pair import Pair
from datasets.sources import Folders, Unavailable
from dynchamfer.dynamic.tracker import DEFAULT_SAMPLES
from dynchamfer.oracles import OracleFactory
from dynchamfer.replay.methods import DETERMINISTIC, ESTIMATING, Method
from dynchamfer.replay.streams import Stream
from experiments.protocols import Protocol

_READINGS = 50


@dataclass(frozen=True)
class Case:
    """`make(pair, **settings)` is a stream. Equal cases share their runs, across suites too."""

    name: str
    make: Callable[..., Stream]
    settings: dict[str, Any]
    replays: int = 1  # Each time is the least of so many, which leaves out the machine's hiccups.


class Settings(NamedTuple):
    """What the user chose. A 0 or an empty tuple leaves the choice to the suite."""

    seeds: int
    dataset: str = ""  # Empty for the user's own files.
    window: int = 0
    every: int = 0
    samples: tuple[int, ...] = ()
    methods: tuple[Method, ...] = ()
    oracles: tuple[str | OracleFactory, ...] = ()

    def protocol(self, published: Protocol | None, arrivals: int, window: int) -> Protocol:
        """The user's choices, then the `published` ones, then `window` and about 50 readings."""
        window = self.window or (published.window if published else max(window, 1))
        spread = max((arrivals - window) // _READINGS, 1)
        every = self.every or (published.interval if published else spread)
        if window + -window % every >= arrivals:
            raise Unavailable(
                f"its {arrivals:,} arriving points are too few for a reading with a window of "
                f"{window:,} and {every:,} steps between readings"
            )
        return Protocol(window, every, published.samples if published else DEFAULT_SAMPLES)

    def runs(
        self,
        samples: tuple[int, ...] = (DEFAULT_SAMPLES,),
        methods: Iterable[str] = ESTIMATING + DETERMINISTIC,
    ) -> list[Method]:
        """The arguments are the suite's defaults. `exact` gives the truth, so it always runs.

        The exact methods draw nothing, so one run of each serves every seed.
        """
        chosen = self.methods or tuple(map(Method, methods))
        exact = dict.fromkeys([Method("exact"), *(x for x in chosen if x.name in DETERMINISTIC)])
        estimating = [
            replace(method, samples=self.samples or samples, seed=seed, oracle=oracle)
            for method in chosen
            if method not in exact
            for oracle in self.oracles or ("exact",)
            for seed in range(self.seeds)
        ]
        return [*estimating, *exact]


Plan = list[tuple[Case, list[Method]]]
Loaders = Mapping[str, Callable[[Folders], Pair]]


def loaders(*names: str) -> Loaders:
    return {name: partial(datasets.load, name) for name in names}


class Suite(NamedTuple):
    plan: Callable[[Pair, Settings], Plan]
    datasets: Loaders = loaders(*datasets.PAPER_SETS)  # Unless the user names others.
    seeds: int = 5
    sweeps: str = ""  # The option that may list several values: "samples" or "oracle".
    lacks: tuple[str, ...] = ()  # Options that mean nothing to it.
