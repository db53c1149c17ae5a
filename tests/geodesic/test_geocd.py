import itertools
import math

import numpy as np
import pytest
import torch

from datasets.generated import folded_sheet
from geodesic import GeoCDLoss, geocd_loss, reference


def dense_loss(x, y, k, hops, fill, scale, temperature, mask, undirected):
    """The equations under autograd. Of equal paths, fewer hops and then a lower relay win."""
    z, n = torch.cat([x, y]), len(x)
    scale = ((y.max(0).values - y.min(0).values).amax() or 1.0) if scale == "auto" else scale
    edges = (
        reference.knn_graph(
            z.detach().numpy(), k, fill, float(torch.as_tensor(scale).detach()), undirected
        )
        < fill
    )
    graph = torch.where(
        torch.tensor(edges), torch.linalg.vector_norm(z[:, None] - z, dim=2) / scale, fill
    )
    in_x = torch.arange(len(z)) < n
    near = (in_x[:, None] != in_x) & (graph <= (-1 if mask is None else mask)) & (graph < fill)
    distances = graph
    for _ in range(hops - 1):
        relayed = (distances[:, :, None] + graph).min(dim=1).values
        distances = torch.where(
            (relayed < distances) & ~near.any(1, keepdim=True), relayed, distances
        )
    blocks = distances[:n, n:], distances[n:, :n]
    return sum(-temperature * torch.logsumexp(-block / temperature, 1).mean() for block in blocks)


def random_case(seed):
    rng = np.random.default_rng(seed)
    kind, dim, sizes = seed % 4, int(rng.choice([1, 2, 3, 3, 5])), rng.integers(1, 60, 2)
    x, y = (rng.random((size, dim)) for size in sizes)
    if kind == 1:  # A lattice, with ties and copies.
        x, y = np.floor(4 * x), np.floor(4 * y)
    elif kind == 2:  # Two clusters with no path between them, of which x has only one.
        y[::2] += 10
    options = {
        "k": int(rng.choice([1, 2, 3, 5, 9, 200])),
        "hops": int(rng.integers(1, 5)),
        "fill": float(rng.choice([0.3, 1.0, 1.0, 50.0])),
        "scale": 4.0 if kind == 1 else ["auto", 0.7][seed % 3 == 0],
        "temperature": float(rng.choice([1.0, 0.05, 0.001])),
        "mask": [None, None, 0.1][rng.integers(3)],
        "undirected": bool(rng.integers(3) == 0),
    }
    # In one dimension every relay ties but for rounding, which leaves the gradient's path open.
    return x, y, options, dim > 1 or kind == 1


def value_and_gradients(loss, x, y, device="cpu", **options):
    clouds = [torch.tensor(points, device=device, requires_grad=True) for points in (x, y)]
    value = loss(*clouds, **options)
    return value.item(), torch.cat(torch.autograd.grad(value, clouds), dim=-2).cpu().numpy()


@pytest.mark.parametrize("seed", range(120))
def test_value_and_gradient_match_the_dense_equations(seed, device):
    x, y, options, paths_are_settled = random_case(seed)
    value, gradient = value_and_gradients(geocd_loss, x, y, device, **options)
    assert value == pytest.approx(reference.geocd(x, y, **options), abs=1e-9)
    if paths_are_settled:
        np.testing.assert_allclose(
            gradient, value_and_gradients(dense_loss, x, y, **options)[1], atol=1e-9
        )


@pytest.mark.parametrize("step", [0.1, 1 / 3])
def test_a_lattice_whose_ties_depend_on_rounding(step, device):
    cells = np.array(list(itertools.product(range(7), repeat=3))) * step
    x, y = np.split(np.random.default_rng(0).permutation(cells), [150])
    value = geocd_loss(torch.tensor(x, device=device), torch.tensor(y, device=device))
    assert value.item() == pytest.approx(reference.geocd(x, y), abs=1e-9)


def test_many_hops_follow_a_chain(device):
    x, y = np.arange(40.0)[:, None] ** 1.1, np.array([[-1.0], [-1.5]])
    value = geocd_loss(
        *(torch.tensor(each, device=device) for each in (x, y)),
        k=1,
        hops=10**9,
        scale=100.0,
        undirected=True,
    )
    assert value.item() == pytest.approx(
        reference.geocd(x, y, k=1, hops=41, scale=100.0, undirected=True), abs=1e-9
    )
    x, y = x[1:], x[:1]
    options = {"k": 1, "hops": 30, "scale": 100.0}
    value = geocd_loss(*(torch.tensor(each, device=device) for each in (x, y)), **options)
    assert value.item() == pytest.approx(reference.geocd(x, y, **options), abs=1e-9)


def test_reference_on_a_hand_worked_case():
    # The edges are 0 -> 1, 1 -> 0, 2 -> 1 and 3 -> 2, and x is the point 0.
    x, y, options = [[0.0]], [[0.1], [0.3], [0.6]], {"k": 1, "hops": 2, "scale": 1.0}
    expected = [[0, 0.1, 1, 1], [0.1, 0, 1, 1], [0.3, 0.2, 0, 1], [1, 0.5, 0.3, 0]]
    np.testing.assert_allclose(reference.geodesic_distances(x, y, **options), expected)
    forward = -math.log(math.exp(-0.1) + 2 * math.exp(-1))
    assert reference.geocd(x, y, **options) == pytest.approx(forward + (0.1 + 0.3 + 1) / 3)


def test_a_masked_point_keeps_its_row_and_still_relays():
    x, y = [[0.0], [-0.3]], [[0.1], [0.15]]
    distances = reference.geodesic_distances(x, y, k=1, hops=3, scale=1.0, mask=0.1)
    np.testing.assert_allclose(distances[:2, 2:], [[0.1, 1], [0.4, 0.45]])


def test_a_folded_sheet_is_far_along_the_surface_and_near_through_the_air():
    sheet = folded_sheet(700, np.random.default_rng(0), gap=0.15)
    ends = np.array([[0.4, 0.15, 0.075], [0.4, 0.15, -0.075]])
    distances = reference.geodesic_distances(
        ends, sheet[sheet[:, 0] < 0.45], k=8, hops=40, fill=9.0, scale=1.0
    )
    along_the_surface = 2 * 0.4 + math.pi * 0.075
    assert 0.95 * along_the_surface < distances[0, 1] < 1.3 * along_the_surface


def test_float32_gradients_are_near_float64s(device):
    x, y = np.random.default_rng(1).random((2, 2, 1024, 3), np.float32)
    (_, single), (_, double) = (
        value_and_gradients(geocd_loss, x.astype(kind), y.astype(kind), device)
        for kind in ("f4", "f8")
    )
    assert np.abs(single - double).max() < 1e-4 * np.abs(double).max()


def test_gradcheck(device):
    x, y = torch.rand(2, 2, 12, 3, dtype=torch.float64, generator=torch.manual_seed(0)).to(device)
    loss = GeoCDLoss(k=3, hops=3, temperature=0.3, y_lengths=[12, 7])
    assert torch.autograd.gradcheck(
        loss, (x.requires_grad_(), y.requires_grad_()), nondet_tol=1e-12
    )


@pytest.mark.parametrize("factor", [1000, 1e-25, 1e25])
@pytest.mark.parametrize(("kind", "tolerance"), [("f8", 1e-12), ("f4", 3e-6)])
def test_the_unit_of_length_does_not_matter(factor, kind, tolerance, device):
    x, y = np.random.default_rng(2).random((2, 300, 3)).astype(kind)
    value, gradient = value_and_gradients(geocd_loss, x, y, device)
    scaled_value, scaled_gradient = value_and_gradients(geocd_loss, x * factor, y * factor, device)
    assert scaled_value == pytest.approx(value, abs=tolerance)
    np.testing.assert_allclose(
        scaled_gradient * factor, gradient, atol=1e-3 * np.abs(gradient).max()
    )


def test_lengths_give_what_the_clouds_give_alone(device):
    x, y = np.random.default_rng(3).random((2, 3, 40, 3)) + 5
    lengths = {"x_lengths": [40, 1, 17], "y_lengths": [3, 2, 40]}
    values = geocd_loss(
        torch.tensor(x, device=device),
        torch.tensor(y, device=device),
        batch_reduction=None,
        **lengths,
    )
    alone = [
        reference.geocd(x[i, :n], y[i, :m])
        for i, (n, m) in enumerate(zip(*lengths.values(), strict=True))
    ]
    np.testing.assert_allclose(values.cpu(), alone, atol=1e-9)


def test_copies_of_one_point_are_right_and_not_quadratic():
    x, y = np.zeros((150, 3)), np.random.default_rng(4).random((90, 3)).round()
    assert geocd_loss(torch.tensor(x), torch.tensor(y)).item() == pytest.approx(
        reference.geocd(x, y), abs=1e-9
    )
    # Each point's neighbours are among the first six of x: y reaches those, and x never leaves.
    size, copies = 100_000, torch.zeros(100_000, 3, dtype=torch.float64)
    expected = 1 - math.log(size) - math.log(6 + (size - 6) / math.e)
    assert geocd_loss(copies, copies).item() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "option",
    [
        {"k": 0},
        {"k": 2.5},
        {"hops": 0},
        {"fill": math.inf},
        {"scale": 0},
        {"scale": "unit"},
        {"temperature": -1},
        {"mask": math.nan},
    ],
)
@pytest.mark.parametrize("loss", [geocd_loss, reference.geocd])
def test_a_bad_option_is_named(loss, option):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(option))}"):
        loss(torch.rand(5, 3), torch.rand(5, 3), **option)


def test_requests_past_the_limits_are_refused():
    points = torch.rand(20_000, 3)
    with pytest.raises(ValueError, match="limit"):
        geocd_loss(points, points, k=30_000)
    with pytest.raises(ValueError, match="use the torch loss"):
        reference.geocd(points, points)
