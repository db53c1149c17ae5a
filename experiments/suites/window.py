"""A is fixed, and a window slides over B."""

from datasets.pair import Pair
from dynchamfer.replay.methods import Method
from dynchamfer.replay.streams import Stream, sliding_window
from experiments.protocols import FIXED_A
from experiments.suites.suite import Case, Suite, all_methods


def stream(pair: Pair, window: int, interval: int) -> Stream:
    return sliding_window(pair.a, pair.b, window, interval)


def plan(name: str, pair: Pair, seeds: int) -> list[tuple[Case, list[Method]]]:
    window, interval, samples = FIXED_A[name]
    return [(Case("clean", stream, (window, interval)), all_methods((samples,), seeds))]


SUITE = Suite(plan)
