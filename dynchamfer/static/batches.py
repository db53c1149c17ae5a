"""Turns what users pass as `a` and `b` into legal clouds, or batches of them."""

from typing import Any

import numpy as np

from dynchamfer.core.inputs import (
    as_array,
    as_cloud,
    as_count,
    as_floats,
    check_channels_last,
    check_coordinates,
)
from dynchamfer.core.names import paired_by_name

Clouds = tuple[Any, bool]  # A cloud, or a list or a stack of them; and whether it is such a batch.


def _is_list(values: Any) -> bool:
    return isinstance(values, (list, tuple)) and len(values) > 0 and np.ndim(values[0]) == 2


def _without_padding(values: Any, name: str, lengths: Any) -> Any:
    clouds = (
        [as_array(each, name) for each in values] if _is_list(values) else as_array(values, name)
    )
    is_single = isinstance(clouds, np.ndarray) and clouds.ndim == 2
    if isinstance(clouds, np.ndarray) and clouds.ndim not in (2, 3):
        raise ValueError(f"{name} must have shape (clouds, points, dim), not {clouds.shape}")
    batch, counts = [clouds] if is_single else clouds, np.atleast_1d(as_array(lengths, "lengths"))
    if counts.shape != (len(batch),):
        raise ValueError(f"{name}_lengths must have shape ({len(batch)},), not {counts.shape}")
    kept = [
        cloud[: as_count(count, f"{name}_lengths[{index}]", 1, len(cloud))]
        for index, (cloud, count) in enumerate(zip(batch, counts.tolist(), strict=True))
    ]
    return kept[0] if is_single else kept or clouds


def as_clouds(values: Any, name: str) -> Clouds:
    if _is_list(values):
        return [as_cloud(cloud, f"{name}[{index}]") for index, cloud in enumerate(values)], True
    stack = values if type(values) is np.ndarray else as_floats(values, name)
    if stack.ndim != 3:
        return as_cloud(stack, name), False
    stack = as_floats(stack, name)
    if len(stack):
        as_cloud(stack[0], f"{name}[0]")
        check_coordinates(stack, name)
    return (stack if len(stack) else []), True


def as_pair(a: Any, b: Any, a_lengths: Any, b_lengths: Any) -> tuple[Clouds, Clouds]:
    if type(a) is not np.ndarray and type(b) is not np.ndarray:
        a, b = paired_by_name(a, b)
    if a_lengths is None and b_lengths is None:
        check_channels_last(getattr(a, "shape", ()), getattr(b, "shape", ()), "ab")
    a = a if a_lengths is None else _without_padding(a, "a", a_lengths)
    b = b if b_lengths is None else _without_padding(b, "b", b_lengths)
    return as_clouds(a, "a"), as_clouds(b, "b")
