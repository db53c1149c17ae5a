"""Error against time, with a run of its own for each sample count.

The estimator was tuned on the window suite, so this takes other streams and seeds.
"""

from datasets.pair import Pair
from dynchamfer.replay.methods import ESTIMATING, Method
from dynchamfer.replay.streams import Stream, sliding_window
from experiments.protocols import FIXED_A
from experiments.suites.suite import Case, Suite

SAMPLES = (25, 50, 100, 200, 400, 800, 3_200, 12_800)
_FIRST_SEED = 1_000


def stream(pair: Pair, window: int, interval: int) -> Stream:
    return sliding_window(pair.a, pair.b[::-1].copy(), window, interval)


def plan(name: str, pair: Pair, seeds: int) -> list[tuple[Case, list[Method]]]:
    window, interval, _ = FIXED_A[name]
    methods = [
        Method(method, (samples,), _FIRST_SEED + seed)
        for samples in SAMPLES
        for method in ESTIMATING
        # The default is exact with as many samples as points. Its rivals go on, to cover its times.
        if samples < len(pair.a) * (1 if method == "stratified" else 4)
        for seed in range(seeds)
    ]
    case = Case("B reversed, window doubled", stream, (2 * window, interval))
    return [(case, [Method("exact"), *methods])]


SUITE = Suite(plan)
