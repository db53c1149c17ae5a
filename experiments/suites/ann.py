"""Each oracle on a large B. The roles swap: the small set is A, and the large one slides."""

from datasets.pair import Pair
from dynchamfer.core.definitions import A, B
from dynchamfer.oracles import ORACLES
from dynchamfer.replay.methods import Method
from dynchamfer.replay.streams import Stream, deletion, insertion
from experiments.suites.suite import Case, Suite

_LARGEST_WINDOW, _READINGS = 100_000, 20


def stream(pair: Pair, window: int) -> Stream:
    """The window starts full, and a fifth of it is then replaced."""
    build = [insertion(A, 0, len(pair.b)), *(insertion(B, row) for row in range(window))]
    result, interval = Stream((pair.b, pair.a), build), max(window // 5 // _READINGS, 1)
    for step in range(window // 5):
        result.add_step(
            [insertion(B, window + step), deletion(B, step)], (step + 1) % interval == 0
        )
    return result


def plan(name: str, pair: Pair, seeds: int) -> list[tuple[Case, list[Method]]]:
    window = min(_LARGEST_WINDOW, len(pair.a) * 5 // 6)
    # A seed draws the same points under every oracle, so the bias can be read off in pairs.
    methods = [
        Method("stratified", seed=seed, oracle=kind) for kind in ORACLES for seed in range(seeds)
    ]
    return [(Case(f"|B| = {window:,}", stream, (window,)), [Method("exact"), *methods])]


SUITE = Suite(plan, ("fashion-mnist", "sift"))
