"""Functions as torch operators, which torch.compile and torch.func call without looking inside."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

CLOUDS = "Tensor x, Tensor? x_lengths, Tensor y, Tensor? y_lengths"

# `torch.library.custom_op` would add its Python wrappers to every call of a small batch.
_library = torch.library.Library("geodesic", "DEF")


def _fold_into_batch(operator: Any, info: Any, axes: Any, *arguments: Any) -> tuple[Any, Any]:
    """The rule for `torch.vmap`, where every tensor's first axis is the batch."""

    def fold(value: Any, axis: int | None) -> Any:
        if not isinstance(value, Tensor):
            return value
        if axis is None:
            return value.expand(info.batch_size, *value.shape).flatten(0, 1)
        return value.movedim(axis, 0).flatten(0, 1)

    results = operator(*map(fold, arguments, axes))
    if isinstance(results, Tensor):
        return results.unflatten(0, (info.batch_size, -1)), 0
    return tuple(each.unflatten(0, (info.batch_size, -1)) for each in results), (0,) * len(results)


def operator(
    schema: str, shapes: Callable[..., Any], *, batched: bool = False, waits: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Register a function that carries no gradient. `shapes` gives empty results like its own.

    `batched` says that each tensor has the batch as its first axis, and `waits` that the host may
    wait for the device.
    """

    def register(function: Callable[..., Any]) -> Any:
        name = schema.partition("(")[0]
        _library.define(schema, tags=(torch.Tag.cudagraph_unsafe,) if waits else ())
        _library.impl(name, function, "CompositeExplicitAutograd")
        _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
        registered = getattr(torch.ops.geodesic, name).default
        torch.library.register_fake(registered, shapes, lib=_library)
        if batched:
            rule = partial(_fold_into_batch, registered)
            torch.library.register_vmap(registered, rule, lib=_library)
        return registered

    return register
