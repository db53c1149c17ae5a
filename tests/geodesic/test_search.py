"""Every back end orders neighbours by (distance, index)."""

import numpy as np
import pytest
import torch

from geodesic.batches import Clouds
from geodesic.options import Measure
from geodesic.reductions import Summing
from geodesic.search import chunked, cpu, ops


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked, "_CHUNK_COSTS", 50_000)


def in_order(heads, lengths):
    heads, lengths = heads.cpu().numpy(), lengths.cpu().numpy()
    order = np.lexsort((heads, lengths))
    return [np.take_along_axis(each, order, 2) for each in (heads, lengths)]


def lattice(size, dim, dtype, seed, cells=6):
    return torch.randint(cells, (3, size, dim), generator=torch.manual_seed(seed)).to(dtype)


def moved(clouds, device):
    return Clouds(*(each if each is None else each.to(device) for each in clouds))


def assert_same_graph(x, y, k, device):
    scales = torch.full((len(x.points),), 3.0, dtype=x.points.dtype)
    heads, lengths = ops.knn_graph(moved(x, device), moved(y, device), scales.to(device), k)
    expected, expected_lengths = in_order(*cpu.knn_graph(x, y, scales, k))
    np.testing.assert_array_equal(heads.cpu(), expected)
    np.testing.assert_allclose(lengths.cpu(), expected_lengths, rtol=1e-6)


def assert_same_nearest(x, y, measure, device):
    heads = ops.neighbours(*moved(x, device), *moved(y, device), *measure)
    torch.testing.assert_close(heads.cpu(), cpu.nearest(x, y, measure, Summing())[1])


@pytest.mark.parametrize("k", [1, 5, 40])
@pytest.mark.parametrize("kind", ["uniform", "lattice", "copies", "knot"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_cpu_graph_is_a_stable_sort(kind, k, dtype):
    points = np.random.default_rng(k).random((1500, 3))
    if kind == "lattice":
        points = np.floor(points * 12) * 0.1
    elif kind == "copies":
        points[::2] = points[::2].round()
    elif kind == "knot":  # The far points' search is split up.
        points[40:] *= 1e-4
    points = points.astype(dtype)
    squares = sum((axis[:, None] - axis) ** 2 for axis in points.T.astype(float))
    np.fill_diagonal(squares, np.inf)
    found, _ = cpu.graph_of(points, k)
    heads, costs = in_order(*(torch.from_numpy(each[None]) for each in found))
    np.testing.assert_array_equal(heads[0], squares.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(costs[0], np.sort(squares, axis=1)[:, :k])


@pytest.mark.parametrize("size", [40, 3000])
@pytest.mark.parametrize("dim", [2, 3, 8])
def test_the_cpu_nearest_is_numpys_where_ties_depend_on_rounding(size, dim):
    x, y = (lattice(size, dim, torch.float64, seed, 9)[:1] * 0.1 for seed in (0, 1))
    squares = sum((x[0, :, None, axis] - y[0, :, axis]) ** 2 for axis in range(dim)).numpy()
    heads = ops.neighbours(x, None, y, None, *Measure("euclidean"))[0, :, 0]
    np.testing.assert_array_equal(heads, np.append(size + squares.argmin(1), squares.argmin(0)))


@pytest.mark.parametrize(
    ("k", "dim", "dtype"), [(1, 1, torch.float32), (5, 3, torch.float32), (20, 4, torch.float64)]
)
def test_the_graph_is_the_cpus(other_device, k, dim, dtype):
    x = Clouds(lattice(60, dim, dtype, k), torch.tensor([60, 17, 1]))
    y = Clouds(lattice(50, dim, dtype, 0), torch.tensor([50, 1, 2]))
    assert_same_graph(x, y, k, other_device)


@pytest.mark.parametrize(
    "measure",
    [Measure("euclidean"), Measure("cityblock", False), Measure("euclidean", False, own=True)],
    ids=["both", "l1", "own"],
)
@pytest.mark.parametrize("ties", [False, True])
def test_the_nearest_is_the_cpus(other_device, measure, ties):
    x, y = lattice(70, 3, torch.float32, 0), lattice(100, 3, torch.float32, 1)
    x = Clouds(x if ties else x + torch.rand(x.shape), torch.tensor([70, 1, 33]))
    assert_same_nearest(x, Clouds(y, torch.tensor([65, 100, 1])), measure, other_device)


def hard_cloud(kind, size, seed):
    """Whole numbers small enough for float32 to square and add, so ties are true ties."""
    points = lattice(size, 3, torch.float32, seed, 12 if kind == "copies" else 1000)[:2]
    if kind == "flat":
        points[..., 0] = 0
    elif kind == "apart":
        points[..., 1] += 1000 * seed
    elif kind == "one point":
        points *= 0
    elif kind == "knot":
        points[:, 50:] //= 50
    return Clouds(points, torch.tensor([size, size // 3]))


@pytest.mark.parametrize("kind", ["copies", "knot"])
def test_clouds_sorted_as_a_whole_lose_no_neighbour(other_device, monkeypatch, kind):
    pytest.importorskip("triton")
    monkeypatch.setattr("geodesic.search.tiles._MOST_OVERLAPPING", 0)
    x, y = hard_cloud(kind, 260, 0), hard_cloud(kind, 40, 1)
    assert_same_nearest(x, y, Measure("euclidean"), other_device)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["uniform", "copies", "flat", "apart", "one point", "knot"])
@pytest.mark.parametrize("sizes", [(1000, 2048), (9000, 300), (40_000, 17_000), (600_000, 70_000)])
def test_on_a_gpu_skipping_tiles_loses_no_neighbour(kind, sizes):
    x, y = (hard_cloud(kind, size, seed) for seed, size in enumerate(sizes))
    assert_same_nearest(x, y, Measure("euclidean"), "cuda")
    assert_same_graph(x, y, 5, "cuda")
