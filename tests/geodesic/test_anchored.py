import math

import numpy as np
import pytest
import torch

from geodesic import AnchoredGeoCDLoss, anchored_geocd_loss, geocd_loss, reference
from tests.geodesic.test_geocd import value_and_gradients


def random_case(seed):
    rng = np.random.default_rng(seed)
    kind, dim, sizes = seed % 4, int(rng.choice([1, 2, 3, 3, 12])), rng.integers(1, 60, 2)
    x, y = (rng.random((size, dim)) for size in sizes)
    if kind == 1:  # A lattice, with ties and copies.
        x, y = np.floor(4 * x), np.floor(4 * y)
    elif kind == 2:  # Points with no path to the other cloud.
        y[::2] += 10
    options = {
        "k": int(rng.choice([1, 2, 5, 9, 200])),
        "hops": int(rng.integers(1, 5)),
        "fill": float(rng.choice([0.7, 3.1415, 50.1])),  # No path on the lattice has these lengths.
        "temperature": float(rng.choice([1.0, 0.3, 0.001])),
        "repulsion": float(rng.choice([0.0, 0.5, 1.0])),
        "weight": float(rng.choice([0.0, 0.5, 1.0, 2.0])),
    }
    return x, y, options, dim > 1 and kind != 1


@pytest.mark.parametrize("seed", range(80))
def test_value_and_slope_match_the_reference(seed, device):
    x, y, options, is_smooth = random_case(seed)
    value, gradient = value_and_gradients(anchored_geocd_loss, x, y, device, **options)
    assert value == pytest.approx(reference.anchored_geocd(x, y, **options), abs=1e-9)
    if is_smooth:
        step = 1e-8 * np.random.default_rng(seed).standard_normal(gradient.shape)
        ahead, behind = (
            reference.anchored_geocd(*np.split(np.vstack([x, y]) + move, [len(x)]), **options)
            for move in (step, -step)
        )
        assert (gradient * step).sum() == pytest.approx((ahead - behind) / 2, abs=1e-13)


def test_the_defaults_are_the_references():
    x, y = np.random.default_rng(5).random((2, 200, 3))
    assert anchored_geocd_loss(x, y).item() == pytest.approx(
        reference.anchored_geocd(x, y), abs=1e-9
    )


def test_reference_on_a_hand_worked_case():
    # The spacing is 2. In spacings, x -> y0 is 1.5, x -> y0 -> y1 is 2.5, and y0 <-> y1 is 1.
    x, y = [[0.0]], [[3.0], [5.0]]
    from_x = -math.log(math.exp(-1.5) + math.exp(-2.5) + math.exp(-3))
    from_y = 3 + 0.25 * math.log(1 + math.exp(-1))
    value = reference.anchored_geocd(x, y, k=1, fill=3, temperature=1, repulsion=0.25, weight=0.5)
    assert value == pytest.approx(3 + math.sqrt(17) + 0.5 * 2 * (from_x + from_y))


def test_points_with_no_path_are_still_pulled_in(device):
    rng = np.random.default_rng(0)
    x, y = 0.01 * rng.random((50, 3)) + (5, 0, 0), rng.random((50, 3))
    assert not value_and_gradients(geocd_loss, x, y, device, scale=1.0)[1].any()
    pulls = value_and_gradients(anchored_geocd_loss, x, y, device, repulsion=0.0)[1][:50]
    assert (pulls[:, 0] > 0).all()
    assert value_and_gradients(anchored_geocd_loss, x, y, device)[1][:50, 0].sum() > 1


def test_repulsion_pushes_crowded_points_apart():
    x, y = np.array([[-0.01, 0.5], [0.01, 0.5]]), np.array([[0.0, 0.0], [0.0, -1.0]])
    plain, repelled = (
        value_and_gradients(anchored_geocd_loss, x, y, k=1, repulsion=share)[1] for share in (0, 1)
    )
    assert repelled[1, 0] < 0 < plain[1, 0]


@pytest.mark.parametrize("factor", [1e-6, 1000, 1e9])
@pytest.mark.parametrize(("kind", "tolerance"), [("f8", 1e-12), ("f4", 1e-5)])
def test_the_loss_is_a_length(factor, kind, tolerance, device):
    x, y = np.random.default_rng(2).random((2, 300, 3)).astype(kind)
    value, gradient = value_and_gradients(anchored_geocd_loss, x, y, device)
    scaled = value_and_gradients(anchored_geocd_loss, x * factor, y * factor, device)
    assert scaled[0] == pytest.approx(value * factor, rel=tolerance)
    np.testing.assert_allclose(scaled[1], gradient, atol=1e-3 * np.abs(gradient).max())


@pytest.mark.parametrize("target", [[[3.0, 4.0]], [[3.0, 4.0]] * 4])
def test_a_target_with_no_spacing_leaves_the_anchor(target, device):
    loss = AnchoredGeoCDLoss()
    value, gradient = value_and_gradients(loss, np.zeros((1, 2)), np.array(target), device)
    assert value == pytest.approx(10)
    np.testing.assert_allclose(gradient[0], [-1.2, -1.6])


@pytest.mark.parametrize(
    "option",
    [
        {"k": 0},
        {"hops": 1.5},
        {"fill": 0},
        {"temperature": math.inf},
        {"repulsion": -1},
        {"weight": math.nan},
    ],
)
@pytest.mark.parametrize("loss", [anchored_geocd_loss, reference.anchored_geocd])
def test_a_bad_option_is_named(loss, option):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(option))}"):
        loss(torch.rand(5, 3), torch.rand(5, 3), **option)
