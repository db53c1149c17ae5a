"""The many things that "Chamfer distance" means."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from dynchamfer.core.inputs import check_choice
from dynchamfer.core.metrics import METRICS

REDUCTIONS = ("sum", "mean")

A, B = 0, 1
SET_NAMES = "AB"


@dataclass(frozen=True)
class Definition:
    """`factor` times the sum or mean of nearest distances, from A to B or both ways."""

    metric: str = "euclidean"
    symmetric: bool = False
    reduction: str = "sum"
    factor: float = 1.0

    def __post_init__(self) -> None:
        check_choice(self.metric, "metric", METRICS)
        check_choice(self.reduction, "reduction", REDUCTIONS)

    def __str__(self) -> str:
        one_way = f"{self.reduction} of {METRICS[self.metric].words} distances from A to B"
        whole = one_way + ", plus that from B to A" * self.symmetric
        return whole if self.factor == 1 else f"{self.factor:g} x ({whole})"

    @cached_property
    def sources(self) -> tuple[int, ...]:
        """The sets whose points look for a neighbour."""
        return (A, B) if self.symmetric else (A,)

    def weight(self, source_size: Any) -> Any:
        """What one direction's sum is multiplied by, for a size or an array of them."""
        return self.factor / source_size if self.reduction == "mean" else self.factor


CONVENTIONS = {
    "pytorch3d": Definition("sqeuclidean", True, "mean"),
    "kaolin": Definition("sqeuclidean", True, "mean"),
    "chamferdist": Definition("sqeuclidean", False, "sum"),
    "pcu": Definition("euclidean", True, "mean"),
    "open3d": Definition("euclidean", True, "mean"),
    "pdal": Definition("sqeuclidean", True, "sum"),
    "cd-l1": Definition("euclidean", True, "mean", 0.5),
    "cd-l2": Definition("sqeuclidean", True, "mean"),
}

# Made once, since checking takes as long as a search of small clouds.
_PLAIN = {each: Definition(*each) for each in product(METRICS, (False, True), REDUCTIONS)}


def define(
    metric: str | None, symmetric: bool | None, reduction: str | None, convention: str | None
) -> Definition:
    """Resolve the options that every entry point takes. None means "not given"."""
    if convention is not None:
        if (metric, symmetric, reduction) != (None, None, None):
            raise ValueError("convention sets metric, symmetric and reduction: leave those out")
        check_choice(convention, "convention", CONVENTIONS)
        return CONVENTIONS[convention]
    metric = "euclidean" if metric is None else metric
    reduction = "sum" if reduction is None else reduction
    if symmetric not in (None, False, True):
        raise TypeError(f"symmetric must be True or False, not {symmetric!r}")
    try:
        return _PLAIN[metric, symmetric or False, reduction]
    except (KeyError, TypeError):
        return Definition(metric, bool(symmetric), reduction)  # Which names the wrong one.
