import numpy as np
import pytest
import torch

from geodesic import ChamferLoss, chamfer_loss, dcd_loss, hypercd_loss, normals_loss
from tests.fixtures import CONVENTION_VALUES, FIXTURE_A, FIXTURE_B

A, B = (torch.tensor(points, dtype=torch.float64) for points in (FIXTURE_A, FIXTURE_B))


@pytest.mark.parametrize(("convention", "expected"), CONVENTION_VALUES.items())
def test_conventions(convention, expected, device):
    value = chamfer_loss(A.to(device), B.to(device), convention=convention)
    assert value.item() == pytest.approx(expected)


def test_the_fixture_under_other_definitions(device):
    a, b = A.to(device), B.to(device)
    assert chamfer_loss(a, b).item() == pytest.approx(61 / 6)
    assert chamfer_loss(a, b, metric="cityblock").item() == pytest.approx(3.5)
    assert chamfer_loss(a, b, metric="euclidean", point_reduction="max").item() == 5
    assert ChamferLoss(symmetric=False, point_reduction="sum")(b, a).item() == 29
    assert dcd_loss(a, b).item() == pytest.approx(0.79166677, abs=1e-8)
    assert hypercd_loss(a, b).item() == pytest.approx(2.73958074, abs=1e-8)
    forward, backward = chamfer_loss(a, b, point_reduction=None, batch_reduction=None)
    assert (forward.tolist(), backward.tolist()) == ([0, 1], [0, 25, 4])


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "cityblock"])
@pytest.mark.parametrize("dim", [1, 3, 20])
def test_values_and_gradients_match_dense_autograd(metric, dim, device):
    x, y = torch.rand(2, 3, 200, dim, dtype=torch.float64, generator=torch.manual_seed(dim)).to(
        device
    )
    clouds, weights = (x.requires_grad_(), y.requires_grad_()), [1.0, 0.5, 2.0]
    x_lengths, y_lengths, expected = [200, 1, 90], [7, 200, 150], 0
    for index, weight in enumerate(weights):
        difference = x[index, : x_lengths[index], None] - y[index, : y_lengths[index]]
        table = difference.norm(1 if metric == "cityblock" else 2, dim=2) ** (
            1 + (metric == "sqeuclidean")
        )
        expected += weight * (table.amin(0).mean() + table.amin(1).mean()) / sum(weights)
    value = chamfer_loss(
        x, y, x_lengths=x_lengths, y_lengths=y_lengths, metric=metric, weights=weights
    )
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(
        torch.autograd.grad(value, clouds), torch.autograd.grad(expected, clouds)
    )


def test_normals(device):
    x_normals = torch.tensor([[0, 0, 1.0], [0, 1, 0]], device=device)
    y_normals = torch.tensor([[0, 0, -2.0], [0, 1, 0], [1, 0, 0]], device=device)
    arguments = A.to(device), B.to(device), x_normals, y_normals
    assert normals_loss(*arguments).item() == pytest.approx(1 / 2 + 1 / 3)
    assert normals_loss(*arguments, oriented=True, symmetric=False).item() == pytest.approx(3 / 2)
    with pytest.raises(ValueError, match="y_normals must have y's shape"):
        normals_loss(*arguments[:3], x_normals)


def test_hypercd_keeps_its_pull_at_small_distances():
    x = torch.tensor([[1e-5, 0, 0]], requires_grad=True)
    hypercd_loss(x, torch.zeros(1, 3)).backward()
    assert x.grad[0, 0].item() == pytest.approx(2 * np.sqrt(2))


@pytest.mark.parametrize("dim", [3, 128])
def test_large_coordinates_do_not_cancel(dim, device):
    x, y = torch.zeros(2, 2000, dim, device=device)
    x[:, 0], y[:, 0] = 512_695, 512_804
    assert chamfer_loss(x, y, metric="euclidean", symmetric=False).item() == 109


def test_narrow_types_are_widened(device):
    def one_way(x, y, dtype, **options):
        clouds = (torch.tensor([[value]], dtype=dtype, device=device) for value in (x, y))
        return chamfer_loss(*clouds, symmetric=False, **options).item()

    assert one_way(10, 250, torch.uint8, metric="euclidean") == 240
    assert one_way(2**24 + 1, 2**24, torch.int32) == 1
    assert one_way(0, 300, torch.float16) == 90_000
    assert one_way(5e6, 5e6 + 0.01, torch.float64, metric="euclidean") == pytest.approx(
        0.01, abs=1e-8
    )
    with torch.autocast(device, torch.bfloat16):
        assert one_way(100, 100.5, torch.float32, metric="euclidean") == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"convention": "pcu", "point_reduction": "mean"}, "convention"),
        ({"convention": "pcu", "metric": "euclidean"}, "convention"),
        ({"point_reduction": None}, "needs batch_reduction=None"),
        ({"point_reduction": "median"}, "point_reduction"),
        ({"weights": [-1.0]}, "not negative"),
        ({"weights": [1.0, 1.0]}, "weights must have shape"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        chamfer_loss(A, B, **options)


def test_a_module_refuses_an_unknown_option_at_once():
    with pytest.raises(TypeError, match="norm"):
        ChamferLoss(norm=1)
