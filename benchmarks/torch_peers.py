"""What the CPU and GPU benchmarks of the losses share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import geodesic

Loss = Callable[[Tensor, Tensor], Tensor]

LOSSES: dict[str, Loss] = {
    "chamfer": geodesic.chamfer_loss,
    "hypercd": geodesic.hypercd_loss,
    "dcd": geodesic.dcd_loss,
    "normals": lambda x, y: geodesic.normals_loss(x, y, x, y),
    "geocd": geodesic.geocd_loss,
    "anchored_geocd": geodesic.anchored_geocd_loss,
}


def both_passes(loss: Loss, x: Tensor, y: Tensor) -> Callable[[], Any]:
    x = x.clone().requires_grad_()
    return lambda: torch.autograd.grad(loss(x, y), x)


def cdist_loss(x: Tensor, y: Tensor) -> Tensor:
    distances = torch.cdist(x, y)
    return distances.min(dim=2).values.square().mean() + distances.min(dim=1).values.square().mean()
