"""What only a real GPU can show."""

import os
import subprocess
import sys

import pytest
import torch

from geodesic import chamfer_loss
from tests.geodesic.losses import clouds

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def step(loss, x, y, **options):
    x, y = x.detach().requires_grad_(), y.detach().requires_grad_()
    value = loss(x, y, **options)
    return value.detach(), *torch.autograd.grad(value, (x, y))


def on_gpu(size, dtype=torch.float32):
    return [each.cuda() for each in clouds(size, dtype)]


@pytest.mark.parametrize("size", [2000, 30_000])
def test_large_clouds_give_the_cpus_value_and_gradients(loss, size):
    x, y = clouds(size, torch.float64)
    options = {"x_lengths": [size, 777]}
    found = step(loss, x.cuda(), y.cuda(), **options)
    torch.testing.assert_close(found, step(loss, x, y, **options), check_device=False)


@pytest.mark.parametrize("place", ["list", "cpu", "cuda"])
def test_the_host_never_waits(loss, place):
    x, y = on_gpu(20_000 if place == "cuda" else 50)
    options = {"x_lengths": [50, 3], "y_lengths": [9, 50], "weights": [1.0, 2.0]}
    if place != "list":
        options = {name: torch.tensor(values, device=place) for name, values in options.items()}
    step(loss, x, y, **options)
    torch.cuda._sleep(10**9)
    still_busy = torch.cuda.current_stream().record_event()
    step(loss, x, y, **options)
    assert not still_busy.query()


@pytest.mark.parametrize("size", [50, 20_000])
def test_a_cuda_graph_follows_new_points_and_lengths(loss, size):
    (x, y), lengths = on_gpu(size), torch.tensor([50, 20], device="cuda")
    step(loss, x, y, x_lengths=lengths)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step(loss, x, y, x_lengths=lengths)
    x.mul_(0.5), lengths.fill_(size - 1)
    graph.replay()
    torch.testing.assert_close(results, step(loss, x, y, x_lengths=lengths))


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_cuda_graph_refuses_lengths_that_it_could_not_follow():
    x, y = on_gpu(50)
    with (
        pytest.raises(ValueError, match="x_lengths must be"),
        torch.cuda.graph(torch.cuda.CUDAGraph()),
    ):
        chamfer_loss(x, y, x_lengths=[50, 20])


def test_values_repeat_exactly_and_gradients_do_if_asked(loss):
    x, y = on_gpu(3000)
    assert step(loss, x, y)[0] == step(loss, x, y)[0]
    torch.use_deterministic_algorithms(True)
    try:
        torch.testing.assert_close(step(loss, x, y), step(loss, x, y), rtol=0, atol=0)
    finally:
        torch.use_deterministic_algorithms(False)


def test_views_at_any_address_reuse_a_kernel_rightly(loss):
    x, y = on_gpu(64)
    step(loss, x, y)
    views = x.flatten()[1:4].view(1, 1, 3), y[1:, 3:20]
    expected = step(loss, *(each.cpu() for each in views))
    torch.testing.assert_close(step(loss, *views), expected, check_device=False)


def test_inductor_with_cuda_graphs(loss):
    torch.compiler.reset()
    compiled, (x, y) = torch.compile(loss, fullgraph=True, mode="reduce-overhead"), on_gpu(50)
    for shift in range(4):
        torch.testing.assert_close(step(compiled, x + shift / 9, y), step(loss, x + shift / 9, y))


def test_without_a_c_compiler_the_chunked_path_gives_the_result(tmp_path):
    script = """
import torch, geodesic
x, y = torch.rand(2, 2, 99, 3)
for loss in geodesic.chamfer_loss, geodesic.geocd_loss:
    torch.testing.assert_close(loss(x.cuda(), y.cuda()).cpu(), loss(x, y))
"""
    broken = os.environ | {"CC": str(tmp_path / "missing"), "TRITON_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], env=broken, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Triton cannot run" in run.stderr
