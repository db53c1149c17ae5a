"""One network on one collection: pre-train with CD, and fine-tune with each loss from there."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from datasets.shapes import Shapes, Splits
from experiments.reconstruction.evaluation import HEADINGS, evaluate, reconstruct
from experiments.reconstruction.processes import Process
from experiments.reconstruction.training import Run, new_model, train
from experiments.tables import Summary, summarised

UNTUNED = "none"
TABLE_1 = ("CD", "unsquared CD", "GeoCD", "GeoCD as released")
TABLE_2 = ("GeoCD k=3", "GeoCD", "GeoCD k=10")
_TABLE_3_EPOCHS, _EXAMPLES = 3, 3


class Result(NamedTuple):
    table: pd.DataFrame  # A row for each loss, seed and epoch of fine-tuning.
    examples: dict[str, Shapes]  # A few test shapes, and their reconstructions by loss.


def run_study(
    network: str,
    splits: Splits,
    epochs: int,
    seeds: int,
    ablate: bool,
    folder: Path,
    process: Process,
) -> Result:
    """`ablate` adds the runs of the paper's Tables 2 and 3."""
    shown = splits.test[np.linspace(0, len(splits.test) - 1, _EXAMPLES + 2, dtype=int)[1:-1]]
    first = Run(network, "CD", 0)
    history, start = train(first, splits, epochs, folder, process)
    best = 1 + int(np.argmin([entry["val"]["cd_e3"] for entry in history]))
    model = new_model(network, splits, start, process)
    about = {
        "label": splits.label,
        "shapes": "/".join(str(len(shapes)) for shapes in splits[1:]),
        "points": splits.train.shape[1],
        "sha256": splits.digest(),
        "network": network,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "pretraining_epochs": len(history),
        "best_epoch": best,
    }
    untuned = evaluate(model, splits.test, process) | history[-1]["stamp"]
    rows = [{"loss": UNTUNED, "seed": 0, "epochs": 0, **untuned}]
    examples = {"target": shown, UNTUNED: reconstruct(model, shown, process.device)}
    for loss in dict.fromkeys(TABLE_1 + TABLE_2 * ablate):
        for seed in range(seeds):
            run = Run(network, loss, seed)
            # A longer run has a checkpoint of its own, so that the first epoch's weights last.
            for length in (1, _TABLE_3_EPOCHS) if ablate and loss == "GeoCD" else (1,):
                tuned = train(run, splits, length, folder, process, start)
                if length == 1 and seed == 0:
                    model = new_model(network, splits, tuned.weights, process)
                    examples[loss] = reconstruct(model, shown, process.device)
            for epoch, entry in enumerate(tuned.history, 1):
                more = {"step_seconds": entry["step_seconds"], **entry["stamp"]}
                rows.append({"loss": loss, "seed": seed, "epochs": epoch, **entry["test"], **more})
    return Result(pd.DataFrame([about | row for row in rows]), examples)


def summary(table: pd.DataFrame) -> Summary:
    """The paper's tables, over fine-tuning seeds."""
    table = table.assign(step_ms=1e3 * table["step_seconds"], row=table["loss"])
    one_epoch = table[table["epochs"] <= 1]
    parts = [one_epoch[one_epoch["loss"].isin([UNTUNED, *TABLE_1])].assign(table="Table 1")]
    if table["epochs"].max() > 1:
        longer = table[table["loss"] == "GeoCD"]
        parts += [
            one_epoch[one_epoch["loss"].isin(TABLE_2)].assign(table="Table 2"),
            longer.assign(table="Table 3", row="GeoCD, epoch " + longer["epochs"].astype(str)),
        ]
    headings = {"row": "Fine-tuned with", **HEADINGS}
    return summarised(pd.concat(parts), ["label", "network", "table"], headings)


def description(table: pd.DataFrame) -> str:
    row = table.iloc[0]
    return (
        f"{row.label}, {row.shapes} shapes of {row.points} points; {row.network}, "
        f"{row.parameters:,} parameters; best of {row.pretraining_epochs} epochs: {row.best_epoch}"
    )
