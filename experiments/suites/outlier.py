"""The sliding window, with one far point added to A."""

from datasets.pair import Pair
from dynchamfer.replay.methods import Method
from dynchamfer.replay.streams import Stream, sliding_window, with_outlier
from experiments.protocols import FIXED_A
from experiments.suites.suite import Case, Suite, all_methods


def stream(pair: Pair, window: int, interval: int) -> Stream:
    return sliding_window(with_outlier(pair.a), pair.b, window, interval)


def plan(name: str, pair: Pair, seeds: int) -> list[tuple[Case, list[Method]]]:
    window, interval, samples = FIXED_A[name]
    return [(Case("outlier", stream, (window, interval)), all_methods((samples,), seeds))]


SUITE = Suite(plan)
