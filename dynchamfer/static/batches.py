"""Turns what users pass as `a` and `b` into legal clouds, or batches of them."""

from typing import Any

import numpy as np

from dynchamfer.core.inputs import (
    as_array,
    as_cloud,
    as_count,
    as_floats,
    check_coordinates,
)
from dynchamfer.core.metrics import Metric
from dynchamfer.search.clouds import Joined, join

Clouds = tuple[Any, bool]  # A cloud, or a list or a stack of them; and whether it is such a batch.


def _is_list(values: Any) -> bool:
    return isinstance(values, (list, tuple)) and len(values) > 0 and np.ndim(values[0]) == 2


def without_padding(values: Any, name: str, lengths: Any) -> Any:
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


def as_joined(clouds: Any, name: str, metric: Metric) -> Joined:
    """For a list or a stack from `as_clouds`."""
    if len(clouds) == 0:
        raise ValueError(f"{name} has no clouds")
    if isinstance(clouds, np.ndarray):
        metric.check(clouds, name)
    else:
        for index, cloud in enumerate(clouds):
            check_dims((f"{name}[0]", f"{name}[{index}]"), clouds[0].shape[1], cloud.shape[1])
            metric.check(cloud, f"{name}[{index}]")
    return join(clouds)


def check_dims(names: tuple[str, str], first: int, second: int) -> None:
    if first != second:
        raise ValueError(f"{names[0]} has {first} coordinates a point, and {names[1]} {second}")
