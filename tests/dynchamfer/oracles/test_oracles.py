"""One contract, for every oracle."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import dynchamfer as dc
from datasets import generated
from dynchamfer.oracles import ORACLES, faiss_parts
from tests.fixtures import METRICS, brute_force, filled, value_of

# How far a single answer, and the sum of all, may lie above the nearest.
FACTORIES = {
    "exact": (ORACLES["exact"], 1e-12, 1e-12),
    "certified": (dc.Certified(0.5), 0.5, 0.5),
    "flat": (ORACLES["faiss-flat"], 1e-4, 1e-4),
    "ivf": (ORACLES["faiss-ivf"], np.inf, 0.05),
    "hnsw": (ORACLES["faiss-hnsw"], np.inf, 0.05),
}


class Checked:
    def __init__(self, name, dim, metric):
        factory, self.each, self.overall = FACTORIES[name]
        self.oracle, self.metric, self.present, self.count = factory(dim, metric), metric, {}, 0

    def add(self, points):
        ids = 7 * np.arange(self.count, self.count + len(points))
        self.oracle.add(ids, points)
        self.present |= zip(ids.tolist(), points, strict=True)
        self.count += len(points)

    def remove_oldest(self, count):
        ids = list(self.present)[:count]
        self.oracle.remove(np.array(ids))
        for gone in ids:
            del self.present[gone]

    def check(self, queries):
        found = [self.present[key] for key in self.oracle.nearest(queries).tolist()]
        distances = cdist(queries, found, self.metric).diagonal()
        best = cdist(queries, list(self.present.values()), self.metric).min(axis=1)
        assert (distances <= best * (1 + self.each)).all()
        assert distances.sum() <= best.sum() * (1 + self.overall)


@pytest.mark.parametrize("name", FACTORIES)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dim", [3, 26])
def test_contract_from_one_point_through_drift_and_back_to_one(rng, name, metric, dim):
    checked, origin = Checked(name, dim, metric), 5e6

    def cloud(size, place):
        return generated.clusters(size, dim, np.random.default_rng(0), 5) + (
            origin + place + rng.normal(0, 0.1, (size, dim))
        )

    for size in (1, 1, 30, 1_500):
        checked.add(cloud(size, 0))
        checked.check(cloud(50, 0))
    for step in range(1, 13):
        checked.add(cloud(300, step))
        checked.remove_oldest(300)
        checked.check(cloud(50, step - 2))
    for size in (500, 1_000, 31):
        checked.remove_oldest(size)
        checked.check(cloud(50, 0))
    checked.remove_oldest(1)
    with pytest.raises(ValueError, match="empty"):
        checked.oracle.nearest(cloud(1, 0))
    assert checked.oracle.exact == (name == "exact")


@pytest.mark.parametrize("name", FACTORIES)
def test_a_tracker_follows_moves_and_says_whether_its_oracle_is_exact(rng, name):
    (factory, _, overall), (a, b, moved) = FACTORIES[name], rng.random((3, 900, 8))
    tracker = filled(dc.DynamicChamfer, a, b, symmetric=True, oracle=factory, seed=0)
    assert tracker.estimate().exact_oracle == (name == "exact")
    b[:100] = moved[:100]
    tracker.move(tracker.ids_b[:100], moved[:100])
    assert -1e-12 <= value_of(tracker) / brute_force(a, b, symmetric=True) - 1 <= overall


@pytest.mark.parametrize("name", ["flat", "ivf", "hnsw"])
def test_faiss_holds_a_bounded_number_of_rows_over_many_turnovers(rng, name):
    checked = Checked(name, 4, "euclidean")
    checked.add(rng.random((600, 4)))
    for _ in range(300):
        checked.add(rng.random((100, 4)))
        checked.remove_oldest(100)
    index = checked.oracle._index
    assert len(checked.oracle._buffer) + (index._index.ntotal if index else 0) <= 1_300


def test_a_miss_never_becomes_a_distance(rng, monkeypatch):
    misses = lambda self, queries, k: np.full((len(queries), k), faiss_parts.MISS)  # noqa: E731
    monkeypatch.setattr(faiss_parts.InvertedFile, "search", misses)
    a, b = rng.random((2, 900, 8))
    tracker = filled(dc.DynamicChamfer, a, b, oracle="faiss-ivf")
    assert value_of(tracker) == pytest.approx(brute_force(a, b))


def test_settings_trade_accuracy(rng):
    a, b = rng.standard_normal((2, 3_000, 32))
    sums = []
    for probes in (1, 50):
        oracle = dc.FaissIVF(nlist=50, nprobe=probes)(32, "euclidean")
        oracle.add(np.arange(len(b)), b)
        sums.append(np.linalg.norm(a - b[oracle.nearest(a)], axis=1).sum())
    assert sums[0] > 1.02 * sums[1]
    assert sums[1] == pytest.approx(brute_force(a, b))


ROUGH = [dc.FaissIVF(nprobe=1), dc.FaissHNSW(m=4, ef_construction=8, ef_search=4)]


@pytest.mark.parametrize("oracle", ROUGH)
@pytest.mark.parametrize("distinct", [40, 2_000])
def test_near_copies_and_repeated_rows_are_not_far_off(rng, oracle, distinct):
    """The near copies come after an audit of other points has passed, or failed."""
    b = rng.standard_normal((distinct, 48)).repeat(2_000 // distinct, axis=0)
    tracker = filled(dc.DynamicChamfer, 1e3 + b, b, oracle=oracle, seed=0)
    assert not tracker.estimate().exact_oracle
    tracker.move(tracker.ids_a, a := b + 0.1 * rng.standard_normal(b.shape))
    truth = dc.chamfer_distance(a, b)
    for found in (tracker.estimate(confidence=1 - 1e-6) for _ in range(3)):
        assert found.low <= truth <= found.high
        assert found.value == pytest.approx(truth, rel=0.1)


class Farthest(dc.ExactOracle):
    def __init__(self, dim, metric):
        super().__init__(dim, metric)
        self.exact = False

    def nearest(self, queries):
        return super().nearest(-queries)


@pytest.mark.parametrize("oracle", [dc.Certified(3), Farthest, *ROUGH])
def test_an_inexact_oracles_bias_is_inside_the_interval(rng, oracle):
    a, b = rng.standard_normal((2, 2_000, 6))
    tracker, truth = filled(dc.DynamicChamfer, a, b, oracle=oracle, seed=0), brute_force(a, b)
    how = {"confidence": 1 - 1e-6}
    targeted = tracker.estimate(rel_error=0.01, **how)
    guaranteed = tracker.estimate_with_guarantee(0.01, **how)
    for found in (tracker.estimate(**how), tracker.estimate(10**6), targeted, guaranteed):
        assert found.low / (1 + 1e-12) <= truth <= found.high * (1 + 1e-12) < np.inf
    assert (targeted.value, targeted.exact_oracle) == (pytest.approx(truth, rel=0.01), True)
    assert guaranteed.exact_oracle != isinstance(oracle, dc.Certified)


@pytest.mark.parametrize("scale", [1e-148, 1e-151, 1e-155])
def test_the_exact_oracle_is_exact_where_squares_lose_digits(rng, scale):
    a, b = scale * rng.random((2, 200, 17))
    expected = pytest.approx(brute_force(a, b), rel=1e-9, abs=0)
    assert value_of(filled(dc.DynamicChamfer, a, b)) == expected


@pytest.mark.parametrize(
    ("answer", "message"),
    [(lambda n: np.zeros(n, int), "is in A"), (lambda n: np.ones(n), "integer id")],
)
def test_a_wrong_answer_from_a_users_oracle_is_an_error(answer, message):
    class Wrong(dc.ExactOracle):
        def nearest(self, queries):
            return answer(len(queries))

    with pytest.raises(ValueError, match=message):
        filled(dc.DynamicChamfer, [[0.0]], [[1.0]], oracle=Wrong).estimate()
