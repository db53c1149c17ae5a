"""A is fixed, and a window slides over B."""

from datasets.pair import Pair
from dynchamfer.replay.streams import Stream, sliding_window
from experiments.protocols import FIXED_A, Protocol
from experiments.suites.suite import Case, Plan, Settings, Suite


def stream(pair: Pair, window: int, every: int) -> Stream:
    return sliding_window(pair.a, pair.b, window, every)


def protocol(pair: Pair, settings: Settings) -> Protocol:
    return settings.protocol(FIXED_A.get(settings.dataset), len(pair.b), len(pair.b) // 10)


def plan(pair: Pair, settings: Settings) -> Plan:
    window, every, samples = protocol(pair, settings)
    return [(Case("clean", stream, {"window": window, "every": every}), settings.runs((samples,)))]


SUITE = Suite(plan)
