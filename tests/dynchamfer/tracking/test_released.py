"""The files in `released/` are what version 0.1.0 saved and pickled of each `history`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import dynchamfer as dc
from tests.fixtures import true_value, value_of

FOLDER = Path(__file__).with_name("released")

# The dimension, the definition, and the other options. The first is an `ExactChamfer`.
CASES = {
    "tracker": (3, {"metric": "sqeuclidean", "symmetric": True}, None),
    "exact": (3, {}, {}),
    "certified": (3, {"metric": "cityblock"}, {"oracle": dc.Certified(1e-9)}),
    "faiss-flat": (3, {"reduction": "mean"}, {"oracle": "faiss-flat", "projections": 2}),
    "faiss-ivf": (3, {"symmetric": True}, {"oracle": dc.FaissIVF(nlist=2, nprobe=3)}),
    "faiss-hnsw": (3, {"metric": "sqeuclidean"}, {"oracle": dc.FaissHNSW(m=8, ef_search=50)}),
    "subspace": (17, {}, {}),
}


def history(name):
    dim, definition, options = CASES[name]
    if options is None:
        tracker = dc.ExactChamfer(dim, **definition)
    else:
        tracker = dc.DynamicChamfer(dim, **definition, **options, seed=7)
    size = 1_100 if name == "subspace" else 30
    points = (np.arange(size * dim) ** 2 % 101).reshape(size, dim).astype(np.float32)
    tracker.insert_a(points[10:]), tracker.insert_b(points[:10] + 0.5)
    tracker.flush()  # With over a thousand points, this fits the subspace.
    tracker.delete_a([3, 0, *tracker.ids_a[20:]]), tracker.move(5, np.ones(dim))
    tracker.delete_b(tracker.insert_b(np.zeros(dim)))
    tracker.estimate(5) if options is not None else tracker.value()
    return tracker


def opened(name, suffix):
    path = FOLDER / f"{name}.{suffix}"
    return dc.load(path) if suffix == "npz" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
@pytest.mark.parametrize("name", CASES)
def test_a_released_tracker_opens_whole(name, suffix):
    tracker, expected = opened(name, suffix), history(name)
    assert (type(tracker), tracker.definition) == (type(expected), expected.definition)
    for ids, wanted in ((tracker.ids_a, expected.ids_a), (tracker.ids_b, expected.ids_b)):
        np.testing.assert_array_equal(ids, wanted)
        np.testing.assert_array_equal(tracker.points(ids), expected.points(ids))
    if isinstance(tracker, dc.DynamicChamfer):
        state, fresh = tracker.__getstate__(), expected.__getstate__()
        for option in ("oracle", "projections", "seed"):
            assert state[option] == fresh[option]
        header = json.loads(np.load(FOLDER / f"{name}.npz")["header"].tobytes())
        assert state["random_state"] == header["random_state"]
    assert value_of(tracker) == pytest.approx(true_value(expected, **CASES[name][1]))
    assert tracker.insert_a(np.zeros(tracker.dim)) == expected.insert_a(np.zeros(tracker.dim))


def test_a_released_estimate_opens_whole():
    result = pickle.loads((FOLDER / "estimate.pickle").read_bytes())
    assert isinstance(result, dc.Estimate)
    assert result.low < float(result) < result.high
    assert (result.oracle_calls, result.exact_oracle) == (4, True)
