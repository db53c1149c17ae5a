"""Each torch loss on the CPU."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import geodesic
from benchmarks.harness import Race
from benchmarks.losses import bare_search
from benchmarks.torch_peers import both_passes, cdist_loss
from datasets import generated

_LOSSES: dict[str, Any] = {
    "chamfer_loss": geodesic.chamfer_loss,
    "dcd_loss": geodesic.dcd_loss,
    "hypercd_loss": geodesic.hypercd_loss,
    "normals_loss": lambda x, y: geodesic.normals_loss(x, y, x, y),
    "geocd_loss": geodesic.geocd_loss,
    "anchored_geocd_loss": geodesic.anchored_geocd_loss,
}


def races(rng: np.random.Generator) -> Iterator[Race]:
    for batch, size, dim in ((4, 64, 3), (2, 60_000, 3), (4, 1_000, 64)):
        xs, ys = generated.clusters(2 * batch * size, dim, rng).reshape(2, batch, size, dim)
        x, y = torch.from_numpy(xs), torch.from_numpy(ys)
        baseline: Any = "`torch.cdist` Chamfer", both_passes(cdist_loss, x, y)
        if size > 10_000:
            baseline = "A bare pykdtree search", partial(bare_search, xs, ys, 16)
        for name, loss in _LOSSES.items():
            if dim == 3 or name in ("chamfer_loss", "geocd_loss", "anchored_geocd_loss"):
                yield Race(
                    f"`{name}`, {batch} x {size:,}, {dim}-d", both_passes(loss, x, y), *baseline
                )
