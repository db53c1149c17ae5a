import numba
import numpy as np
import pytest

from dynchamfer.replay.methods import Method
from dynchamfer.replay.run import replay, without_compiling
from dynchamfer.replay.streams import batched_window, both_sliding, sliding_window, with_outlier
from tests.fixtures import brute_force


@pytest.mark.parametrize("name", ["exact", "scan", "stratified"])
@pytest.mark.parametrize("dim", [3, 40])
def test_the_protocols_read_the_right_windows(rng, name, dim):
    a, b = rng.random((120, dim), np.float32), rng.random((60, dim), np.float32)
    fixed = {r.step: r.value for r in replay(sliding_window(a, b, 20, 15), Method(name))}
    expected = {step: brute_force(a, b[step - 19 : step + 1]) for step in (30, 45)}
    assert fixed == pytest.approx(expected, rel=1e-4)
    (both,) = replay(both_sliding(a, b, 30, 179), Method(name))
    assert both.value == pytest.approx(brute_force(a[-20:], b[-10:]), rel=1e-4)


def test_the_outlier_follows_the_protocol():
    a = np.array([[3.0, 0.0]] + [[1.0, 1.0]] * 18 + [[-1.0, 2.0]])
    assert with_outlier(a)[-1].tolist() == [5, -1]


@pytest.mark.parametrize(("window", "every"), [(1, 1), (1, 7), (10, 3), (10, 10), (7, 30), (60, 4)])
def test_batches_give_the_readings_of_single_steps(rng, window, every):
    a, b = rng.random((2, 60, 2))
    single, batched = (
        [(each.step, each.steps, round(each.value, 9)) for each in replay(stream, Method("exact"))]
        for stream in (
            sliding_window(a, b, window, every, ends=True),
            batched_window(a, b, window, every),
        )
    )
    assert batched == single


def test_a_run_that_compiles_is_repeated_once():
    fresh, runs = numba.njit(lambda count: count + 1), []

    def run():
        runs.append(fresh(len(runs)))
        return runs[-1]

    assert (without_compiling(run), without_compiling(run)) == (2, 3)
