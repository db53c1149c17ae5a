import numpy as np
import pandas as pd
import pytest

from datasets import generated
from experiments import stranded


@pytest.mark.parametrize(
    ("shape", "between", "on", "outside"),
    [
        ("folded sheet", (0.5, 0.1, 0.0), (0.5, 0.1, 0.025), (0.5, 0.1, 0.2)),
        ("slats", (0.09, 0.5, 0.0), (0.065, 0.5, 0.0), (0.09, 0.5, 0.1)),
    ],
)
def test_only_points_between_the_surfaces_are_stranded(shape, between, on, outside, rng):
    surface = stranded.SHAPES[shape](50_000, rng, stranded.GAP)
    counts = [
        stranded.measure(np.array([each]), surface).stranded for each in (between, on, outside)
    ]
    assert counts == [1, 0, 0]


def test_the_anchored_loss_strands_fewer_points_than_geocd(rng):
    """A sign test: a loss that was no better would win ten independent fits once in 1,024 times."""
    surface = generated.slats(50_000, rng, stranded.GAP)
    targets = surface[: 10 * 512].reshape(10, 512, 3)
    start = stranded.starts(targets, rng)["blob"]
    plain, anchored = (
        [stranded.measure(x, surface).stranded for x in stranded.fit(loss, start, targets, 200)]
        for loss in ("GeoCD", "anchored GeoCD")
    )
    assert np.less(anchored, plain).all()


def test_the_table_has_each_shape_start_and_loss(tmp_path):
    stranded.main(1, 1, tmp_path)
    table = pd.read_csv(tmp_path / "stranded.csv")
    assert len(table.groupby(["shape", "start", "loss"])) == len(table) == 40
    assert len(pd.read_csv(tmp_path / "stranded-summary.csv")) == 40
    covered = table.groupby("start")["covered"].mean()
    assert covered["blob"] < covered["scattered"]
