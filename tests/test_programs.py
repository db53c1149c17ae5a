"""The example, and the docs' code and links."""

import re
from pathlib import Path

import numpy as np
import pytest

from examples import lidar

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.mark.parametrize("page", [*filter(code_in, PAGES)], ids=lambda page: page.name)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(code_in(page)), {"__name__": "example"})


def test_the_links_in_the_docs_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_lidar_example_slides_its_map(tmp_path, capsys):
    for frame in range(4):
        np.float32([[0, 0, frame, 1], [9, 0, frame, 1]]).tofile(tmp_path / f"{frame:06}.bin")
    lidar.main(tmp_path, 2, tmp_path / "map.png")
    assert re.findall(r"mean (\S+)", capsys.readouterr().out) == ["1.0000", "1.5000", "2.5000"]
    assert (tmp_path / "map.png").exists()
