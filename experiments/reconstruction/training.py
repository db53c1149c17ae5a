"""The one training loop. It saves after each epoch, and goes on from there after a kill."""

import copy
import math
import statistics
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from datasets.pair import sha256
from datasets.shapes import Shapes, Splits
from dynchamfer.core.atomic import replacing
from experiments import provenance
from experiments.reconstruction.evaluation import evaluate
from experiments.reconstruction.networks.batch_norm import freeze_statistics
from experiments.reconstruction.presets import BATCH, LOSSES, NETWORKS
from experiments.reconstruction.processes import Process

Weights = dict[str, torch.Tensor]


class Run(NamedTuple):
    network: str
    loss: str
    seed: int
    rate: float | None = None  # Of learning, if not the network's own.


class Outcome(NamedTuple):
    """`history` has each epoch's validation measures, and when fine-tuning its test ones.

    An epoch's `stamp` says what made it.
    """

    history: list[dict[str, Any]]
    weights: Weights  # Of the best epoch by validation CD, or of the last if tuned or annealed.


def _checkpoint_name(run: Run, splits: Splits, start: Weights | None, *settings: Any) -> str:
    """A checkpoint serves only the same data, starting weights, settings and source."""
    data = [(shapes.shape, sha256(shapes)) for shapes in splits[1:]]
    weights = [sha256(tensor.cpu().numpy()) for tensor in (start or {}).values()]
    code = provenance.source_digest(__name__), provenance.versions("torch")
    return f"{run.network}-{provenance.digest((run, data, weights, settings, code))}.pt"


def new_model(network: str, splits: Splits, weights: Weights | None, process: Process) -> nn.Module:
    model = NETWORKS[network].make(splits.train.shape[1])
    if weights is not None:
        model.load_state_dict(weights)
    return model.to(process.device)


def run_epoch(
    model: nn.Module, optimiser: torch.optim.Optimizer, loss: str, shapes: Shapes, process: Process
) -> float:
    """Gives the median seconds of a step. A last short batch is left out."""
    order = torch.randperm(len(shapes))[: len(shapes) // BATCH * BATCH].view(-1, BATCH)
    seconds, quiet = [], True if process.rank else None
    for rows in tqdm(order, unit="batch", leave=False, disable=quiet):
        started = perf_counter()
        targets = torch.from_numpy(shapes)[process.share(rows)].to(process.device)
        optimiser.zero_grad()
        value = LOSSES[loss](model(targets), targets)
        value.backward()
        optimiser.step()
        if not value.isfinite():
            raise ValueError(f"training with {loss} diverged")
        seconds.append(perf_counter() - started)
    return statistics.median(seconds)


def train(
    run: Run,
    splits: Splits,
    epochs: int,
    folder: Path,
    process: Process,
    start: Weights | None = None,
    anneal: bool = False,
) -> Outcome:
    """From `start`, fine-tune as the authors' code does: a fresh Adam, and frozen statistics.

    `anneal` lowers each epoch's learning rate along half a cosine.
    """
    if BATCH % process.world or len(splits.train) < BATCH:
        raise ValueError(f"it needs {BATCH} training shapes, and processes that divide {BATCH}")
    torch.manual_seed(run.seed)
    model, tuning = new_model(run.network, splits, start, process), start is not None
    rate, keeps_best = run.rate or NETWORKS[run.network].learning_rate, not (tuning or anneal)
    optimiser = torch.optim.Adam(model.parameters(), rate, fused=True)
    state: dict[str, Any] = {"history": []}
    machine = process.device.type, process.world
    path = folder / _checkpoint_name(run, splits, start, epochs, anneal, machine)
    if path.exists():
        state = torch.load(path, map_location="cpu", weights_only=True)
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
    history, shared = state["history"], process.wrap(model)
    title, quiet = f"{splits.label}, {run.network}, {run.loss}", True if process.rank else None
    for epoch in tqdm(range(len(history), epochs), title, unit="epoch", leave=False, disable=quiet):
        # A seed for each epoch makes a resumed run the same as an unbroken one.
        torch.manual_seed(
            np.random.SeedSequence([run.seed, tuning, epoch]).generate_state(1).item()
        )
        if anneal:
            optimiser.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * epoch / epochs)) / 2
        model.train()
        if tuning:
            freeze_statistics(model)
        entry: dict[str, Any] = {
            "step_seconds": run_epoch(shared, optimiser, run.loss, splits.train, process)
        }
        entry["stamp"] = {"source": provenance.source_digest(__name__), **provenance.stamp("torch")}
        entry["val"] = evaluate(model, splits.val, process)
        if tuning:
            entry["test"] = evaluate(model, splits.test, process)
        if keeps_best and all(
            entry["val"]["cd_e3"] < earlier["val"]["cd_e3"] for earlier in history
        ):
            state["best"] = copy.deepcopy(model.state_dict())
        history.append(entry)
        state |= {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
        if process.rank == 0:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as scratch:
                torch.save(state, scratch)
        process.wait_for_all()
    return Outcome(history, state["best" if keeps_best else "model"])
