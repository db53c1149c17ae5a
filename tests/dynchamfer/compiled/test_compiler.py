"""What a first call compiles, and what it says. Numba keeps its work, so runs are new processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dynchamfer.search.boxes import tree
from dynchamfer.tracking import store

ROOT = Path(__file__).parents[3]
KERNELS = """
import numpy as np
from dynchamfer.compiled.jit import allocating_kernel, kernel

@kernel
def least(x, y):
    return min(x, y)

@allocating_kernel
def outer(x, y):
    room = np.zeros(x)
    return least(x, y) + len(room)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/__init__.py").write_text(KERNELS)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}

    def call(code, stderr=subprocess.PIPE):
        command = [sys.executable, "-c", f"from toy import *\n{code}"]
        return subprocess.run(
            command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, stderr=stderr, check=True
        )

    return call


@pytest.mark.skipif(sys.platform == "win32", reason="opens a pseudo-terminal")
def test_a_terminal_is_told_once_and_only_of_real_compiling(run):
    def shown():
        screen, terminal = os.openpty()
        with open(screen, "rb", buffering=0) as reader, open(terminal, "wb", buffering=0) as writer:
            assert run("print(least(2, 3), outer(2, 3))", writer).stdout.split() == [b"2", b"4"]
            writer.write(b"end\n")
            return list(iter(lambda: reader.readline().decode().strip(), "end"))

    (line,) = shown()
    assert line.startswith("dynchamfer: compiling")
    assert shown() == []


def test_a_pipe_is_told_nothing_and_other_numba_code_is_unharmed(run):
    """A user's function shares Numba's `min` and `np.zeros` with ours, which compiled them."""
    code = """
import gc, numba
from numba.core.types.functions import BaseFunction
from numba.np import arrayobj
state = lambda: (BaseFunction.get_call_type, arrayobj.make_array, gc.isenabled())
before = state()
assert outer(2, 3) == 4
assert state() == before
assert not least.overloads  # No machine code for a kernel that only a kernel has called.
theirs = numba.njit(lambda x, y: np.zeros(x) + min(x, y))
print(*theirs(2, 3))
assert type(theirs.overloads[theirs.signatures[0]].library).__module__ == "numba.core.codegen"
"""
    result = run(code)
    assert (result.stdout.split(), result.stderr) == ([b"2.0", b"2.0"], b"")


def test_an_empty_tree_is_what_the_kernel_would_build():
    points, labels = np.empty((0, 3)), np.empty(0, np.int32)
    built, spared = tree.allocate(4, 3, np.float64), tree.build_tree(points, labels, np.float64)
    assert tree.build_at(built, tree.STUB, points, labels, np.empty((2, 0), np.int64))
    assert spared.used.tolist() == built.used.tolist()
    nodes = built.used[tree.NODES]
    for field in ("bounds", "children", "node_info"):
        assert getattr(spared, field)[:nodes].tolist() == getattr(built, field)[:nodes].tolist()


def test_a_first_insert_needs_one_form_of_its_kernel(monkeypatch):
    sizes, typed = [], store.typed
    monkeypatch.setattr(store, "typed", lambda *given: (sizes.append(given[1]), typed(*given))[1])
    points = store.PointStore(2)
    points.take_changes()
    with pytest.raises(ValueError, match="finite"):
        points.add(np.array([[0.1, 1e300]]), 0)
    assert points.points.dtype == np.float32
    points.add(np.array([[0.1, 0.2]]), 0)
    assert set(sizes) == {8}
