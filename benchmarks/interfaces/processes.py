"""Whole processes, from launch to exit."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter

import numpy as np

from benchmarks.harness import Race
from benchmarks.timing import Row
from datasets import generated

_SCIPY_DISTANCE = """
import sys, numpy as np
from scipy.spatial import cKDTree
a, b = map(np.load, sys.argv[1:])
print([cKDTree(y).query(x, workers=-1)[0].sum() for x, y in ((a, b), (b, a))])
"""
_SCIPY_TRACK = """
import sys, numpy as np
from scipy.spatial import cKDTree
a, b = map(np.load, sys.argv[1:])
for stop in np.linspace(len(b) // 2, len(b), 10, dtype=int):
    print(cKDTree(b[stop - len(b) // 2 : stop]).query(a, workers=-1)[0].sum())
"""
_START = "import numpy as np, dynchamfer as dc; a, b = np.random.rand(2, 5000, {}); "
_FILL = "t = dc.{}(a.shape[1]); t.insert_a(a); t.insert_b(b); "
_FIRST_CALLS = {
    "`chamfer_distance`, 3-d": _START.format(3) + "dc.chamfer_distance(a, b)",
    "`chamfer_distance`, 768-d": _START.format(768) + "dc.chamfer_distance(a, b)",
    "`DynamicChamfer.estimate`, 3-d": _START.format(3)
    + _FILL.format("DynamicChamfer")
    + "t.estimate()",
    "`DynamicChamfer.estimate`, 768-d": _START.format(768)
    + _FILL.format("DynamicChamfer")
    + "t.estimate()",
    "`ExactChamfer.value`, before and after an update": _START.format(3)
    + _FILL.format("ExactChamfer")
    + "[(t.value(), t.insert_b(point)) for point in a[:3]]",
    "`geocd_loss`": "import torch, geodesic; geodesic.geocd_loss(*torch.rand(2, 2048, 3))",
}


def _python(*arguments: object, **variables: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)


def races(folder: Path, rng: np.random.Generator) -> Iterator[Race]:
    paths, command = (folder / "a.npy", folder / "b.npy"), partial(_python, "-m", "dynchamfer")
    for size in (1_000, 1_000_000):
        for path in paths:
            np.save(path, generated.torus(size, rng))
        track = partial(command, "track", *paths, "--window", size // 2, "--every", size // 20)
        for task, ours, script in (
            (f"`distance`, {size:,} points", partial(command, "distance", *paths), _SCIPY_DISTANCE),
            (f"`track`, {size:,} points, 10 readings", track, _SCIPY_TRACK),
        ):
            yield Race(task, ours, "A SciPy script", partial(_python, "-c", script, *paths))
    yield Race(
        "`--help`",
        partial(command, "--help"),
        "Importing NumPy",
        partial(_python, "-c", "import numpy"),
    )

    def suite(out: str | None = None) -> None:
        _python(
            "-m",
            "experiments",
            "window",
            "--sets",
            "generated",
            "--out",
            out or mkdtemp(dir=folder),
        )

    suite(str(folder))
    yield Race(
        "The window suite on generated data",
        suite,
        "The same, all runs finished",
        partial(suite, str(folder)),
    )


def first_calls(folder: Path) -> Iterator[Row]:
    for task, code in _FIRST_CALLS.items():
        started = perf_counter()
        _python("-c", code, NUMBA_CACHE_DIR=mkdtemp(dir=folder))
        yield {"Task": task, "Seconds, with imports": perf_counter() - started}
