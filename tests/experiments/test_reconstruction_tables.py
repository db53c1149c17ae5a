import numpy as np
import pandas as pd
import pytest

from experiments.reconstruction.pulls import pulls
from experiments.reconstruction.readings import readings
from experiments.reconstruction.summary import summary


def test_each_reading_resizes_the_pair_and_sets_the_threshold():
    target = np.float32([[[0, 0, 0], [8, 6, 0]]])
    table = readings(target + np.float32([0, 0, 0.09]), target).set_index("read_at")
    for scale, unit, f1 in (
        ("box", 8, [100, 0, 100]),
        ("diagonal", 10, [100, 100, 100]),
        ("sphere", 5, [100, 0, 0]),
    ):
        rows = table.loc[scale]
        assert rows["cd_e3"].tolist() == pytest.approx([2e3 * (0.09 / unit) ** 2] * 3)
        assert rows["hd_e2"].tolist() == pytest.approx([9 / unit] * 3)
        assert rows["f1"].tolist() == f1


def test_a_far_cluster_gets_no_pull_and_holds_nearly_all_of_cd(rng):
    targets = rng.random((9, 40, 3), np.float32)
    predictions = targets + np.float32([1e-3, 0, 0])
    predictions[:, :10] += 9
    table = pulls(predictions, targets).set_index(["cloud", "band_start"])
    far, near = table.loc["prediction", 6], table.loc["prediction", 0]
    assert [far["share"], far["unpulled"], near["share"], near["unpulled"]] == [25, 25, 75, 0]
    squares = np.square(predictions[:, :, None] - targets[:, None]).sum(axis=3)
    assert far["unpulled_cd_e3"] == pytest.approx(250 * squares.min(axis=2)[:, :10].mean(), 1e-4)
    cd = squares.min(axis=1).mean() + squares.min(axis=2).mean()
    assert table["cd_e3"].sum() == pytest.approx(1e3 * cd, 1e-4)
    assert np.isnan(far["toward_nearest"])
    gaps = np.sort(np.linalg.norm(targets[:, :10, None] - targets[:, None, :10], axis=3))[..., 1]
    diagonals = np.linalg.norm(np.ptp(targets, axis=1), axis=1, keepdims=True)
    assert far["spacing"] == pytest.approx(100 * (gaps / diagonals).mean(), 1e-4)


def test_a_lone_point_is_pulled_straight_to_a_tight_target(rng):
    targets = 1e-3 * rng.random((1, 6, 3), np.float32)
    targets[0, 0] = -9  # So that the target's box is far larger than the gap.
    row = pulls(np.float32([[[1, 0, 0]]]), targets).iloc[0]
    found = row[["toward_nearest", "toward_neighbours", "toward_own"]].tolist()
    assert found == pytest.approx([1, 1, 0], abs=1e-4)


def test_differences_pair_seeds_with_the_control_that_validation_prefers():
    # On the test split the other control is the better one, for each measure.
    runs = {"CD": (1, [5, 7, 9]), "unsquared CD": (2, [3, 4, 8]), "GeoCD": (0, [6, 8, 10])}
    table = pd.DataFrame(
        {"loss": loss, "seed": seed}
        | dict.fromkeys(("cd_e3", "hd_e2", "f1"), float(value))
        | dict.fromkeys(("val_cd_e3", "val_hd_e2", "val_f1"), validation)
        for loss, (validation, values) in runs.items()
        for seed, value in enumerate(values)
    ).assign(label="L", network="AE", rate=0.1, epochs=1, step_seconds=1, commit="c", versions="v")
    row = summary(table).rows.iloc[-1]
    assert (row["table"], row["row"]) == (
        "Table 1 at a rate of 0.1, less the best control",
        "GeoCD",
    )
    assert [row["cd_e3"], row["cd_e3_margin"], row["f1"]] == [1, 0, 3]
    assert row["f1_margin"] == pytest.approx(4.303 / 3**0.5, 1e-3)
