"""Error against the number of samples, on the sliding window with and without the outlier."""

from datasets.pair import Pair
from experiments.suites import outlier, window
from experiments.suites.suite import Plan, Settings, Suite

SAMPLES = (25, 50, 100, 200, 400, 800)


def plan(pair: Pair, settings: Settings) -> Plan:
    settings = settings._replace(samples=settings.samples or SAMPLES)
    return window.plan(pair, settings) + outlier.plan(pair, settings)


SUITE = Suite(plan, sweeps="samples")
