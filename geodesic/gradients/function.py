"""Each loss has two forms with one value, and this chooses between them.

Kernels give the value and its derivative by each edge's length in a few launches. Tensor
operations on the searches' results can be transformed, and differentiated again.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from geodesic.batches import Clouds
from geodesic.runtime.backends import NUMBA, TRITON, backend, kernels
from geodesic.runtime.operators import operator


class Forms(NamedTuple):
    """Both functions take x, y, the scales or None, and then `options`."""

    # Gives the values, the edges' heads and pulls, and any (B, parts) derivative by the scales.
    by_kernels: Callable[..., tuple[Tensor, ...]]
    by_tensors: Callable[..., tuple[Tensor, Tensor]]  # Gives the values and the heads.
    options: tuple[Any, ...]
    metric: str  # Of the edges' lengths.


def _gradient_shapes(x: Tensor, y: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    of_x, of_y = arguments[-2:]
    return x.new_empty(x.shape if of_x else (0, 0, 0)), y.new_empty(y.shape if of_y else (0, 0, 0))


@operator(
    "pull_points(Tensor x, Tensor y, Tensor heads, Tensor pulls, Tensor upstream, str metric, "
    "bool of_x, bool of_y) -> (Tensor, Tensor)",
    _gradient_shapes,
)
def _pull_points(x: Tensor, y: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    heads, pulls, upstream, metric, of_x, of_y = arguments
    # The CPU's kernel writes them whole. Clearing them would leave OpenMP's threads spinning.
    new = Tensor.new_empty if x.is_cpu else Tensor.new_zeros
    gradients = new(x, x.shape if of_x else (0, 0, 0)), new(y, y.shape if of_y else (0, 0, 0))
    edges = heads.contiguous(), pulls.contiguous()
    kernels("gradients", x.device).pull_points(
        x.contiguous(), y.contiguous(), *edges, upstream, metric, gradients
    )
    return gradients


class _ByKernels(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        x: Tensor,
        y: Tensor,
        scales: Tensor | None,
        x_lengths: Tensor | None,
        y_lengths: Tensor | None,
        forms: Forms,
    ) -> tuple[Tensor, Tensor]:
        clouds = Clouds(x, x_lengths), Clouds(y, y_lengths)
        values, *edges = forms.by_kernels(*clouds, scales, *forms.options)
        context.save_for_backward(x, y, scales, x_lengths, y_lengths, *edges)
        context.forms = forms
        if not torch.compiler.is_compiling():
            context.set_materialize_grads(False)  # Or the heads would get a gradient of zeros.
        return values, edges[0]

    @staticmethod
    def backward(context: Any, *upstreams: Tensor) -> tuple[Tensor | None, ...]:
        x, y, scales, x_lengths, y_lengths, heads, pulls, *by_scale = context.saved_tensors
        upstream, forms, wanted = upstreams[0], context.forms, context.needs_input_grad
        if upstream is None:
            return (None,) * len(wanted)
        if not torch.is_grad_enabled() and _suits_kernels(upstream):
            by_x, by_y = _pull_points(x, y, heads, pulls, upstream, forms.metric, *wanted[:2])
            by_scales = by_scale[0].sum(dim=1) * upstream if wanted[2] else None
            return by_x if wanted[0] else None, by_y if wanted[1] else None, by_scales, *[None] * 3
        again = torch.is_grad_enabled()
        with torch.enable_grad():
            # A view keeps y's part in the scale, or in x, from being counted twice.
            inputs: Any = [each if each is None else each.view_as(each) for each in (x, y, scales)]
            clouds = Clouds(inputs[0], x_lengths), Clouds(inputs[1], y_lengths)
            values, _ = forms.by_tensors(*clouds, inputs[2], *forms.options)
        asked = [each for each, is_wanted in zip(inputs, wanted, strict=False) if is_wanted]
        found = iter(torch.autograd.grad(values, asked, upstream, create_graph=again))
        return tuple(next(found) if is_wanted else None for is_wanted in wanted)


def _suits_kernels(*tensors: Tensor) -> bool:
    if torch._C._are_functorch_transforms_active():  # Torch has no public name for this.
        return False
    for tensor in tensors:
        if unpack_dual(tensor).tangent is not None:
            return False
    chosen = backend(tensors[0].device)
    # The GPU's kernels add gradients up in no fixed order.
    return chosen == NUMBA or (
        chosen == TRITON and not torch.are_deterministic_algorithms_enabled()
    )


def evaluate(
    forms: Forms, x: Clouds, y: Clouds, scales: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The values, which are differentiable in the points and the scales, and the edges' heads."""
    if not _suits_kernels(x.points, y.points):
        return forms.by_tensors(x, y, scales, *forms.options)
    # torch.compile takes no tensor twice.
    second = y.points.view_as(y.points) if y.points is x.points else y.points
    y_lengths = y.lengths[:] if y.lengths is not None and y.lengths is x.lengths else y.lengths
    return _ByKernels.apply(x.points, second, scales, x.lengths, y_lengths, forms)
