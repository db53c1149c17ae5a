"""The sliding window, with one far point added to A."""

from datasets.pair import Pair
from dynchamfer.replay.streams import Stream, sliding_window, with_outlier
from experiments.suites import window as clean
from experiments.suites.suite import Case, Plan, Settings, Suite


def stream(pair: Pair, window: int, every: int) -> Stream:
    return sliding_window(with_outlier(pair.a), pair.b, window, every)


def plan(pair: Pair, settings: Settings) -> Plan:
    ((case, runs),) = clean.plan(pair, settings)
    return [(Case("outlier", stream, case.settings), runs)]


SUITE = Suite(plan)
