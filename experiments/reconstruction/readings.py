"""A baseline's measures under each reading of the paper's scale and of its F1 threshold."""

import math

import pandas as pd

from datasets.shapes import SCALES, Shapes, frames
from experiments.reconstruction.evaluation import HEADINGS, MEASURES, measure

# The first is what the paper says, and what every other table uses.
THRESHOLDS = {
    "1% of the shape's diagonal": None,
    "1% of the unit": 0.01,
    "1% of a unit cube's diagonal": 0.01 * math.sqrt(3),
}


def readings(predictions: Shapes, targets: Shapes) -> pd.DataFrame:
    """Each prediction is moved and resized with its target. Nothing is trained again."""
    rows = []
    for scale in SCALES:
        centres, units = frames(targets, scale)
        pair = (predictions - centres) / units, (targets - centres) / units
        for name, threshold in THRESHOLDS.items():
            means = measure(*pair, threshold).mean(axis=0)
            rows.append((scale, name, *means))
    return pd.DataFrame(rows, columns=["read_at", "threshold", *MEASURES])


def as_text(table: pd.DataFrame) -> str:
    shown = table.set_index(["read_at", "threshold"])[list(MEASURES)].rename_axis([None, None])
    return shown.rename(columns=HEADINGS).to_string(float_format="{:.2f}".format)
