"""The examples, and the docs' code and links."""

import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import dynchamfer as dc
from examples import dask_array, estimator, lidar
from tests.fixtures import filled
from tests.theory.thresholds import mean_margin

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


def test_the_dask_example_adds_up_its_chunks(rng):
    a, b = rng.random((2, 1000, 3))
    with Client(n_workers=1, dashboard_address=None) as client:
        total = dask_array.distance(client, da.from_array(a, chunks=(300, 3)), dc.Index(b))
    assert total == pytest.approx(dc.chamfer_distance(a, b))


def test_the_example_estimator_is_unbiased(rng):
    """With at least 10 draws, no point counts for more than its distance over that chance."""
    a, b = rng.random((40, 2)), rng.random((5, 2))
    tracker, nearest = filled(dc.DynamicChamfer, a, b, seed=0), dc.compare(a, b).a_to_b
    sides = dc.TreeProbe(tracker).cell_sides(tracker.ids_a)
    most = np.sum(nearest / (1 - (1 - sides / sides.sum()) ** 10)) / nearest.sum()
    values = [tracker.estimate(10, method=estimator.distinct).value for _ in range(2_000)]
    errors = np.array(values) / nearest.sum() - 1
    assert abs(errors.mean()) <= mean_margin(errors, most)
