import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dynchamfer as dc
from tests.fixtures import brute_force, filled, value_of

VERSION_1 = Path(__file__).with_name("version1.npz")


def used(kind, rng, dim=3, **options):
    """A tracker whose slots and ids are no longer in order."""
    a, b = rng.integers(30, size=(2, 2_000, dim)).astype(float)
    tracker = filled(kind, a, b, **options)
    tracker.flush()
    tracker.delete_a(rng.permutation(2_000)[:700])
    tracker.insert_b(a[:300] + 0.1)
    tracker.delete_a(tracker.insert_a(b[:400])[-5:])
    return tracker


def go_on(tracker):
    results = [tracker.insert_b(np.ones(tracker.dim))]
    return results + [
        tracker.estimate(50, method=method).value
        for method in ("stratified", "importance", "uniform")
    ]


@pytest.mark.parametrize("dim", [3, 30])
def test_a_new_process_goes_on_with_the_same_estimates(rng, tmp_path, dim):
    tracker = used(dc.DynamicChamfer, rng, dim, convention="pytorch3d")
    tracker.estimate()
    tracker.save(tmp_path / "state")
    code = (
        "import sys, dynchamfer as dc; from tests.dynchamfer.tracking.test_saving import go_on;"
        "print(go_on(dc.load(sys.argv[1])))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "state"])
    assert json.loads(output) == go_on(tracker)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("oracle", ["exact", "faiss-flat"])
def test_copies_go_on_alike_and_apart(rng, clone, oracle):
    tracker = used(dc.DynamicChamfer, rng, oracle=oracle)
    twin = clone(tracker)
    assert go_on(twin) == go_on(tracker)
    twin.delete_b(twin.ids_b)
    assert tracker.size_b == 2_301


def test_an_exact_tracker_keeps_its_ids_and_value(rng, tmp_path):
    tracker = used(dc.ExactChamfer, rng, symmetric=True)
    tracker.save(tmp_path / "state.npz")
    for twin in (dc.load(tmp_path / "state.npz"), copy.deepcopy(tracker)):
        assert twin.value() == tracker.value()
        np.testing.assert_array_equal(twin.farthest(20).ids, tracker.farthest(20).ids)
        assert twin.insert_a([0, 0, 0]) == 4_700


def test_a_version_1_file_opens_whole():
    tracker, a = dc.load(VERSION_1), np.delete(np.arange(60.0).reshape(30, 2), 3, axis=0)
    assert (tracker.ids_b.tolist(), tracker._make_oracle) == ([30, 31], dc.FaissIVF(nprobe=3))
    np.testing.assert_array_equal(tracker.points(tracker.ids_a), a)
    both_ways = brute_force(a, [[0.1, 0], [7, 9]], symmetric=True, reduction="mean")
    assert value_of(tracker) == pytest.approx(both_ways / 2)
    assert tracker.insert_a([0, 0]) == 33


def test_a_users_oracle_must_be_given_again(tmp_path):
    filled(dc.DynamicChamfer, [[0]], [[2]], oracle=dc.ExactOracle).save(tmp_path / "state")
    with pytest.raises(ValueError, match="pass that as oracle="):
        dc.load(tmp_path / "state")
    assert dc.load(tmp_path / "state", oracle=dc.ExactOracle).estimate().value == 2


def test_truncated_damaged_and_foreign_files_are_named(tmp_path):
    whole, path = VERSION_1.read_bytes(), tmp_path / "state.npz"
    np.savez(path, points=np.zeros(3))
    flipped = whole.replace(np.float64(59).tobytes(), np.float64(58).tobytes())
    cuts = [whole[:size] for size in range(0, len(whole), 97)]
    for content in (path.read_bytes(), pickle.dumps([1]), flipped, *cuts):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"state\.npz: it is no saved tracker"):
            dc.load(path)


def test_a_later_version_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("dynchamfer.tracking.saving.VERSION", 3)
        dc.ExactChamfer(1).save(tmp_path / "state")
    with pytest.raises(ValueError, match="version 3: upgrade"):
        dc.load(tmp_path / "state")


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    (tmp_path / "state").write_text("earlier")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(KeyboardInterrupt):
        dc.ExactChamfer(1).save(tmp_path / "state")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_save_clears_up_after_a_killed_one_and_spares_one_under_way(tmp_path):
    code = """
import sys
from dynchamfer.core.atomic import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("whole")
    print(flush=True)
    sys.stdin.readline()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    (tmp_path / ".dynchamfer-notes").touch()
    with (
        subprocess.Popen([sys.executable, "-c", code, tmp_path / "killed.csv"], **pipes) as killed,
        subprocess.Popen([sys.executable, "-c", code, tmp_path / "slow"], **pipes) as slow,
    ):
        killed.stdout.readline(), slow.stdout.readline()
        killed.kill(), killed.wait()
        assert len(list(tmp_path.iterdir())) == 3
        dc.ExactChamfer(1).save(tmp_path / "state")
        assert [path.read_text() for path in tmp_path.glob(".*-" + "?" * 32 + "*")] == ["whole"]
        slow.communicate(b"\n")
    assert {path.name for path in tmp_path.iterdir()} == {".dynchamfer-notes", "slow", "state"}
