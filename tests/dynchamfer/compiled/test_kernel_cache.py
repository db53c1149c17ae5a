"""Each run is a new process, on a small package whose kernel takes a constant from afar."""

import ast
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dynchamfer.compiled import cache, signals

ROOT = Path(__file__).parents[3]
SOURCES = {
    "__init__": "",
    "constants": "FACTOR = 2\n",
    "relay": "from toy.constants import (\n    FACTOR,\n)\n",
    "kernels": """
from dynchamfer.compiled.jit import kernel
from toy.relay import FACTOR

@kernel
def scale(x):
    return FACTOR * x
""",
}
CALL = "from toy.kernels import scale; {}; print(scale(10), len(scale.stats.cache_misses))"


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's answer, and how many times it was compiled."""
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}

    def call(first="pass"):
        command = [sys.executable, "-B", "-c", CALL.format(first)]
        output = subprocess.check_output(command, cwd=tmp_path, env=variables)
        return tuple(map(int, output.split()))

    return call


def test_a_changed_constant_is_noticed_and_leaves_no_stale_file(run, tmp_path):
    assert [run(), run()] == [(20, 1), (20, 0)]
    (tmp_path / "toy/constants.py").write_text("FACTOR = 3\n")
    assert run() == (30, 1)
    assert len(list(tmp_path.rglob("*.nbi"))) == 1


def test_a_damaged_cache_costs_one_recompile(run, tmp_path):
    run()
    (file,) = tmp_path.rglob("*.nbi")
    whole = file.read_bytes()
    code = whole.index(b"ELF")
    for damaged in (whole[:20], whole[:code] + bytes(200) + whole[code + 200 :]):
        file.write_bytes(damaged)
        assert [run(), run()] == [(20, 1), (20, 0)]


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_full_disk_costs_one_recompile(run):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert [run(full), run(), run()] == [(20, 1), (20, 1), (20, 0)]


def test_the_digest_of_a_loss_covers_both_packages(monkeypatch):
    import geodesic

    source, digest = cache._source, cache.source_digest.__wrapped__
    kernels = f"{geodesic.__name__}.reference"

    def digest_after_editing(edited):
        def read(name, packages):
            added = "\nfrom dynchamfer.tracking.store import FREE" * (name == kernels)
            return source(name, packages) + added + "\n#" * (name == edited)

        monkeypatch.setattr(cache, "_source", read)
        return digest(kernels)

    before = digest_after_editing(None)
    assert digest_after_editing("dynchamfer.cli.app") == before
    for edited in (kernels, "dynchamfer.core.definitions", "dynchamfer.compiled.internals"):
        assert digest_after_editing(edited) != before


def test_ctrl_c_inside_the_loader_waits_for_it(run):
    interrupt = """
import signal
from llvmlite.binding import ExecutionEngine as Engine
signal.signal(signal.SIGINT, signal.default_int_handler)
find = Engine._find_module_ptr  # LLVM calls this through ctypes.
Engine._find_module_ptr = lambda *given: (signal.raise_signal(signal.SIGINT), find(*given))[1]
try:
    scale(10)
    print(-1)
except KeyboardInterrupt:
    Engine._find_module_ptr = find
"""
    run()
    assert run(f"exec({interrupt!r})") == (20, 0)


def test_ctrl_c_stops_a_long_compile_at_its_next_kernel(request):
    steps, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    @signals.held
    def compile_both():
        signal.raise_signal(signal.SIGINT)
        steps.append("first")
        signals.held(steps.append)("second")

    with pytest.raises(KeyboardInterrupt):
        compile_both()
    assert (steps, signal.getsignal(signal.SIGINT)) == (["first"], signal.default_int_handler)


def test_python_calls_no_kernel_that_returns_an_object():
    """Ctrl-C while Numba makes an array or a named tuple for Python is a segfault."""
    paths = [*ROOT.glob("dynchamfer/**/*.py"), *ROOT.glob("geodesic/**/*.py")]
    functions = [
        (node, {ast.unparse(each) for each in node.decorator_list})
        for path in paths
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef)
    ]
    kernels = {"kernel", "allocating_kernel", "summing_kernel"}
    unsafe = {
        node.name
        for node, decorators in functions
        if decorators & kernels
        for name in ast.walk(node.returns)
        if isinstance(name, ast.Name) and name.id not in ("bool", "int", "float", "tuple")
    }
    calls = [
        (node.name, ast.unparse(call.func).rpartition(".")[2])
        for node, decorators in functions
        if not decorators & (kernels | {"subroutine", "inline"})
        for call in ast.walk(node)
        if isinstance(call, ast.Call)
    ]
    assert calls
    assert [call for call in calls if call[1] in unsafe] == []
