"""Each loss trains from random weights."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from joblib import Parallel, delayed
from tqdm import tqdm

from datasets import shapes
from datasets.shapes import Splits
from datasets.sources import Unavailable
from experiments import options
from experiments.reconstruction.evaluation import HEADINGS, evaluate
from experiments.reconstruction.presets import FROM_SCRATCH
from experiments.reconstruction.processes import Process, choose_device
from experiments.reconstruction.training import Run, new_model, train
from experiments.results import write_table
from experiments.tables import Summary, summarised

_POINTS = 2048


def _rows(run: Run, splits: Splits, epochs: int, folder: Path, device: str) -> list[dict[str, Any]]:
    """Each epoch's validation measures, and the test measures of the last."""
    process = Process(choose_device(device))
    history, weights = train(run, splits, epochs, folder, process, anneal=True)
    test = evaluate(new_model(run.network, splits, weights, process), splits.test, process)
    rows = [
        {"split": "val", "epoch": epoch, **entry["val"], "step_seconds": entry["step_seconds"]}
        | entry["stamp"]
        for epoch, entry in enumerate(history, 1)
    ]
    about = {"label": splits.label, "sha256": splits.digest(), "loss": run.loss, "seed": run.seed}
    rows.append({"split": "test", "epoch": epochs, **test, **history[-1]["stamp"]})
    return [about | row for row in rows]


def summary(table: pd.DataFrame) -> Summary:
    """The test measures, and the median step of each run."""
    step_ms = 1e3 * table.groupby(["loss", "seed"])["step_seconds"].transform("median")
    test = table.assign(step_ms=step_ms)[table["split"] == "test"]
    return summarised(test, ["label"], {"loss": "Loss", **HEADINGS})


def main(
    data: options.Data = "",
    sets: Annotated[str, typer.Option(help="With commas; shapenetpart by default.")] = "",
    epochs: Annotated[int, typer.Option(min=1)] = 24,
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    jobs: Annotated[int, typer.Option(min=1, help="Runs at a time.")] = 2,
    device: options.Device = "",
    out: Path = Path("results"),
) -> None:
    """Train the autoencoder with each loss and seed. Finished epochs are kept."""
    # joblib replaces a worker whose heap has grown, between runs and with nothing lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    folders, folder = options.folders(data), out / "loss-study"
    runs = [Run("AE", loss, seed) for seed in range(seeds) for loss in FROM_SCRATCH]
    for name in options.names(sets, shapes.COLLECTIONS) or ["shapenetpart"]:
        try:
            splits = shapes.in_patches(shapes.load(name, folders, _POINTS))
        except Unavailable as error:
            raise SystemExit(f"{name} did not run: {error}") from None
        # Workers share the shapes through a file, and torch wants its arrays writable.
        results = Parallel(jobs, return_as="generator", mmap_mode="c")(
            delayed(_rows)(run, splits, epochs, folder / "checkpoints", device) for run in runs
        )
        finished = tqdm(results, splits.label, len(runs), unit="run", disable=None)
        table = pd.DataFrame([row for rows in finished for row in rows])
        write_table(folder / f"{name}.csv", table, "%.5g")
        summary(table).publish(folder / name)
