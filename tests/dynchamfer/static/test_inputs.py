"""Tables, tensors and padded batches as inputs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import dynchamfer as dc
import geodesic
from tests.fixtures import brute_force


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.random((20, 3)), columns=list("xyz"))


def test_columns_are_paired_by_name(frame):
    turned = frame[list("zxy")]
    for other in (turned, turned.rename(columns=str.upper), pa.table(turned)):
        assert dc.chamfer_distance(frame, other) == 0
    assert dc.chamfer_distance([frame, turned], turned).tolist() == [0, 0]
    assert dc.compare(turned, frame).hausdorff() == geodesic.chamfer_loss(turned, frame) == 0


def test_columns_with_no_name_in_common_are_paired_by_position(frame):
    turned = frame[list("zxy")]
    expected = brute_force(frame.to_numpy(), turned.to_numpy())
    for other in (turned.to_numpy(), turned.add_prefix("true_")):
        assert dc.chamfer_distance(frame, other) == pytest.approx(expected)


@pytest.mark.parametrize(("names", "cause"), [("xyw", "only one has 'w', 'z'"), ("xxy", "'z'")])
def test_names_that_agree_in_part_are_refused(frame, names, cause):
    with pytest.raises(ValueError, match=cause):
        dc.chamfer_distance(frame, frame.set_axis(list(names), axis=1))


@pytest.mark.parametrize("other", [(4, 3, 100), (4, 3, 70), (4, 100, 3)])
@pytest.mark.parametrize(
    "measure", [dc.chamfer_distance, dc.compare, geodesic.chamfer_loss, geodesic.geocd_loss]
)
def test_a_channels_first_batch_is_refused(measure, other):
    for pair in (
        (torch.ones(4, 3, 100), torch.ones(other)),
        (np.ones(other), np.ones((4, 3, 100))),
    ):
        with pytest.raises(
            ValueError, match=r"channels-first.*swapaxes\(1, 2\).*_lengths, or a list"
        ):
            measure(*pair)


def test_three_long_vectors_are_taken_if_the_caller_says_so(rng):
    a, b = rng.random((2, 4, 3, 100))
    expected = list(map(brute_force, a, b, strict=True))
    np.testing.assert_allclose(dc.chamfer_distance(a, b, a_lengths=[3] * 4), expected)
    np.testing.assert_allclose(dc.chamfer_distance(list(a), b), expected)
    assert dc.chamfer_distance(a, np.vstack(a)).tolist() == [0] * 4
    x, y = torch.tensor(a, requires_grad=True), torch.tensor(b)
    listed = geodesic.chamfer_loss(list(x), y)
    assert listed == geodesic.chamfer_loss(x, y, y_lengths=[3] * 4)
    assert torch.autograd.grad(listed, x)[0].any()


def test_padding_is_never_a_point(rng):
    a, b = rng.random((2, 2, 10, 3))
    expected = [brute_force(a[0, :4], b[0]), brute_force(a[1], b[1, :1])]
    a[0, 4:], b[1, 1:] = np.nan, 0
    lengths = {"a_lengths": [4, 10], "b_lengths": torch.tensor([10, 1])}
    np.testing.assert_allclose(dc.chamfer_distance(a, b, **lengths), expected)
    assert [len(each.b_to_a) for each in dc.compare(a, b, **lengths)] == [10, 1]
    assert dc.chamfer_distance(a[0], b[0], a_lengths=4) == pytest.approx(expected[0])


@pytest.mark.parametrize("lengths", [[0, 5], [-1, 5], [5, 6], [5], [2.0, 5.0], [True, True]])
def test_a_wrong_length_is_refused(lengths):
    with pytest.raises((ValueError, TypeError), match="b_lengths"):
        dc.chamfer_distance(np.ones((2, 5, 3)), np.ones((2, 5, 3)), b_lengths=lengths)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("device", ["cpu", "cuda"][: 1 + torch.cuda.is_available()])
def test_a_tensor_from_a_network_is_its_values(dtype, device):
    a = torch.tensor([[0, 0], [384, 512]], dtype=dtype, device=device, requires_grad=True)
    assert dc.chamfer_distance(a, a[:1]) == 640
    assert dc.chamfer_distance([a, a[:1]], a[:1]).tolist() == [640, 0]
    tracker = dc.ExactChamfer(2)
    tracker.insert_a(a), tracker.insert_b(a[0])
    assert tracker.value() == 640


@pytest.mark.parametrize(("largest", "dtype"), [(1e100, np.float64), (3e38, np.float32)])
def test_coordinates_may_add_up_to_more_than_the_limit(largest, dtype):
    points = np.full((40, 3), largest, dtype)
    assert dc.chamfer_distance(points, points) == 0
    points[17, 2] = -np.inf
    with pytest.raises(ValueError, match=r"a\[17, 2\] is -inf"):
        dc.chamfer_distance(points, points)
