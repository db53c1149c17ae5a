"""Free points are fitted to surfaces that lie close together."""

from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import torch
import typer
from tqdm import tqdm

import dynchamfer as dc
from datasets import generated
from dynchamfer.core.inputs import Points
from experiments import provenance
from experiments.reconstruction.presets import FROM_SCRATCH, LOSSES
from experiments.results import write_table
from experiments.tables import summarised

SHAPES = {"folded sheet": generated.folded_sheet, "slats": generated.slats}
GAP = 0.06

_POINTS, _SURFACE_POINTS, _BLOB_SPREAD, _RATE = 1024, 200_000, 0.05, 0.01


class Measures(NamedTuple):
    stranded: int  # In the middle half of a gap: inside the shape's box, but far from its surface.
    covered: float  # The percentage of the surface within half a gap of a point.


def starts(targets: Points, rng: np.random.Generator) -> dict[str, Points]:
    """A small blob amid each target, like a new network's output; or points all through its box."""
    low, high = targets.min(axis=1, keepdims=True), targets.max(axis=1, keepdims=True)
    return {
        "blob": rng.normal((low + high) / 2, _BLOB_SPREAD, targets.shape),
        "scattered": rng.uniform(low - GAP, high + GAP, targets.shape),
    }


def fit(loss: str, start: Points, targets: Points, steps: int) -> Points:
    points, goals = torch.tensor(start), torch.from_numpy(targets)
    optimiser = torch.optim.Adam([points.requires_grad_()], _RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        LOSSES[loss](points, goals).backward()
        optimiser.step()
        schedule.step()
    return points.detach().numpy()


def measure(points: Points, surface: Points) -> Measures:
    comparison, margin = dc.compare(points, surface), GAP / 4
    low, high = surface.min(axis=0) - margin, surface.max(axis=0) + margin
    inside = ((low <= points) & (points <= high)).all(axis=1)
    stranded = inside & (comparison.a_to_b > margin)
    return Measures(int(stranded.sum()), 100 * comparison.recall(GAP / 2))


def run(seeds: int, steps: int) -> pd.DataFrame:
    rows = []
    for name, sample in SHAPES.items():
        rng = np.random.default_rng(1)
        surface = sample(_SURFACE_POINTS, rng, GAP)
        targets = np.stack([sample(_POINTS, rng, GAP) for _ in range(seeds)])
        cases = list(product(starts(targets, rng).items(), (*FROM_SCRATCH, "GeoCD")))
        for (kind, start), loss in tqdm(cases, name, unit="fit", disable=None):
            for seed, points in enumerate(fit(loss, start, targets, steps)):
                rows.append((kind, name, loss, seed, *measure(points, surface)))
    return pd.DataFrame(rows, columns=["start", "shape", "loss", "seed", *Measures._fields])


def main(
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    steps: Annotated[int, typer.Option(min=1)] = 500,
    out: Path = Path("results"),
) -> None:
    """Count the points that each loss leaves between the surfaces."""
    table = run(seeds, steps).assign(**provenance.stamp("torch"))
    write_table(out / "stranded.csv", table, "%.5g")
    headings = {"loss": "Loss", "stranded": f"Stranded of {_POINTS:,}", "covered": "Covered %"}
    summarised(table, ["shape", "start"], headings).publish(out / "stranded")
