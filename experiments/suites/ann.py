"""Each oracle on a large B. In the paper's data the roles swap, so that the large set slides."""

from datasets.pair import Pair
from datasets.sources import Unavailable
from dynchamfer.core.definitions import A, B
from dynchamfer.oracles import ORACLES
from dynchamfer.replay.streams import Stream, deletion, insertion
from experiments.suites.suite import Case, Plan, Settings, Suite, loaders

_LARGEST_WINDOW, _READINGS = 100_000, 20


def stream(pair: Pair, window: int, every: int, slides: int, swapped: bool) -> Stream:
    """The window starts full."""
    a, b = (pair.b, pair.a) if swapped else (pair.a, pair.b)
    result = Stream((a, b), [insertion(A, 0, len(a)), *(insertion(B, x) for x in range(window))])
    for step in range(slides):
        result.add_step([insertion(B, window + step), deletion(B, step)], (step + 1) % every == 0)
    return result


def plan(pair: Pair, settings: Settings) -> Plan:
    swapped = bool(settings.dataset)
    size = len(pair.a if swapped else pair.b)
    window = settings.window or min(_LARGEST_WINDOW, size * 5 // 6)
    every = settings.every or max(window // 5 // _READINGS, 1)
    slides = min(max(window // 5, every), size - window)
    if slides < every or not window:
        raise Unavailable(f"its {size:,} points cannot fill a window of {window:,} and then slide")
    # A seed draws the same points under every oracle, so the bias can be read off in pairs.
    oracles = tuple(dict.fromkeys(("exact", *(settings.oracles or ORACLES))))
    shape = {"window": window, "every": every, "slides": slides, "swapped": swapped}
    runs = settings._replace(oracles=oracles).runs(methods=["stratified"])
    return [(Case(f"{window:,} in B", stream, shape), runs)]


SUITE = Suite(plan, loaders("fashion-mnist", "sift"), sweeps="oracle")
