"""Random updates on both trackers, against brute force and a grid in whole-number arithmetic."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import dynchamfer as dc
from dynchamfer.dynamic.bounds import anchors
from dynchamfer.dynamic.bounds.labels import AN_OCTAVE, LABELS
from dynchamfer.dynamic.quadtree import trie
from dynchamfer.dynamic.quadtree.grid import LOWEST_LEVEL
from tests.dynchamfer.dynamic.bounds import assert_bounds_hold
from tests.fixtures import METRICS, brute_force, nearest_distances

SIDES, SEEDS = st.sampled_from("ab"), st.integers(0, 2**32)


def counts_under(nodes, sides, node, branch):
    """Recounts a branch from its leaves, and checks each stored count and pointer on the way."""
    pointer = nodes[node, trie.POINTER + branch]
    if pointer < 0:
        counts = np.eye(2, dtype=int)[sides[~pointer]]
    else:
        assert nodes[pointer, trie.PLACE] == 2 * node + branch
        counts = counts_under(nodes, sides, pointer, 0) + counts_under(nodes, sides, pointer, 1)
    assert nodes[node, trie.COUNT + 2 * branch :][:2].tolist() == counts.tolist()
    return counts


def true_sides(sources, targets, shift):
    """The side of the smallest shifted cell that each source shares with a target."""
    offsets = [int.from_bytes(words.astype("<i8").tobytes(), "little") for words in shift]

    def on_grid(point):
        return [
            int(Fraction(x) * 2**-LOWEST_LEVEL) + o for x, o in zip(point, offsets, strict=True)
        ]

    others = [on_grid(point) for point in targets]
    bits = [
        min(max(x ^ y for x, y in zip(own, other, strict=True)) for other in others).bit_length()
        for own in map(on_grid, sources)
    ]
    return [2.0 ** (count + LOWEST_LEVEL) if count else 0.0 for count in bits]


class Updates(RuleBasedStateMachine):
    @initialize(
        dim=st.sampled_from([1, 2, 3, 10, 20]),
        metric=st.sampled_from(METRICS),
        symmetric=st.booleans(),
        seed=SEEDS,
    )
    def start(self, dim, metric, symmetric, seed):
        self.options = {"metric": metric, "symmetric": symmetric}
        self.estimator = dc.DynamicChamfer(dim, seed=seed, **self.options)
        self.exact = dc.ExactChamfer(dim, **self.options)
        self.sets = {"a": {}, "b": {}}
        self.insert("a", 70, seed)
        self.insert("b", 70, seed + 1)

    def draw(self, count, seed):
        """Lattice points repeat, and a few points lie at very different scales."""
        rng, size = np.random.default_rng(seed), (count, self.exact.dim)
        smooth = rng.standard_normal(size) * rng.choice([1e-9, 1, 1, 1, 1e9], (count, 1))
        lattice = rng.integers(-1, 2, size) * (np.arange(size[1]) < 3)
        return np.where(rng.random((count, 1)) < 0.4, lattice, smooth)

    def pick(self, side, count, seed):
        return np.random.default_rng(seed).permutation(list(self.sets[side]))[:count].astype(int)

    def on_both(self, call, *arguments):
        getattr(self.estimator, call)(*arguments)
        return getattr(self.exact, call)(*arguments)

    @rule(side=SIDES, count=st.sampled_from([1, 1, 3, 40]), seed=SEEDS)
    def insert(self, side, count, seed):
        points = self.draw(count, seed)
        self.sets[side] |= zip(self.on_both(f"insert_{side}", points), points, strict=True)

    @rule(side=SIDES, count=st.sampled_from([1, 1, 3, 40]), seed=SEEDS)
    def delete(self, side, count, seed):
        ids = self.pick(side, count, seed)
        self.on_both(f"delete_{side}", ids)
        for gone in ids:
            del self.sets[side][gone]

    @rule(side=SIDES, count=st.sampled_from([1, 3, 1000]), seed=SEEDS)
    def move(self, side, count, seed):
        ids = self.pick(side, count, seed)
        points = self.draw(len(ids), seed)
        self.on_both("move", ids, points)
        self.sets[side] |= zip(ids, points, strict=True)

    def clouds(self):
        return [list(points.values()) for points in self.sets.values()]

    @precondition(lambda self: all(self.sets.values()))
    @rule()
    def values_are_brute_forces(self):
        expected = pytest.approx(brute_force(*self.clouds(), **self.options), rel=1e-12, abs=0)
        assert self.exact.value() == expected
        assert self.estimator.estimate(10**6).value == expected
        found = dict(zip(*self.exact.farthest(10**6), strict=True))
        distances = nearest_distances(*self.clouds(), self.options["metric"])
        np.testing.assert_allclose([found[key] for key in self.sets["a"]], distances, 1e-12)

    @precondition(lambda self: all(self.sets.values()))
    @rule()
    def every_count_in_the_tree_is_right(self):
        tracker = self.estimator
        tracker.flush()
        tree, store = tracker._tree._trie, tracker._store
        sizes = counts_under(tree.nodes, store.sides, trie.STUB, 0).tolist()
        assert sizes == list(map(len, self.clouds()))
        places = tree.projected if tracker.projections else tree.points
        for source, target in ("ab", "ba")[: 1 + self.options["symmetric"]]:
            own, others = (store.find(np.array(list(self.sets[s]))) for s in (source, target))
            shift = tree.shift[: places.shape[1]]
            sides = true_sides(places[own].tolist(), places[others].tolist(), shift)
            probe = dc.TreeProbe(tracker, source=source)
            assert probe.cell_sides(store.ids[own]).tolist() == sides
            assert probe.level_counts() == Counter(sides)
            # The Node-Sampler reaches each point at exactly one position, in its own level.
            side_of, direction = dict(zip(own, sides, strict=True)), probe._direction()
            reached = direction.select(np.arange(len(own)))
            assert sorted(reached) == sorted(own)
            assert [side_of[slot] for slot in reached] == sorted(sides, reverse=True)
            labels = tree.labels[own]
            counted = np.bincount(labels[np.array(sides) > 0], minlength=LABELS)
            assert (direction.label_counts == counted).all()
            for octave in labels[:3] // AN_OCTAVE:
                count = direction.anchors.octave_sizes[octave:].sum()
                far = direction.anchors.from_octave(octave, count)
                assert sorted(far) == sorted(own[labels // AN_OCTAVE >= octave])
            assert_bounds_hold(direction)


@pytest.fixture(autouse=True)
def anchors_are_fitted_often(monkeypatch):
    monkeypatch.setattr(anchors, "_LEAST_WAIT", 1)


TestUpdates = Updates.TestCase
TestUpdates.settings = settings(
    max_examples=40, stateful_step_count=25, deadline=None, derandomize=True, database=None
)
