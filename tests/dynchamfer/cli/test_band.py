import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dynchamfer.static import drift
from dynchamfer.static.drift import Windows, drift_band, held_out_rows
from tests.fixtures import nearest_distances


def sliding(rows, window, every):
    starts = np.arange(0, rows - window + 1, every)
    return Windows(starts, starts + window)


@pytest.mark.parametrize("held", [10, 300])
@pytest.mark.parametrize("law", ["standard_exponential", "standard_cauchy"])
def test_the_stated_share_of_drift_free_runs_alarm(rng, monkeypatch, law, held):
    monkeypatch.setattr(drift, "_MOST_ABOVE", 5)
    windows, alarms = sliding(500, 50, 5), 0
    for rows in np.abs(getattr(rng, law)((600, held + 500))):
        band = drift_band(rows[:held], rows[held:], windows, 0.2, rng)
        alarms += (windows.means(rows[held:]) > band).any()
    assert 90 <= alarms <= 150  # 120, with a deviation of 10.


def test_equal_rows_never_alarm(rng):
    windows = sliding(5000, 333, 7)
    band = drift_band(np.full(77, 0.1), np.full(5000, 0.1), windows, 0.5, rng)
    assert (windows.means(np.full(5000, 0.1)) <= band).all()


def test_a_drift_from_the_start_is_found_and_a_large_one_hides_no_other(rng):
    held, stream, windows = rng.random(300), rng.random(6000), sliding(6000, 200, 200)
    assert (windows.means(stream + 0.3) > drift_band(held, stream + 0.3, windows, 0.05, rng)).all()
    stream[1000:1200] += 0.2
    stream[4000:] += 1000
    alarms = windows.means(stream) > drift_band(held, stream, windows, 0.01, rng)
    assert np.flatnonzero(alarms).tolist() == [5, *range(20, 30)]


def test_the_command_marks_a_drift_and_names_its_rows(command, rng):
    a, stream = rng.random((400, 3)), rng.random((1000, 3))
    np.save("a.npy", a), np.save("calm.npy", stream)
    stream[600:640] += 0.5
    stream[611] = 3
    np.save("stream.npy", stream)
    _, output, notes = command("track a.npy stream.npy --window 100 --every 50 --band --plot p.svg")
    table = pd.read_csv(io.StringIO(output), index_col="step")
    kept = a[~held_out_rows(400, 100, np.random.default_rng(0))]
    assert table["value"][650] == pytest.approx(nearest_distances(stream[551:651], kept).sum())
    assert table.index[table["drift"] == 1].tolist() == [650, 700]
    assert (table["drift"] == (table["value"] > table["band"])).all()
    assert table["farthest_rows"][700].startswith("611 6")
    assert "Steps 650 to 700; farthest rows: 611 " in notes
    assert "5% of whole runs" in notes
    assert "exchangeable" in notes
    assert "Above the band" in Path("p.svg").read_text()
    assert "No reading is above" in command("track a.npy calm.npy --window 100 --band")[2]


def test_frames_of_any_size_keep_their_names_and_rows(command, rng):
    Path("frames").mkdir(), np.save("a.npy", rng.random((400, 3)))
    for frame, size in enumerate((30, 200, 3, 60)):
        points = rng.random((size, 3)) + (frame == 3)
        points[0], points[2] = np.nan, 9 if frame == 3 else 0.5
        np.savetxt(f"frames/={frame}.xyz", points)
    _, notes, _ = command("track a.npy frames --window 1 --band --reduction mean --csv out.csv")
    table = pd.read_csv("out.csv")
    assert table["drift"].tolist() == [0, 0, 0, 1]
    assert table["band"].argsort().tolist() == [1, 3, 0, 2]
    assert table["farthest_rows"][3].startswith("'=3.xyz:2 ")
    assert '4 "no return" rows' in notes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--band --symmetric", "one direction"),
        ("--band --baselines", "no --baselines"),
        ("--band --false-alarms 0", "from 0.001"),
        ("--false-alarms 0.1", "needs --band"),
        ("--band --window 99", "cannot fill a window"),
    ],
)
def test_what_cannot_work_is_refused(command, rng, options, cause):
    np.save("a.npy", rng.random((20, 3)))
    status, _, error = command(f"track a.npy a.npy --window 5 {options}")
    assert status
    assert cause in error
