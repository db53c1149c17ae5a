"""Both sets slide through one window."""

from datasets.pair import Pair
from dynchamfer.replay.methods import Method
from dynchamfer.replay.streams import Stream, both_sliding
from experiments.protocols import BOTH_SLIDE
from experiments.suites.suite import Case, Suite, all_methods


def stream(pair: Pair, window: int, interval: int) -> Stream:
    return both_sliding(pair.a, pair.b, window, interval)


def plan(name: str, pair: Pair, seeds: int) -> list[tuple[Case, list[Method]]]:
    window, interval, samples = BOTH_SLIDE[name]
    size, case = len(pair.a) + len(pair.b), "both slide"
    if size <= window + interval:  # A subset that would never fill the paper's window.
        window, interval = size // 5, size // 50
        case = f"both slide, window cut to {window}"
    return [(Case(case, stream, (window, interval)), all_methods((samples,), seeds))]


SUITE = Suite(plan)
