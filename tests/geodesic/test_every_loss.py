"""What every loss owes its callers."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

from geodesic import anchored_geocd_loss, chamfer_loss, dcd_loss, geocd_loss, hypercd_loss
from geodesic.search import chunked, ops

LOSSES = {
    "geocd": geocd_loss,
    "anchored": anchored_geocd_loss,
    "chamfer": chamfer_loss,
    "unsquared": partial(chamfer_loss, metric="euclidean"),
    "dcd": partial(dcd_loss, alpha=10.0),
    "hypercd": hypercd_loss,
}


@pytest.fixture(params=LOSSES)
def loss(request):
    return LOSSES[request.param]


def clouds(size=50, dtype=torch.float32):
    return torch.rand(2, 2, size, 3, dtype=dtype, generator=torch.manual_seed(0)).unbind()


def test_a_cloud_against_itself_has_finite_gradients(loss, device):
    x = clouds()[0].to(device).requires_grad_()
    loss(x, x.detach()).backward()
    assert x.grad.isfinite().all()


def test_gradcheck(loss, device):
    x, y = (each.to(device).requires_grad_() for each in clouds(8, torch.float64))
    assert torch.autograd.gradcheck(loss, (x, y), nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(loss, (x, y), nondet_tol=1e-12, fast_mode=True)
    gradients = (torch.autograd.grad(loss(x, y), y, create_graph=again) for again in (False, True))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("padding", [0.0, float("nan")])
def test_padding_is_never_a_neighbour_and_gets_no_gradient(loss, padding, device):
    x, y = (each.to(device) - 0.5 for each in clouds(dtype=torch.float64))
    alone = [loss(x[0, :20], y[0]), loss(x[1], y[1, :9])]
    x[0, 20:] = y[1, 9:] = padding
    x.requires_grad_(), y.requires_grad_()
    values = loss(x, y, x_lengths=[20, 50], y_lengths=torch.tensor([50, 9]), batch_reduction=None)
    torch.testing.assert_close(values, torch.stack(alone))
    values.sum().backward()
    assert not x.grad[0, 20:].any()
    assert not y.grad[1, 9:].any()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("length", [0, -1, 51])
def test_a_bad_length_is_named(loss, length):
    with pytest.raises(ValueError, match=rf"y_lengths\[1\] must be from 1 to 50, not {length}"):
        loss(*clouds(), y_lengths=[50, length])


def test_bad_clouds_are_named(loss):
    x, y = clouds()
    with pytest.raises(ValueError, match="y is empty"):
        loss(x, y[:, :0])
    with pytest.raises(ValueError, match="shapes"):
        loss(x, y[:1])
    y[1, 7, 2] = torch.inf
    with pytest.raises(ValueError, match=r"y\[1, 7, 2\] is inf"):
        loss(x, y)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_a_nan_reaches_the_loss_and_the_host_never_waits(loss):
    x, y = (each.cuda() for each in clouds())
    y[1, 7, 2] = torch.nan
    loss(x, y)
    torch.cuda.set_sync_debug_mode("error")
    try:
        values = loss(x, y, batch_reduction=None)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert values.isnan().tolist() == [False, True]


def test_layouts_give_the_same_result(loss):
    x, y = clouds(dtype=torch.float64)
    expected, padded = loss(x, y), torch.cat([x, x], dim=2)
    for view in (x.mT.contiguous().mT, padded[..., :3], x.tolist(), x.numpy().astype(">f8")):
        torch.testing.assert_close(loss(view, y), expected)
    torch.testing.assert_close(loss(x[:1].expand(2, -1, -1), y), loss(x[[0, 0]], y))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_under_autocast_is_computed_in_float32(loss, dtype, device):
    x, y = (each.to(device, dtype) for each in clouds())
    with torch.autocast(device, dtype):
        value = loss(x.requires_grad_(), y)
    torch.testing.assert_close(value, loss(x.float(), y.float()))
    assert torch.autograd.grad(value, x)[0].any()


@pytest.mark.parametrize("name", ["geocd", "anchored", "chamfer"])
def test_torch_compile_makes_one_graph(name, device):
    torch.compiler.reset()
    compiled = torch.compile(LOSSES[name], fullgraph=True, backend="aot_eager")
    for size in (50, 31):
        x, y = (each.to(device) for each in clouds(size))
        lengths = torch.tensor([size, 12])
        values = [
            each(x.requires_grad_(), y, x_lengths=lengths) for each in (compiled, LOSSES[name])
        ]
        torch.testing.assert_close(*values)
        torch.testing.assert_close(*(torch.autograd.grad(value, x) for value in values))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_dataloader_workers_after_a_call_in_the_parent(loss):
    x, y = clouds(3000)
    expected = loss(x, y)
    loader = torch.utils.data.DataLoader(
        [0, 1],
        num_workers=2,
        collate_fn=lambda _: loss(x, y),
        multiprocessing_context="fork",
        timeout=60,
    )
    np.testing.assert_allclose(list(loader), [expected] * 2, rtol=1e-5)


def test_a_search_that_fails_raises(loss, monkeypatch):
    def broken(*arguments):
        raise RuntimeError("no launch")

    monkeypatch.setattr(ops, "uses_numba", lambda device: False)
    monkeypatch.setattr(chunked, "k_nearest", broken)
    with pytest.raises(RuntimeError, match="no launch"):
        loss(*clouds())


def test_the_reference_needs_no_torch_and_the_losses_no_faiss():
    script = """
import sys, geodesic
geodesic.reference.geocd([[0.0]], [[1.0]])
assert "torch" not in sys.modules
geodesic.geocd_loss([[0.0]], [[1.0]])
assert "faiss" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
