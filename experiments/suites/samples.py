"""Error against the number of samples, on the sliding window with and without the outlier."""

from datasets.pair import Pair
from dynchamfer.replay.methods import Method
from experiments.suites import outlier, window
from experiments.suites.suite import Case, Suite, all_methods

SAMPLES = (25, 50, 100, 200, 400, 800)


def plan(name: str, pair: Pair, seeds: int) -> list[tuple[Case, list[Method]]]:
    plans = window.plan(name, pair, seeds) + outlier.plan(name, pair, seeds)
    return [(case, all_methods(SAMPLES, seeds)) for case, _ in plans]


SUITE = Suite(plan)
