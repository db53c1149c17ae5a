import sys

import numpy as np
import pytest

from dynchamfer.cli import app


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("DYNCHAMFER_OFFLINE", "1")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `dynchamfer LINE` in a scratch folder. Gives the status, the output and the errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["dynchamfer", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            app.main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run
