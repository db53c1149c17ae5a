"""Distances from one point of a folded sheet, in two senses."""

from pathlib import Path

import numpy as np
import pandas as pd

from datasets import generated
from experiments import provenance
from experiments.results import write_table
from geodesic import reference

_POINTS, _NEIGHBOURS, _NO_PATH, _SEED = 500, 8, 10.0, 0


def distances() -> pd.DataFrame:
    """From the point nearest the end of the upper arm. `geodesic` takes any number of hops."""
    points = generated.folded_sheet(_POINTS, np.random.default_rng(_SEED), gap=0.16)
    start = np.linalg.norm(points - (1, 0.15, 0.08), axis=1).argmin()
    paths = reference.geodesic_distances(
        *np.split(points, 2), k=_NEIGHBOURS, hops=60, fill=_NO_PATH, scale=1.0, undirected=True
    )
    return pd.DataFrame(points, columns=list("xyz")).assign(
        euclidean=np.linalg.norm(points - points[start], axis=1), geodesic=paths[start]
    )


def main(out: Path = Path("results")) -> None:
    write_table(out / "sheet.csv", distances().assign(seed=_SEED, **provenance.stamp()))
