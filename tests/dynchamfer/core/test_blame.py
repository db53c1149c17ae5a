"""An error of ours is never reported as a damaged input."""

import numba
import numpy as np
import pytest

import datasets
import dynchamfer as dc
from dynchamfer.core.blame import is_our_fault

READS = {
    "file": lambda folder: dc.read_points(folder / "federalist_84.npy"),
    "tracker": lambda folder: dc.load(folder / "state"),
    "data set": lambda folder: datasets.load("text", (folder,)),
}


@pytest.fixture(params=READS)
def read(request, tmp_path):
    for number in (84, 85):
        np.save(tmp_path / f"federalist_{number}.npy", np.ones((5, 2)))
    dc.DynamicChamfer(2).save(tmp_path / "state")
    return lambda: READS[request.param](tmp_path)


def test_a_slip_in_our_code_is_raised_as_it_is(read, monkeypatch):
    slip = eval("lambda values: {}['slip']", {"__name__": "dynchamfer.core.inputs"})
    monkeypatch.setattr("dynchamfer.core.inputs._surely_legal", slip)
    with pytest.raises(KeyError, match="slip"):
        read()


def test_a_failure_in_the_compiler_is_raised_as_it_is(read, monkeypatch):
    monkeypatch.setattr(
        "dynchamfer.core.inputs._surely_legal", lambda values: numba.typeof(object())
    )
    with pytest.raises(ValueError, match=r"^Cannot determine Numba type"):
        read()


def test_our_refusals_are_the_inputs_fault():
    for bad, kind in (([["x"]], TypeError), ([[np.nan]], ValueError)):
        with pytest.raises(kind) as raised:
            dc.chamfer_distance(bad, [[0]])
        assert not is_our_fault(raised.value)
