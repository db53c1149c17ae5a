"""What every loss owes its callers."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from geodesic import batches
from geodesic.runtime.backends import TENSORS
from geodesic.search import chunked
from tests.geodesic.losses import clouds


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


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_off_the_cpu_a_bad_coordinate_makes_its_pair_nan(loss, side, bad, other_device):
    pair = [each.to(other_device) for each in clouds(20)]
    pair[side][1, 7, 2] = bad
    values = loss(pair[0].requires_grad_(), pair[1], batch_reduction=None)
    assert values.isnan().tolist() == [False, True]
    (gradient,) = torch.autograd.grad(values.sum(), pair[0])
    assert gradient.isfinite().all(dim=(1, 2)).tolist() == [True, False]


@pytest.mark.parametrize("name", ["x_lengths", "y_lengths", "weights"])
@pytest.mark.parametrize("points", ["mean", "max"])
def test_on_the_device_a_bad_length_or_weight_makes_its_pair_nan(
    loss, name, points, other_device, monkeypatch
):
    if other_device == "cpu":
        monkeypatch.setattr(batches, "_check", lambda values, *_: torch.zeros_like(values))
    x, y = (each.repeat(2, 1, 1).to(other_device) for each in clouds(20))
    given = [1, -1, torch.inf, torch.nan] if name == "weights" else [9, 0, 21, -(2**32) + 5]
    options = {name: torch.tensor(given, device=other_device), "point_reduction": points}
    assert loss(x, y, batch_reduction=None, **options).isnan().tolist() == [False, *[True] * 3]


def test_every_reduction_follows_from_the_terms(loss, device):
    x, y = (each.to(device).requires_grad_() for each in clouds(20, torch.float64))
    options = {"x_lengths": [20, 7], "y_lengths": [11, 20], "weights": [0.5, 2.0]}
    forward, backward = loss(x, y, point_reduction=None, batch_reduction=None, **options)
    assert not torch.cat([forward[1, 7:], backward[0, 11:]]).any()
    pairs = (forward[0], backward[0, :11]), (forward[1, :7], backward[1])
    for points, reduce in {
        "mean": lambda first, second: first.mean() + second.mean(),
        "sum": lambda first, second: first.sum() + second.sum(),
        "max": lambda first, second: torch.cat([first, second]).amax(),
    }.items():
        each = torch.stack([reduce(*pair) for pair in pairs])
        for batch, expected in ((None, each), ("sum", each.sum()), ("mean", each.sum() / 2.5)):
            value = loss(x, y, point_reduction=points, batch_reduction=batch, **options)
            torch.testing.assert_close(value, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(one, (x, y), retain_graph=True) for one in (value, expected))
        )
    each = loss(x, y, batch_reduction=None)
    torch.testing.assert_close(loss(x, y, batch_reduction="sum"), each.sum())
    torch.testing.assert_close(loss(x, y), each.mean())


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


def test_a_search_that_fails_raises(loss, monkeypatch, use_backend):
    def broken(*arguments):
        raise RuntimeError("no launch")

    use_backend(TENSORS)
    monkeypatch.setattr(chunked, "_k_nearest", broken)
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
