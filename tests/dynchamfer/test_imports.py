import subprocess
import sys

import pytest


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
