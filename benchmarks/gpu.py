"""`python -m benchmarks.gpu`: each loss's forward and backward pass on a GPU, beside baselines."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import Row, best_seconds, print_table
from benchmarks.torch_peers import LOSSES, Loss, both_passes
from datasets import generated

Step = Callable[[], Any]

_SIZES = ((4, 64), (8, 2_048), (32, 2_048), (256, 1_024), (8, 16_384), (1, 200_000), (1, 1_000_000))
_HARD_SIZES = ((32, 2_048), (1, 200_000))
_PREDICTIONS = {
    "Torus": generated.torus,
    "Sphere": generated.sphere,
    "Speck": lambda size, rng: 0.01 * rng.standard_normal((size, 3), np.float32),
}


def cases(device: str) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Predictions of a torus: another sample of it, another shape, and an untrained network's."""
    rng = np.random.default_rng(0)
    for name, predict in _PREDICTIONS.items():
        for batch, size in _SIZES if name == "Torus" else _HARD_SIZES:
            x, y = (
                torch.from_numpy(make(batch * size, rng)).view(batch, size, 3).to(device)
                for make in (predict, generated.torus)
            )
            yield f"{name}, {batch} x {size:,}", x, y


def replayed(step: Step) -> Step:
    """The step as a CUDA graph, which leaves out the host's work."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return partial(lambda kept_alive: graph.replay(), step)


def race(
    label: str, x: Tensor, y: Tensor, baselines: Mapping[str, Loss], prepare: Callable[[Step], Step]
) -> Row:
    wait: Step = torch.cuda.synchronize

    def waited_for(loss: Loss) -> Step:
        step = prepare(both_passes(loss, x, y))
        step()
        return (lambda: (step(), wait())) if x.is_cuda else step

    (expected,) = both_passes(LOSSES["chamfer"], x, y)()
    for loss in baselines.values():
        torch.testing.assert_close(loss(x.clone().requires_grad_(), y), LOSSES["chamfer"](x, y))
        # A baseline rounds otherwise, and so may settle a few near ties otherwise.
        assert (both_passes(loss, x, y)()[0] - expected).norm() < 0.05 * expected.norm()
    steps = {name: waited_for(loss) for name, loss in {**baselines, **LOSSES}.items()}
    seconds = best_seconds(steps, 0.15, rest=0.0)
    return {
        "Prediction": label,
        **{name: 1e3 * time for name, time in seconds.items()},
        "Best baseline / chamfer": min(seconds[name] for name in baselines) / seconds["chamfer"],
        "geocd / chamfer": seconds["geocd"] / seconds["chamfer"],
    }


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device")
    import triton

    from benchmarks.gpu_peers import dense_loss, plain_loss

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Triton {triton.__version__}")
    baselines = {"Compiled dense": dense_loss, "Plain kernel": plain_loss}
    for title, prepare in (("as called", lambda step: step), ("in a CUDA graph", replayed)):
        rows = (race(*case, baselines, prepare) for case in cases("cuda"))
        print_table(f"Milliseconds a step, {title}", rows)


if __name__ == "__main__":
    main()
