"""What can be shown of the GPU path with no GPU."""

import pytest
import torch

pytest.importorskip("triton")

from benchmarks import gpu, gpu_builds, gpu_counts
from benchmarks.torch_peers import LOSSES, both_passes, cdist_loss
from geodesic.runtime import backends, launch


@pytest.mark.parametrize(
    ("name", "dim", "dtype"), [("anchored_geocd", 3, torch.float32), ("hypercd", 9, torch.float64)]
)
def test_the_kernels_build_for_sm_90(name, dim, dtype):
    step = both_passes(LOSSES[name], *torch.rand(2, 1, 50, dim, dtype=dtype))
    launches = gpu_builds.launches_of(step)
    assert len(launches) >= 3
    for each in launches:
        assert "EXIT" in gpu_builds.machine_code(gpu_builds.build(each))


def test_a_pair_costs_few_instructions():
    for row in gpu_counts.instructions():
        assert 6 <= row["A pair, in the inner loop"] <= 10  # Three axes take 6 at the least.


def test_a_step_takes_few_operations():
    totals = {row["Loss"]: row["Total"] for row in gpu_counts.operations()}
    assert totals["chamfer"] <= 15
    assert totals["geocd"] <= 40


def test_a_failed_launch_chooses_tensor_operations(monkeypatch):
    def fail(place):
        raise RuntimeError("no C compiler")

    monkeypatch.setattr(launch, "try_a_launch", fail)
    monkeypatch.setattr(torch, "empty", lambda *shape, **options: None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    with pytest.warns(RuntimeWarning, match="no C compiler"):
        assert backends._of_device.__wrapped__(torch.device("cuda")) == backends.TENSORS


def test_the_benchmark_refuses_a_baseline_with_another_value():
    x, y = torch.rand(2, 2, 30, 3)
    assert gpu.race("", x, y, {"cdist": cdist_loss}, lambda step: step)["cdist"] > 0
    with pytest.raises(AssertionError):
        gpu.race("", x, y, {"half": lambda x, y: cdist_loss(x, y) / 2}, lambda step: step)
