import itertools

import pytest
import torch

from experiments.reconstruction.networks import curves, ptv3
from experiments.reconstruction.networks.autoencoder import Autoencoder
from experiments.reconstruction.networks.layers import PatchAttention, SparseConv
from experiments.reconstruction.networks.voxels import pool_max, voxelise

CUBE = torch.tensor(list(itertools.product(range(16), repeat=3)))


@pytest.fixture
def voxels():
    """Two clouds in a grid of 8 cells a side, with many cells and with few."""
    points = torch.rand(2, 300, 3, generator=torch.manual_seed(0))
    points[1] = points[1, :10].repeat(30, 1)
    return voxelise(points, 1 / 8)[0]


def test_z_order_interleaves_binary_digits():
    cells = torch.randint(1024, (50, 3), generator=torch.manual_seed(0))
    digits = [zip(*(f"{axis:010b}" for axis in cell), strict=True) for cell in cells.tolist()]
    assert curves.z_order(cells).tolist() == [
        int("".join(map("".join, each)), 2) for each in digits
    ]


@pytest.mark.parametrize("curve", [2, 3])
def test_a_hilbert_curve_visits_each_cell_once_in_unit_steps(curve):
    codes, order = curves.all_codes(CUBE)[curve].sort()
    assert codes.tolist() == list(range(len(CUBE)))
    assert (CUBE[order].diff(dim=0).abs().sum(dim=1) == 1).all()


def test_the_four_curves_differ_and_each_nests():
    codes = curves.all_codes(CUBE + 496)
    assert len(codes.unique(dim=0)) == 4
    assert torch.equal(codes >> 3, curves.all_codes((CUBE + 496) // 2 * 2) >> 3)
    assert all(len(each.unique()) == len(CUBE) // 8 for each in codes >> 3)


@pytest.mark.parametrize("width", [3, 5])
def test_sparse_convolution_is_conv3d_at_the_occupied_cells(voxels, width):
    layer, features = SparseConv(4, 6, width), torch.randn(len(voxels), 4)
    torch.nn.init.normal_(layer.bias)
    where, dense = (voxels.clouds, *voxels.cells.T), torch.zeros(2, 8, 8, 8, 4)
    dense[where] = features
    kernel = layer.weight.view(width, width, width, 4, 6).permute(4, 3, 0, 1, 2)
    expected = torch.conv3d(dense.movedim(4, 1), kernel, layer.bias, padding=width // 2)
    torch.testing.assert_close(layer(features, voxels), expected.movedim(1, 4)[where])


def test_grid_pooling_is_max_pool3d(voxels):
    features, dense = torch.randn(len(voxels), 4), torch.full((2, 8, 8, 8, 4), -torch.inf)
    dense[voxels.clouds, *voxels.cells.T] = features
    coarser, parents = voxels.coarser()
    expected = torch.max_pool3d(dense.movedim(4, 1), 2).movedim(1, 4)
    assert len(coarser) == expected[..., 0].isfinite().sum()
    assert torch.equal(
        pool_max(features, parents, len(coarser)), expected[coarser.clouds, *coarser.cells.T]
    )
    assert torch.equal(coarser.cells[parents], voxels.cells // 2)


@pytest.mark.parametrize("curve", range(4))
def test_patch_attention_is_multihead_attention_on_each_run(voxels, curve):
    layer, features = PatchAttention(8, 2, 48), torch.randn(len(voxels), 8)
    plain = torch.nn.MultiheadAttention(8, 2)
    plain.in_proj_weight, plain.in_proj_bias = layer.qkv.weight, layer.qkv.bias
    plain.out_proj.load_state_dict(layer.output.state_dict())
    expected = torch.empty_like(features)
    for cloud in range(2):
        rows = (voxels.clouds == cloud).nonzero()[:, 0]
        rows = rows[voxels.codes[curve, rows].argsort()]
        for start in reversed(range(0, len(rows), 48)):
            run = rows[: start + 48][-48:]
            expected[run] = plain(*[features[run]] * 3)[0]
    torch.testing.assert_close(layer(features, voxels, curve), expected)


def test_the_papers_ptv3_has_its_published_size():
    model = ptv3.PTv3Autoencoder(64)
    assert sum(p.numel() for p in model.encoder.parameters()) / 1e6 == pytest.approx(46.2, abs=0.1)
    assert model(torch.rand(2, 64, 3)).shape == (2, 64, 3)


@pytest.mark.parametrize(
    "make", [Autoencoder, lambda points: ptv3.PTv3Autoencoder(points, ptv3.SMALL)]
)
def test_a_network_ignores_point_order_and_the_rest_of_the_batch(make):
    torch.manual_seed(0)
    model, clouds = make(32), torch.rand(3, 400, 3)
    model(clouds).square().sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    outputs = model.eval()(clouds)
    torch.testing.assert_close(model(clouds[1:2].flip(1)), outputs[1:2])
    assert not torch.allclose(outputs[0], outputs[1])


def test_a_cloud_too_large_for_the_grid_is_refused():
    with pytest.raises(ValueError, match=r"span under 10\.24"):
        voxelise(torch.rand(1, 50, 3) * 1000, 0.01)
