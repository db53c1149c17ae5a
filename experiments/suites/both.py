"""Both sets slide through one window."""

import math

from datasets.pair import Pair
from datasets.sources import Unavailable
from dynchamfer.replay.streams import Stream, both_sliding
from experiments.protocols import BOTH_SLIDE
from experiments.suites.suite import Case, Plan, Settings, Suite


def stream(pair: Pair, window: int, every: int) -> Stream:
    return both_sliding(pair.a, pair.b, window, every)


def plan(pair: Pair, settings: Settings) -> Plan:
    size, name = len(pair.a) + len(pair.b), "both slide"
    published = BOTH_SLIDE.get(settings.dataset)
    if published and not settings.window and size <= published.window + published.interval:
        # A subset that would never fill the paper's window.
        published = published._replace(window=size // 5, interval=max(size // 50, 1))
        name = f"both slide, window cut to {published.window}"
    window, every, samples = settings.protocol(published, size, size // 5)
    if window < (least := math.ceil(size / min(len(pair.a), len(pair.b))) + 1):
        raise Unavailable(f"a window must be at least {least:,} to hold a point of each set")
    return [(Case(name, stream, {"window": window, "every": every}), settings.runs((samples,)))]


SUITE = Suite(plan)
