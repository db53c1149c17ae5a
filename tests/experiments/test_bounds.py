from experiments import bounds
from plots import bounds as figure


def test_every_check_has_a_bound_and_a_panel():
    table = bounds.measure(runs=20)
    assert table.groupby("check")["is_bound"].nunique().tolist() == [2] * 6
    assert all(len(axes.lines) >= 2 for axes in figure.draw(table).axes)
