"""One network on one collection: pre-train with CD, and fine-tune with each loss from there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from datasets.shapes import Shapes, Splits, thinned
from experiments.reconstruction.evaluation import evaluate, reconstruct
from experiments.reconstruction.presets import NETWORKS
from experiments.reconstruction.processes import Process
from experiments.reconstruction.pulls import pulls
from experiments.reconstruction.readings import readings
from experiments.reconstruction.training import Run, Weights, new_model, train

UNTUNED = "none"
CONTROLS = ("CD", "unsquared CD")
TABLE_1 = (*CONTROLS, "GeoCD", "GeoCD as released", "anchored GeoCD")
TABLE_2 = ("GeoCD k=3", "GeoCD", "GeoCD k=10")
_TABLE_3_EPOCHS, _EXAMPLES, _SHAPES_PULLED = 3, 3, 400


class Result(NamedTuple):
    table: pd.DataFrame  # A row for each loss, rate, seed and epoch of fine-tuning.
    pulls: pd.DataFrame  # On validation shapes, before and after the first seed of each loss.
    examples: dict[str, Shapes]  # A few test shapes, and their reconstructions by loss.


class Study:
    """Making one pre-trains the network, or finds that done in `folder`."""

    def __init__(
        self, network: str, splits: Splits, scale: str, epochs: int, folder: Path, process: Process
    ) -> None:
        self._network, self._splits, self._folder, self._process = network, splits, folder, process
        history, self._start = train(Run(network, "CD", 0), splits, epochs, folder, process)
        best = int(np.argmin([entry["val"]["cd_e3"] for entry in history]))
        self._best, self._model = history[best], new_model(network, splits, self._start, process)
        self._about = {
            "label": splits.label,
            "shapes": "/".join(str(len(shapes)) for shapes in splits[1:]),
            "points": splits.train.shape[1],
            "scale": scale,
            "sha256": splits.digest(),
            "network": network,
            "parameters": sum(parameter.numel() for parameter in self._model.parameters()),
            "pretraining_epochs": len(history),
            "best_epoch": best + 1,
        }

    def description(self) -> str:
        return (
            "{label}, {shapes} shapes of {points} points in a unit {scale}; {network}, "
            "{parameters:,} parameters; best of {pretraining_epochs} epochs: {best_epoch}"
        ).format_map(self._about)

    def readings(self) -> pd.DataFrame:
        """On the validation split."""
        found = readings(self._reconstruct(self._start, self._splits.val), self._splits.val)
        return self._described(found.assign(**self._best["stamp"]))

    def fine_tune(self, seeds: int, ablate: bool) -> Result:
        """`ablate` adds the paper's Tables 2 and 3, and Table 1 at the released code's rate."""
        splits, process, papers = self._splits, self._process, NETWORKS[self._network].learning_rate
        untuned = self._best | {"test": evaluate(self._model, splits.test, process)}
        rows = [_row(Run(self._network, UNTUNED, 0, papers), 0, untuned)]
        first_weights = {UNTUNED: self._start}
        for run in self._runs(seeds, ablate):
            tuned = train(run, splits, 1, self._folder, process, self._start)
            if run.rate == papers and run.loss in TABLE_1:
                first_weights.setdefault(run.loss, tuned.weights)
            if ablate and (run.loss, run.rate) == ("GeoCD", papers):
                # A longer run has a checkpoint of its own, so that the first epoch's weights last.
                tuned = train(run, splits, _TABLE_3_EPOCHS, self._folder, process, self._start)
            rows += [_row(run, epoch, entry) for epoch, entry in enumerate(tuned.history, 1)]
        shown = splits.test[np.linspace(0, len(splits.test) - 1, _EXAMPLES + 2, dtype=int)[1:-1]]
        examples = {loss: self._reconstruct(each, shown) for loss, each in first_weights.items()}
        table = self._described(pd.DataFrame(rows))
        return Result(table, self._pulls(first_weights), {"target": shown} | examples)

    def _runs(self, seeds: int, ablate: bool) -> Iterator[Run]:
        network = NETWORKS[self._network]
        plan = [(loss, network.learning_rate) for loss in TABLE_1 + TABLE_2 * ablate]
        plan += [(loss, network.released_rate) for loss in TABLE_1 * ablate]
        for loss, rate in dict.fromkeys(plan):
            yield from (Run(self._network, loss, seed, rate) for seed in range(seeds))

    def _pulls(self, weights: dict[str, Weights]) -> pd.DataFrame:
        shapes = thinned(self._splits, _SHAPES_PULLED).val
        parts = [
            pulls(self._reconstruct(each, shapes), shapes).assign(loss=loss, measured=len(shapes))
            for loss, each in weights.items()
        ]
        return self._described(pd.concat(parts, ignore_index=True).assign(**self._best["stamp"]))

    def _reconstruct(self, weights: Weights, shapes: Shapes) -> Shapes:
        model = new_model(self._network, self._splits, weights, self._process)
        return reconstruct(model, shapes, self._process.device)

    def _described(self, table: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self._about, table.index).join(table)


def _row(run: Run, epochs: int, entry: dict[str, Any]) -> dict[str, Any]:
    """The measures with no prefix are of the test split."""
    validation = {f"val_{name}": value for name, value in entry["val"].items()}
    which = {"loss": run.loss, "rate": run.rate, "seed": run.seed, "epochs": epochs}
    seconds = {"step_seconds": entry["step_seconds"]}
    return which | entry["test"] | validation | seconds | entry["stamp"]
