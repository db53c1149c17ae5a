"""`generative_scores`: how well a set of generated clouds matches a set of real ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dynchamfer.core.definitions import CONVENTIONS, Definition, define
from dynchamfer.core.metrics import METRICS
from dynchamfer.core.progress import progress
from dynchamfer.search.many.nearest import Searcher
from dynchamfer.static.arguments import as_collections, as_pair, default_metric


@dataclass(frozen=True)
class GenerativeScores:
    """The scores of Achlioptas et al. (2018) and of PointFlow (Yang et al., 2019).

    Attributes:
        mmd: The mean, over references, of the distance to the nearest generated cloud.
        coverage: The share of references that are the nearest one of some generated cloud.
        one_nna: The share of all clouds whose nearest other cloud is of their own set. It is about
            0.5 if two sets of one size come from one distribution.

    >>> GenerativeScores(mmd=0.002, coverage=0.5, one_nna=0.5).coverage
    0.5
    """

    mmd: float
    coverage: float
    one_nna: float


def score_definition(
    metric: str | None, symmetric: bool | None, reduction: str | None, convention: str | None
) -> Definition:
    """What is not given is pytorch3d's."""
    if convention is not None:
        return define(metric, symmetric, reduction, convention)
    usual = CONVENTIONS["pytorch3d"]
    return define(
        usual.metric if metric is None else metric,
        usual.symmetric if symmetric is None else symmetric,
        usual.reduction if reduction is None else reduction,
        None,
    )


def generative_scores(
    generated: Any,
    reference: Any,
    *,
    metric: str | None = None,
    symmetric: bool | None = None,
    reduction: str | None = None,
    convention: str | None = None,
) -> GenerativeScores:
    """MMD, coverage and 1-NNA, exactly as the full matrix would give them.

    That matrix is `pairwise` of the generated clouds followed by the references. A cloud's nearest
    is the first of the lowest in its row. The search is that of `nearest_clouds`.

    Args:
        generated, reference: As for `pairwise`.
        metric, symmetric, reduction, convention: As for `chamfer_distance`, but what is not given
            is pytorch3d's, as in most papers: "sqeuclidean", True and "mean".

    >>> generative_scores([[[0.0]], [[1.0]]], [[[0.5]], [[3.0]]])
    GenerativeScores(mmd=4.25, coverage=0.5, one_nna=0.0)
    """
    metric = default_metric(metric, convention, generated, reference)
    definition = score_definition(metric, symmetric, reduction, convention)
    pair = as_pair(generated, reference, names=("generated", "reference"))
    made, real = as_collections(*pair, METRICS[definition.metric])
    count = len(made) + len(real)
    with progress(count**2, " pairs") as advance:
        searcher = Searcher([made, real], definition, advance)
        to_real, to_made = searcher.both_ways(made, real)
        made_limits, real_limits = to_real.values[:, 0], to_made.values[:, 0]
        # A tie goes to a generated cloud, since those come first.
        among_made = searcher.among(made, made_limits) <= made_limits
        among_real = searcher.among(real, real_limits) < real_limits
    return GenerativeScores(
        mmd=float(real_limits.mean()),
        coverage=len(np.unique(to_real.clouds)) / len(real),
        one_nna=int(among_made.sum() + among_real.sum()) / count,
    )
