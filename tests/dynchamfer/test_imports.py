import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import dynchamfer as dc; dc.DynamicChamfer, dc.compare", "torch faiss pandas matplotlib"),
        ("import dynchamfer.cli.app", "numba pandas matplotlib"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, absent):
    check = f"{code}; import sys; print(*sorted(sys.modules.keys() & {absent.split()}))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "\n"


def test_what_gpu_hosts_import_suits_their_python_and_libraries():
    code = """
import sys
sys.modules.update(dict.fromkeys(["faiss", "pooch", "trimesh", "laspy", "pypcd4"]))
import benchmarks.gpu, geodesic, tests.conftest, tests.fixtures
for name in geodesic.__all__:
    getattr(geodesic, name)
for name, module in list(sys.modules.items()):
    if name.partition(".")[0] in ("benchmarks", "datasets", "dynchamfer", "geodesic", "tests"):
        print(module.__file__ or "")
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    loaded = {Path(line).relative_to(ROOT).as_posix() for line in output.splitlines() if line}
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    older = settings["tool"]["ruff"]["per-file-target-version"]
    assert "dynchamfer/compiled/jit.py" in loaded
    assert {path for path in loaded if not any(fnmatch(path, each) for each in older)} == set()
