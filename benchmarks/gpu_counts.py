"""`python -m benchmarks.gpu_counts`: the GPU path's work, counted with no GPU."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import torch
import triton
from torch.profiler import ProfilerActivity, profile

from benchmarks.gpu_builds import Launch, build, launches_of, machine_code
from benchmarks.timing import Row, print_table
from benchmarks.torch_peers import LOSSES, both_passes
from geodesic.search.tiles import TILE

_SEARCHES = {"k = 1": ("chamfer", "_nearest"), "k = 5": ("geocd", "_knn_graph")}


def step_of(loss: str) -> Callable[[], Any]:
    return both_passes(LOSSES[loss], *torch.rand(2, 32, 2048, 3))


def launch_named(loss: str, name: str) -> Launch:
    launches = launches_of(step_of(loss))
    return next(each for each in launches if each.kernel.function.__name__ == name)


def loop_lengths(code: list[str]) -> tuple[int, int]:
    """The instructions that scan a tile, and those of the loop after it, which ranks a target."""
    jumps = {
        place: int(found[1], 16) // 16
        for place, line in enumerate(code)
        if (found := re.search(r"\bBRA\b.*0x([0-9a-f]+)", line))
    }
    borders = sorted({0, *jumps.values(), *(place + 1 for place in jumps)})
    start, stop = max(
        pairwise(borders), key=lambda block: sum("FFMA" in line for line in code[slice(*block)])
    )
    end = min(place for place, target in jumps.items() if stop <= target <= place)
    return stop - start, end + 1 - jumps[end]


def instructions() -> Iterator[Row]:
    for label, kernel in _SEARCHES.items():
        scanning, ranking = loop_lengths(machine_code(build(launch_named(*kernel))))
        yield {
            "Search in 3-d": label,
            "A pair, in the inner loop": scanning / TILE.value,
            "Ranking a target that passes it": ranking,
        }


def operations() -> Iterator[Row]:
    for name in ("chamfer", "geocd", "anchored_geocd"):
        step = step_of(name)
        with profile(activities=[ProfilerActivity.CPU]) as recorded:
            launches = len(launches_of(step))
        calls = [
            event.name
            for event in recorded.events()
            if event.name.startswith("aten::")
            and not (event.cpu_parent and event.cpu_parent.name.startswith("aten::"))
        ]
        yield {
            "Loss": name,
            "Triton launches": launches,
            "torch calls, with views and allocations": len(calls),
            "Total": launches + len(calls),
        }


def main() -> None:
    print_table(f"Instructions for sm_90, Triton {triton.__version__}", instructions())
    print_table("Operations in a step, forward and backward", [*operations()])
    # Triton chooses between its compiler and its interpreter when a kernel is defined.
    interpreting = os.environ | {"TRITON_INTERPRET": "1"}
    subprocess.run([sys.executable, "-m", "benchmarks.gpu_tiles"], env=interpreting, check=True)


if __name__ == "__main__":
    main()
