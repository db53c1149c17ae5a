import pytest

from experiments.__main__ import app


@pytest.fixture
def experiments(tmp_path, monkeypatch, capsys):
    """Runs `python -m experiments` in a scratch folder. Gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stopped:
            app([*line.split(), *more])
        return stopped.value.code or 0, *capsys.readouterr()

    return run
