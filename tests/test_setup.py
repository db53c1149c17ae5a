"""How make comes by its interpreter."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Runs make in a copy that asks for the given version. `.venv` is made by this Python."""
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci")

    def run(version=f"{sys.version_info.major}.{sys.version_info.minor}"):
        (tmp_path / ".python-version").write_text(version + "\n")
        command = ["make", "--silent", ".venv/pyvenv.cfg", f"PYTHON={sys.executable}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_missing_python_is_one_line_and_changes_nothing(make, tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/kept").touch()
    failed = make("3.99")
    (line,) = failed.stderr.splitlines()
    assert failed.returncode
    assert "Python 3.99 not found" in line
    assert (tmp_path / ".venv/kept").exists()


def test_only_a_venv_of_another_python_is_replaced(make, tmp_path):
    python, marker = tmp_path / ".venv/bin/python", tmp_path / ".venv/with-dev"
    make().check_returncode()
    marker.touch()
    make().check_returncode()
    assert marker.exists()
    python.unlink()
    python.write_text("#!/bin/sh\nexit 1\n")  # As another version answers the check.
    python.chmod(0o755)
    make().check_returncode()
    assert python.is_symlink()
    assert not marker.exists()
