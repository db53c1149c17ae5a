"""Every loss under torch's transforms: higher derivatives, torch.func and torch.compile."""

from functools import partial

import pytest
import torch
from torch.autograd import forward_ad

from geodesic import geocd_loss
from tests.geodesic.losses import clouds


def leaves(device, size=8):
    return tuple(each.to(device).requires_grad_() for each in clouds(size, torch.float64))


def test_gradcheck(loss, device):
    x, y = leaves(device)
    assert torch.autograd.gradcheck(loss, (x, y), nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(loss, (x, y), nondet_tol=1e-12, fast_mode=True)
    gradients = (torch.autograd.grad(loss(x, y), y, create_graph=again) for again in (False, True))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("same_tensor", [False, True])
def test_coincident_points_and_padding_have_finite_derivatives(loss, same_tensor, device):
    x, lengths = leaves(device)[0], torch.tensor([8, 3])
    value = loss(x, x if same_tensor else x.detach(), x_lengths=lengths, y_lengths=lengths)
    (first,) = torch.autograd.grad(value, x, retain_graph=True)
    (slope,) = torch.autograd.grad(value, x, create_graph=True)
    torch.testing.assert_close(slope, first)
    assert torch.autograd.grad((slope + 1).square().sum(), x)[0].isfinite().all()


def test_torch_func_agrees_with_autograd(loss, device):
    (x, y), loss = leaves(device), partial(loss, x_lengths=[8, 5], weights=[1.0, 3.0])
    expected = torch.autograd.grad(loss(x, y), (x, y))
    torch.testing.assert_close(torch.func.grad(loss, (0, 1))(x, y), expected)
    torch.testing.assert_close(torch.func.jacfwd(loss)(x, y), expected[0])
    torch.testing.assert_close(
        torch.func.hessian(loss)(x, y), torch.autograd.functional.hessian(lambda x: loss(x, y), x)
    )
    with forward_ad.dual_level():
        along = forward_ad.unpack_dual(loss(x, forward_ad.make_dual(y, x.detach()))).tangent
    torch.testing.assert_close(along, (expected[1] * x).sum())


def assert_vmap_gives_each_pairs_gradient(loss, device):
    (x, y), lengths = leaves(device, 20), torch.tensor([20, 6], device=device)
    expected = torch.autograd.grad(loss(x, y, y_lengths=lengths, batch_reduction="sum"), x)[0]
    one = torch.func.grad(lambda x, y, length: loss(x, y, y_lengths=length))
    torch.testing.assert_close(torch.vmap(one)(x, y, lengths), expected)
    shared = torch.vmap(loss, (1, None))(x.transpose(0, 1), y[0])
    torch.testing.assert_close(shared, loss(x, y[[0, 0]], batch_reduction=None))


def test_vmap(loss, device):
    assert_vmap_gives_each_pairs_gradient(loss, device)


def test_vmap_where_pairs_differ_in_their_number_of_paths(device):
    assert_vmap_gives_each_pairs_gradient(partial(geocd_loss, hops=4, undirected=True), device)


def test_a_batch_of_backward_passes(loss, device):
    (x, y), each = leaves(device), partial(loss, batch_reduction=None)
    jacobian = partial(torch.autograd.functional.jacobian, each, (x, y))
    expected, values = jacobian(), each(x, y)
    torch.testing.assert_close(jacobian(vectorize=True), expected)
    rows = torch.vmap(lambda row: torch.autograd.grad(values, (x, y), row, retain_graph=True))
    torch.testing.assert_close(rows(torch.eye(2).to(x)), expected)


def test_torch_compile_makes_one_graph(loss, device):
    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    for size in (50, 31):
        x, y = (each.to(device).requires_grad_() for each in clouds(size))
        lengths = torch.tensor([size, 12])
        options = {"x_lengths": lengths, "y_lengths": lengths}
        values = [each(x, y, **options) for each in (compiled, loss)]
        torch.testing.assert_close(*values)
        torch.testing.assert_close(*(torch.autograd.grad(value, (x, y)) for value in values))


@pytest.mark.parametrize("options", [{"undirected": True}, {"point_reduction": "max"}], ids=str)
def test_torch_compile_takes_the_tensor_form_too(options, device):
    torch.compiler.reset()
    loss, (x, y) = partial(geocd_loss, **options), leaves(device)
    values = [
        each(x, y) for each in (torch.compile(loss, fullgraph=True, backend="aot_eager"), loss)
    ]
    torch.testing.assert_close(*values)
    torch.testing.assert_close(*(torch.autograd.grad(value, x) for value in values))
