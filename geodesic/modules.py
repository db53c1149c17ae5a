"""The losses as torch modules."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from geodesic.chamfer import chamfer_loss
from geodesic.geocd import anchored_geocd_loss, geocd_loss


class _Loss(torch.nn.Module):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__()
        inspect.signature(function).bind(None, None, **options)
        self._function, self.options = function, options

    def forward(self, x: Tensor, y: Tensor, **per_batch: Any) -> Any:
        """`per_batch` takes what changes from call to call, such as `x_lengths`."""
        return self._function(x, y, **(self.options | per_batch))

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options.items())


class GeoCDLoss(_Loss):
    """`geocd_loss` with fixed options. Its docstring has the formula, shapes and arguments.

    >>> GeoCDLoss(scale=1.0)(torch.zeros(1, 2), torch.tensor([[0.3, 0.4]]))
    tensor(1.)
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(geocd_loss, options)


class AnchoredGeoCDLoss(_Loss):
    """`anchored_geocd_loss` with fixed options, which has the formula, shapes and arguments.

    >>> AnchoredGeoCDLoss(weight=0)(torch.zeros(1, 2), torch.tensor([[3.0, 4.0]]))
    tensor(10.)
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(anchored_geocd_loss, options)


class ChamferLoss(_Loss):
    """`chamfer_loss` with fixed options. Its docstring has the formula, shapes and arguments.

    >>> ChamferLoss(metric="cityblock")(torch.zeros(1, 2), torch.tensor([[3.0, 4.0]]))
    tensor(14.)
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(chamfer_loss, options)
