"""Error against time, with a run of its own for each sample count.

The estimator was tuned on the window suite, so this takes other streams and seeds.
"""

from dataclasses import replace

from datasets.pair import Pair
from dynchamfer.replay.methods import DETERMINISTIC, ESTIMATING
from dynchamfer.replay.streams import Stream, sliding_window
from experiments.suites.suite import Case, Plan, Settings, Suite
from experiments.suites.window import protocol

SAMPLES = (25, 50, 100, 200, 400, 800, 3_200, 12_800)
_FIRST_SEED = 1_000


def stream(pair: Pair, window: int, every: int) -> Stream:
    return sliding_window(pair.a, pair.b[::-1].copy(), window, every)


def plan(pair: Pair, settings: Settings) -> Plan:
    doubled = settings.window or 2 * protocol(pair, settings).window
    window, every, _ = protocol(pair, settings._replace(window=doubled))
    runs = settings.runs(SAMPLES, ESTIMATING)
    exact = [run for run in runs if run.name in DETERMINISTIC]
    estimating = [
        replace(run, samples=(samples,), seed=_FIRST_SEED + run.seed)
        for samples in settings.samples or SAMPLES
        for run in runs
        if run not in exact
        # The default is exact with as many samples as points. Its rivals go on, to cover its times.
        if settings.samples or samples < len(pair.a) * (1 if run.name == "stratified" else 4)
    ]
    return [(Case("B reversed", stream, {"window": window, "every": every}), estimating + exact)]


SUITE = Suite(plan, sweeps="samples")
