"""The ways to follow a stream that the experiments compare."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dynchamfer.core.inputs import check_choice
from dynchamfer.dynamic.tracker import DEFAULT_SAMPLES, DynamicChamfer, Estimate
from dynchamfer.exact.tracker import ExactChamfer
from dynchamfer.oracles import OracleFactory
from dynchamfer.replay.baselines import IncrementalScan, UniformSampling

ESTIMATING = ("stratified", "importance", "uniform")
DETERMINISTIC = ("exact", "scan")

Reader = Callable[[int], Estimate]


@dataclass(frozen=True)
class Method:
    """`importance` is the paper's estimator on the raw coordinates, as in its authors' code.

    `exact` is `ExactChamfer`, and `scan` is the paper's exact incremental baseline. An estimating
    method reads once for each count in `samples`. A user's own has an `estimator`, and any name.
    """

    name: str
    samples: tuple[int, ...] = (DEFAULT_SAMPLES,)
    seed: int = 0
    oracle: str | OracleFactory = "exact"
    options: tuple[tuple[str, Any], ...] = ()  # Those that set a definition other than the default.
    estimator: Any = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        if self.estimator is None:
            check_choice(self.name, "method", ESTIMATING + DETERMINISTIC)
        if self.name == "scan" and self.options:
            raise ValueError("the scan has only the default definition")

    def start(self, dim: int) -> tuple[Any, Reader]:
        """An empty tracker, and how to read it with some number of samples."""
        options = dict(self.options)
        if self.name == "uniform" and not options:
            baseline = UniformSampling(dim, self.oracle, self.seed)
            return baseline, baseline.estimate
        if self.name not in DETERMINISTIC:
            tracker = DynamicChamfer(
                dim,
                oracle=self.oracle,
                projections=0 if self.name == "importance" else "auto",
                seed=self.seed,
                **options,
            )
            method = self.estimator or self.name
            return tracker, lambda samples: tracker.estimate(
                samples, method=method, confidence=self.confidence
            )
        exact = ExactChamfer(dim, **options) if self.name == "exact" else IncrementalScan(dim)

        def read(samples: int) -> Estimate:
            value = exact.value()
            return Estimate(value, value, value, 0, True)

        return exact, read
