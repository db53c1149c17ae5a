import numpy as np
import pytest

import dynchamfer as dc
from tests.fixtures import FIXTURE_A, FIXTURE_B, filled


def test_farthest_lists_what_adds_the_most():
    ids, distances = filled(dc.ExactChamfer, FIXTURE_A, FIXTURE_B, symmetric=True).farthest(3)
    assert (ids.tolist(), distances.tolist()) == ([3, 4, 1], [5, 2, 1])
    assert filled(dc.ExactChamfer, FIXTURE_A, FIXTURE_B).farthest(9).ids.tolist() == [1, 0]


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_long_sliding_window_stays_exact(rng, symmetric):
    a, stream = rng.random((20_000, 3)), rng.random((9_000, 3)) * np.linspace(1, 2, 9_000)[:, None]
    tracker = filled(dc.ExactChamfer, a, stream[:3_000], symmetric=symmetric)
    for step, point in enumerate(stream[3_000:], 1):
        tracker.delete_b(tracker.insert_b(point) - 3_000)
        value = tracker.value()
        if step % 1_000 == 0:
            expected = dc.chamfer_distance(a, stream[step:][:3_000], symmetric=symmetric)
            assert value == pytest.approx(expected, rel=1e-12)
