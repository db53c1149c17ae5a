"""What the CPU and GPU benchmarks of the losses share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def both_passes(
    loss: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor
) -> Callable[[], Any]:
    x = x.clone().requires_grad_()
    return lambda: torch.autograd.grad(loss(x, y), x)


def cdist_loss(x: Tensor, y: Tensor) -> Tensor:
    distances = torch.cdist(x, y)
    return distances.min(dim=2).values.square().mean() + distances.min(dim=1).values.square().mean()
