"""`chamfer_loss` with the cosine distance."""

import math

import pytest
import torch

from geodesic import ChamferLoss, chamfer_loss


def dense(x, y):
    table = 1 - torch.cosine_similarity(x[:, None], y, dim=2, eps=0)
    return table.amin(dim=1).mean() + table.amin(dim=0).mean()


@pytest.mark.parametrize("padding", [0.0, math.nan])
def test_values_and_gradients_are_the_dense_ones(padding):
    x, y = torch.randn(2, 2, 30, 5, dtype=torch.float64, generator=torch.manual_seed(0))
    x[1, 20:] = padding
    x.requires_grad_(), y.requires_grad_()
    loss = ChamferLoss(metric="cosine")(x, y, x_lengths=[30, 20])
    expected = (dense(x[0], y[0]) + dense(x[1, :20], y[1])) / 2
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, (x, y)) for each in (loss, expected)))


@pytest.mark.parametrize("length", [1e-30, 1e30])
def test_float32_takes_any_length(length):
    x, y = torch.tensor([[length, 0], [0, length]]), torch.tensor([[-2.0, 0]])
    assert chamfer_loss(x, y, metric="cosine", symmetric=False, point_reduction="sum") == 3


def test_it_maps_and_names_a_zero_vector():
    x = torch.rand(3, 8, 2, generator=torch.manual_seed(0))
    mapped = torch.vmap(lambda each: chamfer_loss(each, x[0], metric="cosine"))(x)
    torch.testing.assert_close(mapped, torch.stack([dense(each, x[0]) for each in x]))
    x[1, 4] = 0
    with pytest.raises(ValueError, match=r"y\[1, 4\] is a zero vector"):
        chamfer_loss(x + 1, x, metric="cosine")
