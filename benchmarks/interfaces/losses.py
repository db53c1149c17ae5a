"""Each torch loss on the CPU."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.harness import Race
from benchmarks.losses import bare_search
from benchmarks.torch_peers import LOSSES, both_passes, cdist_loss
from datasets import generated


def races(rng: np.random.Generator) -> Iterator[Race]:
    for batch, size, dim in ((4, 64, 3), (2, 60_000, 3), (4, 1_000, 64)):
        xs, ys = generated.clusters(2 * batch * size, dim, rng).reshape(2, batch, size, dim)
        x, y = torch.from_numpy(xs), torch.from_numpy(ys)
        baseline: Any = "`torch.cdist` Chamfer", both_passes(cdist_loss, x, y)
        if size > 10_000:
            baseline = "A bare pykdtree search", partial(bare_search, xs, ys, 16)
        for name, loss in LOSSES.items():
            if dim == 3 or name in ("chamfer", "geocd", "anchored_geocd"):
                yield Race(
                    f"`{name}_loss`, {batch} x {size:,}, {dim}-d",
                    both_passes(loss, x, y),
                    *baseline,
                )
