"""Checks on what users pass in. Kernels trust whatever has been through here."""

import operator
import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynchamfer.compiled.jit import inline, summing_kernel
from dynchamfer.compiled.threads import WORTH_SPLITTING, run_ranges

Points = NDArray[np.floating[Any]]
Floats = NDArray[np.float64]
Ids = NDArray[np.int64]
Slots = NDArray[np.int32]

# Sums of squared distances stay far inside float64.
MAX_COORDINATE = 1e100
MAX_POINTS = 2**30

_BYTE_SECONDS = 2e-11
# xy, xyz, and xyz with an intensity or a normal. A longer axis of over 16 may be their points.
_CHANNELS, _MOST_CHANNELS = (2, 3, 4, 6), 16
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def as_array(values: Any, name: str) -> NDArray[Any]:
    """A torch tensor may need gradients, be on a GPU, or have a type that NumPy lacks."""
    if (torch := sys.modules.get("torch")) and isinstance(values, torch.Tensor):
        is_short = values.is_floating_point() and values.itemsize < _FLOAT32.itemsize
        return (values.detach().float() if is_short else values).numpy(force=True)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values: drop those rows first")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of one length: {error}") from None


def as_floats(values: ArrayLike, name: str) -> Points:
    """Give `values` as a C-contiguous float32 or float64 array, without rounding any."""
    array = values if type(values) is np.ndarray else as_array(values, name)
    dtype = array.dtype
    if dtype is not _FLOAT32 and dtype is not _FLOAT64:
        if dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {dtype}")
        original = array
        array = array.astype(_FLOAT32 if np.can_cast(dtype, _FLOAT32) else _FLOAT64, order="C")
        if dtype.itemsize >= _FLOAT64.itemsize:
            with np.errstate(invalid="ignore"):
                if not np.array_equal(array.astype(dtype), original, equal_nan=True):
                    raise ValueError(f"{name} has {dtype} values that float64 would round")
    return array if array.flags.carray else np.require(array, requirements=("C", "A", "W"))


@inline
def is_legal(coordinate: float) -> bool:
    return abs(coordinate) <= MAX_COORDINATE


@summing_kernel
def _surely_legal(values: Points) -> bool:
    """A sum is quicker than a test of each, and is NaN or too large if any is."""
    total = values.dtype.type(0)
    for position in range(len(values)):
        total += abs(values[position])
    return is_legal(np.float64(total))


def check_coordinates(points: Points, name: str) -> None:
    """Refuse NaN, infinity and huge values, and name the first."""
    values, seconds = points.ravel(), points.nbytes * _BYTE_SECONDS
    if seconds < WORTH_SPLITTING:
        legal = _surely_legal(values)
    else:
        legal = all(
            run_ranges(lambda start, stop: _surely_legal(values[start:stop]), len(values), seconds)
        )
    if not legal and not (is_small := np.abs(points) <= np.float64(MAX_COORDINATE)).all():
        where = np.unravel_index(is_small.argmin(), points.shape)
        raise ValueError(
            f"{name}[{', '.join(map(str, where))}] is {points[where]}: "
            f"coordinates must be finite and at most {MAX_COORDINATE:g} in size"
        )


def as_cloud(values: ArrayLike, name: str) -> Points:
    """Give legal points of shape (n, dim), with n at least 1."""
    cloud = as_floats(values, name)
    if cloud.ndim and len(cloud) == 0:
        raise ValueError(f"{name} is empty: the Chamfer distance needs a point in each set")
    if cloud.ndim != 2 or cloud.shape[1] == 0:
        raise ValueError(f"{name} must have shape (points, dim), not {cloud.shape}")
    if len(cloud) > MAX_POINTS:
        raise ValueError(f"{name} has more than the limit of {MAX_POINTS:,} points")
    check_coordinates(cloud, name)
    return cloud


def check_channels_last(
    first: Sequence[int], second: Sequence[int], names: Sequence[str], remedy: str = ""
) -> None:
    """Refuse a batch of shape (clouds, dim, points), unless its partner shows that it is none."""
    for name, own, other in ((names[0], first, second), (names[1], second, first)):
        is_wide = len(own) == 3 and own[2] > _MOST_CHANNELS and own[1] in _CHANNELS
        if is_wide and own[1] in tuple(other)[-2:]:
            raise ValueError(
                f"{name} has shape {tuple(own)}, which looks channels-first. Transpose it with "
                f"{name}.swapaxes(1, 2). If each cloud is {own[1]} points in {own[2]} "
                f"dimensions, say so: give {remedy or f'{name}_lengths, or a list of clouds'}"
            )


def as_rows(points: ArrayLike, dim: int, name: str) -> tuple[Points, bool]:
    """Give points of shape (n, dim), and whether a single one of shape (dim,) came in."""
    array = as_floats(points, name)
    if array.shape == (dim,):
        return array[None], True
    if array.shape == (0,):
        return array.reshape(0, dim), False
    if array.ndim != 2 or array.shape[1] != dim:
        raise ValueError(f"{name} must have shape ({dim},) or (n, {dim}), not {array.shape}")
    return array, False


def as_ids(ids: ArrayLike) -> Ids:
    """Give one id or a sequence of ids as a flat array."""
    array = np.asarray(list(ids) if isinstance(ids, set | frozenset) else ids)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"ids must be 64-bit integers, not {array.dtype}")
    if array.ndim > 1:
        raise ValueError(f"ids must be one id or a flat sequence, not of shape {array.shape}")
    return np.array(array, np.int64, ndmin=1)


def as_count(value: Any, name: str, least: int, most: int = MAX_POINTS) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}, not {value}")
    return operator.index(value)


def check_fraction(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; not {value!r}")
