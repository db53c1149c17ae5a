"""The paper's tables over fine-tuning seeds, and each loss's difference from the best control."""

import pandas as pd

from experiments.reconstruction.evaluation import HEADINGS, MEASURES
from experiments.reconstruction.study import CONTROLS, TABLE_1, TABLE_2, UNTUNED
from experiments.tables import Summary, summarised


def less_best_control(runs: pd.DataFrame) -> pd.DataFrame:
    """Seed by seed, which share their batches. Validation picks each measure's best control."""
    controls = runs[runs["loss"].isin(CONTROLS)]
    others = runs[~runs["loss"].isin([UNTUNED, *CONTROLS])].assign(step_ms=float("nan"))
    for name in MEASURES:
        means = controls.groupby("loss")[f"val_{name}"].mean()
        best = means.idxmax() if name == "f1" else means.idxmin()
        by_seed = controls[controls["loss"] == best].set_index("seed")[name]
        others[name] -= others["seed"].map(by_seed)
    return others


def summary(table: pd.DataFrame) -> Summary:
    table = table.assign(step_ms=1e3 * table["step_seconds"], row=table["loss"])
    first = table[(table["epochs"] <= 1) & table["loss"].isin([UNTUNED, *TABLE_1])]
    parts = []
    for rate, runs in first.groupby("rate", sort=False):
        title = f"Table 1 at a rate of {rate:g}"
        differences = less_best_control(runs).assign(table=f"{title}, less the best control")
        parts += [runs.assign(table=title), differences]
    if table["epochs"].max() > 1:
        papers = table[table["rate"] == table["rate"].iloc[0]]
        longer = papers[papers["loss"] == "GeoCD"]
        parts += [
            papers[(papers["epochs"] == 1) & papers["loss"].isin(TABLE_2)].assign(table="Table 2"),
            longer.assign(table="Table 3", row="GeoCD, epoch " + longer["epochs"].astype(str)),
        ]
    headings = {"row": "Fine-tuned with", **HEADINGS}
    return summarised(pd.concat(parts), ["label", "network", "table"], headings)
