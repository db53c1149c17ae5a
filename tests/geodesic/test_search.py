"""Every back end orders neighbours by (distance, index).

`make test-triton` runs the Triton kernel in its interpreter, and compiles it for sm_90.
"""

import os

import numpy as np
import pytest
import torch

from geodesic.batches import Clouds
from geodesic.search import chunked, cpu

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture(params=["chunked", "triton"])
def search(request, monkeypatch):
    if request.param == "chunked":
        monkeypatch.setattr(chunked, "_CHUNK_COSTS", 5000)
        return chunked.k_nearest
    if not (INTERPRETED or torch.cuda.is_available()):
        pytest.skip("needs a GPU, or TRITON_INTERPRET=1")
    from geodesic.search import triton_search

    def on_device(*arguments):
        moved = [each if INTERPRETED else each.cuda() for each in arguments[:4]]
        return [each.cpu() for each in triton_search.k_nearest(*moved, *arguments[4:])]

    return on_device


def in_order(search, *arguments):
    neighbours, squares = (each.numpy() for each in search(*arguments))
    order = np.lexsort((neighbours, squares))
    return [torch.tensor(np.take_along_axis(each, order, 2)) for each in (neighbours, squares)]


def lattice(size, dim, dtype, seed):
    return torch.randint(6, (3, size, dim), generator=torch.manual_seed(seed)).to(dtype)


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
    neighbours, found = in_order(
        cpu.k_nearest_own, torch.tensor(points[None]), torch.ones(1, 1500, dtype=bool), k
    )
    np.testing.assert_array_equal(neighbours[0], squares.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(found[0], np.sort(squares, axis=1)[:, :k])


@pytest.mark.parametrize(
    ("k", "dim", "dtype"), [(1, 1, torch.float32), (5, 3, torch.float32), (20, 4, torch.float64)]
)
def test_the_graph_is_the_cpus(search, k, dim, dtype):
    points = lattice(150, dim, dtype, k)
    present = torch.arange(150) % torch.tensor([[1], [3], [60]]) == 0
    neighbours, squares = search(points, present, points, present, k, False, True)
    expected, expected_squares = in_order(cpu.k_nearest_own, points, present, k)
    torch.testing.assert_close(neighbours, expected)
    torch.testing.assert_close(squares.double(), expected_squares)


@pytest.mark.parametrize("l1", [False, True])
@pytest.mark.parametrize("ties", [False, True])
def test_the_nearest_is_the_cpus(search, l1, ties):
    x, y = lattice(70, 3, torch.float32, 0), lattice(200, 3, torch.float32, 1)
    x, y = (
        Clouds(x if ties else x + torch.rand(x.shape), torch.tensor([70, 1, 33])),
        Clouds(y, torch.tensor([65, 200, 1])),
    )
    nearest, _ = search(x.points, x.present(), y.points, y.present(), 1, l1, False)
    torch.testing.assert_close(nearest[..., 0].long(), cpu.nearest(x, y, l1, False)[0])


@pytest.mark.skipif(INTERPRETED, reason="the interpreter compiles nothing")
@pytest.mark.parametrize(
    ("dtype", "l1", "own", "ranks"),
    [("fp32", False, True, 8), ("fp32", True, False, 1), ("fp64", False, True, 64)],
)
def test_triton_compiles_for_sm_90(dtype, l1, own, ranks):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from geodesic.search import triton_search

    kernel = triton_search.k_nearest_kernel
    constants = {
        "L1": l1,
        "OWN": own,
        "RANKS": ranks,
        "QUERIES": triton_search.QUERIES,
        "TARGETS": triton_search.TARGETS,
    }
    kinds = [f"*{dtype}", "*u8"] * 2 + ["*i32", f"*{dtype}"] + ["i32"] * 4 + ["constexpr"] * 5
    source = triton.compiler.ASTSource(
        kernel, dict(zip(kernel.arg_names, kinds, strict=True)), constants
    )
    built = triton.compile(source, GPUTarget("cuda", 90, 32), triton_search.LAUNCH_OPTIONS)
    assert built.asm["cubin"]
    assert "fma." not in built.asm["ptx"]
