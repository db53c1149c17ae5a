"""The headline ratios alone."""

import numpy as np

from benchmarks import exact, losses, peers, static, steps
from benchmarks.harness import available_shapes
from benchmarks.timing import print_table
from datasets.sources import Folders


def run(folders: Folders) -> None:
    rng = np.random.default_rng(0)
    print_table("Static, 3-d", static.race(static.usual(folders, rng), peers.TREES, 1e-6))
    print_table("Exact maintenance, 3-d", [next(exact.rows(rng))])
    steps.run(folders)
    for splits in available_shapes("shapenetpart", folders):
        print_table("Losses on the CPU", [losses.race(*next(losses.pairs_of_batches(splits.test)))])
