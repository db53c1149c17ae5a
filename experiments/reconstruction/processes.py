"""The device, and this process's part in a run under torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, distributed, nn


class Process(NamedTuple):
    device: torch.device
    rank: int = 0
    world: int = 1

    def share(self, items: Tensor) -> Tensor:
        return items[self.rank :: self.world]

    def total(self, values: Tensor) -> Tensor:
        """The sum over all processes."""
        values = values.to(self.device)
        if self.world > 1:
            distributed.all_reduce(values)
        return values.cpu()

    def wait_for_all(self) -> None:
        self.total(torch.zeros(1))

    def wrap(self, model: nn.Module) -> nn.Module:
        return model if self.world == 1 else nn.parallel.DistributedDataParallel(model)


def choose_device(device: str) -> torch.device:
    """By default each process takes a GPU of its own if there are any."""
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type == "cuda" and chosen.index is None:
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    return chosen


@contextmanager
def join(device: str = "") -> Iterator[Process]:
    chosen = choose_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Process(chosen)
        return
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield Process(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
