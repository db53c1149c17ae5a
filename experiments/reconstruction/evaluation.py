"""The paper's three measures of a reconstruction."""

from typing import cast

import numpy as np
import torch
from torch import nn

from datasets.shapes import Shapes
from dynchamfer import Comparison, compare
from experiments.reconstruction.presets import BATCH
from experiments.reconstruction.processes import Process

MEASURES = ("cd_e3", "hd_e2", "f1")
HEADINGS = {"cd_e3": "1,000 x CD", "hd_e2": "100 x HD", "f1": "F1 %", "step_ms": "ms a step"}


@torch.no_grad()
def reconstruct(model: nn.Module, shapes: Shapes, device: torch.device) -> Shapes:
    model.eval()
    batches = torch.from_numpy(shapes).split(BATCH)
    return torch.cat([model(batch.to(device)).cpu() for batch in batches]).numpy()


def measure(predictions: Shapes, targets: Shapes, threshold: float | None = None) -> np.ndarray:
    """By shape: 1000 times CD, 100 times Hausdorff, and F1 in percent.

    F1's threshold is by default 1% of the diagonal of the target's box.
    """
    diagonals = np.linalg.norm(np.ptp(targets, axis=1), axis=1)
    found = cast(list[Comparison], compare(predictions, targets))
    return np.array(
        [
            (
                1e3 * each.chamfer(convention="pytorch3d"),
                1e2 * each.hausdorff(),
                1e2 * each.f_score(threshold or 0.01 * diagonal),
            )
            for each, diagonal in zip(found, diagonals, strict=True)
        ]
    )


def evaluate(model: nn.Module, shapes: Shapes, process: Process) -> dict[str, float]:
    own, sums = process.share(torch.from_numpy(shapes)).numpy(), np.zeros(len(MEASURES))
    if len(own):
        sums = measure(reconstruct(model, own, process.device), own).sum(axis=0)
    means = process.total(torch.from_numpy(sums).float()) / len(shapes)
    return dict(zip(MEASURES, means.tolist(), strict=True))
