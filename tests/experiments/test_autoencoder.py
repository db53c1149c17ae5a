import copy

import pytest
import torch
from torch import nn

from experiments.reconstruction.networks import folded
from experiments.reconstruction.networks.autoencoder import Autoencoder
from experiments.reconstruction.networks.batch_norm import freeze_statistics
from experiments.reconstruction.networks.sparse_linear import RectifiedLinear


def off_its_start(points):
    """With gains of both signs, and some channels that are never on."""
    torch.manual_seed(0)
    model = Autoencoder(points)
    with torch.no_grad():
        for norm in model.encoder[1::3]:
            norm.weight.normal_()
            norm.bias.normal_()[::9] = -50
            norm.running_mean.normal_(std=0.1)
    return model


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(("batch", "points"), [(1, 16), (3, 48), (8, 512)])
def test_the_cpu_kernels_give_the_plain_networks_values_gradients_and_statistics(
    batch, points, frozen
):
    fast = off_its_start(points)
    plain, clouds = copy.deepcopy(fast).double(), torch.rand(batch, points, 3) - 0.3
    clouds[0, 1:6] = clouds[0, 0]
    assert folded.suits(clouds)
    assert not folded.suits(clouds.double())
    slopes, found = torch.randn(batch, points, 3), []
    for model, given in ((fast, clouds), (plain, clouds.double())):
        if frozen:
            freeze_statistics(model)
        outputs = model(given)
        outputs.backward(slopes.to(outputs))
        statistics = [each for each in model.buffers() if each.is_floating_point()]
        found.append([outputs, *statistics, *(each.grad for each in model.parameters())])
    for ours, expected in zip(*found, strict=True):
        assert (ours - expected).norm() <= 1e-3 * expected.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_last_layer_is_a_relu_and_a_linear_map(dtype):
    torch.manual_seed(0)
    ours = RectifiedLinear(7, 13).to(dtype)
    torch.manual_seed(0)
    theirs = nn.Sequential(nn.ReLU(), nn.Linear(7, 13)).to(dtype)
    inputs = torch.randn(5, 7, dtype=dtype)
    inputs[2, 3] = torch.nan
    torch.testing.assert_close(ours(inputs), theirs(inputs), equal_nan=True)
