"""A batch as the CPU's kernels take it, and its pairs shared among as many threads as torch has."""

from collections.abc import Callable

import numpy as np
import torch

from dynchamfer.compiled.threads import WORTH_SPLITTING, at_most, run_each, run_ranges
from dynchamfer.core.inputs import Points, check_coordinates
from dynchamfer.search.clouds import Padded
from geodesic.batches import Clouds

_POINT_SECONDS = 100e-9


def as_arrays(x: Clouds, y: Clouds) -> Padded:
    """Raises for a bad coordinate outside the padding."""
    arrays = Padded(
        x.points.numpy(force=True), y.points.numpy(force=True), np.empty((len(x.points), 2), int)
    )
    for side, (clouds, points) in enumerate(((x, arrays.x), (y, arrays.y))):
        if clouds.lengths is None:
            arrays.sizes[:, side] = points.shape[1]
        else:
            arrays.sizes[:, side] = clouds.lengths.numpy()
            present = np.arange(points.shape[1]) < arrays.sizes[:, side, None]
            points = np.where(present[..., None], points, 0)
        check_coordinates(points, "xy"[side])
    return arrays


def each_pair(work: Callable[[int, Points, Points], None], arrays: Padded) -> None:
    """Call `work(pair, x, y)` without the padding."""
    threads, sizes = torch.get_num_threads(), arrays.sizes.tolist()

    def one(pair: int) -> None:
        # A batch that keeps every thread busy gains nothing by splitting its clouds too.
        with at_most(1 if len(sizes) >= 2 * threads else threads):
            work(pair, arrays.x[pair, : sizes[pair][0]], arrays.y[pair, : sizes[pair][1]])

    with at_most(threads):
        run_each(one, range(len(sizes)), sum(map(sum, sizes)) * _POINT_SECONDS)


def each_range(work: Callable[[int, int], None], batch: int, pair_seconds: float) -> None:
    """Cover the batch with calls of `work(start, stop)`."""
    if batch * pair_seconds < WORTH_SPLITTING:
        work(0, batch)
    else:
        with at_most(torch.get_num_threads()):
            run_ranges(work, batch, batch * pair_seconds)
