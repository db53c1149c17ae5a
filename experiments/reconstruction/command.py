"""`python -m experiments reconstruction`, or the same under torchrun."""

import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from datasets import shapes
from datasets.sources import Unavailable
from dynchamfer.core.atomic import replacing
from experiments import options
from experiments.reconstruction import processes, readings
from experiments.reconstruction.presets import PRESETS
from experiments.reconstruction.study import Result, Study
from experiments.reconstruction.summary import summary
from experiments.results import write_table
from experiments.tables import say


def _write_baseline(study: Study, stem: Path) -> None:
    table = study.readings()
    write_table(stem.with_name(f"{stem.name}-readings.csv"), table, "%.6g")
    say(f"\n{study.description()}\n\nOn the validation split, by scale and F1's threshold")
    print(readings.as_text(table), flush=True)


def _write(result: Result, stem: Path) -> None:
    arrays: dict[str, Any] = result.examples
    with replacing(stem.with_suffix(".npz")) as scratch:
        np.savez_compressed(scratch, **arrays)
    write_table(stem.with_suffix(".csv"), result.table)
    write_table(stem.with_name(f"{stem.name}-pulls.csv"), result.pulls, "%.6g")
    summary(result.table).publish(stem)


def main(
    preset: Annotated[str, typer.Option(help=f"One of {', '.join(PRESETS)}.")] = "quick",
    data: options.Data = "",
    sets: options.Sets = "",
    networks: Annotated[
        str, typer.Option(help="With commas; all of the preset's by default.")
    ] = "",
    epochs: Annotated[int, typer.Option(min=0, help="Of pre-training; 0 takes the preset's.")] = 0,
    seeds: Annotated[
        int | None, typer.Option(min=0, help="Of fine-tuning; 0 stops at the baseline.")
    ] = None,
    device: options.Device = "",
    out: Path = Path("results"),
    scale: Annotated[
        str, typer.Option(help=f"One of {', '.join(shapes.SCALES)}; the preset's by default.")
    ] = "",
) -> None:
    """Pre-train with CD, and fine-tune with GeoCD and its controls. Finished epochs are kept.

    With no data folder, the quick preset takes generated shapes. The exit status is 1 if a data
    set could not be had.
    """
    options.check_names([preset], PRESETS)
    folders, plan = options.folders(data), PRESETS[preset]
    scale, seeds = scale or plan.scale, plan.seeds if seeds is None else seeds
    options.check_names([scale], shapes.SCALES)
    default = ["generated"] if preset == "quick" and not folders else ["modelnet40", "shapenetpart"]
    names, chosen = options.names(sets, shapes.COLLECTIONS), options.names(networks, plan.epochs)
    folder, missing = out / "reconstruction", False
    with processes.join(device) as process:
        for name in names or default:
            try:
                splits = shapes.load(name, folders, plan.points, scale)
            except Unavailable as error:
                say(f"{name} did not run: {error}", sys.stderr)
                missing = True
                continue
            splits = shapes.in_patches(shapes.thinned(splits, plan.most_shapes))
            for network in chosen or plan.epochs:
                ablate = network == "AE" and name != "shapenetpart"
                length = epochs or plan.epochs_for(network, len(splits.train))
                study = Study(network, splits, scale, length, folder / "checkpoints", process)
                stem = folder / f"{preset}-{name}-{network}"
                if process.rank == 0:
                    _write_baseline(study, stem)
                if seeds:
                    result = study.fine_tune(seeds, ablate)
                    if process.rank == 0:
                        _write(result, stem)
    raise typer.Exit(int(missing))
