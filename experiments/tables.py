"""Summaries over seeds: as CSV, as a booktabs table, and in 80 columns."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from experiments.results import write_table, write_text

WIDTH = 80
MARGIN = "_margin"  # Ends the name of a column that holds half of a 95% interval over seeds.
LEGEND = "± is a 95% interval over seeds."
_LEAST_NAME_ROOM = 24  # Past that the columns wrap.
_TEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "_%&#${}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "µ": r"$\mu$", "≤": r"$\le$", "≥": r"$\ge$"}
)


def over_seeds(by_seed: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean over the index's `seed` level, and half of Student's 95% interval."""
    groups = by_seed.groupby([key for key in by_seed.index.names if key != "seed"], sort=False)
    means, margins = groups.mean(), groups.sem() * stdtrit(groups.count() - 1, 0.975)
    columns = {"seeds": groups.size()}
    for name in by_seed:
        columns |= {name: means[name], name + MARGIN: margins[name]}
    return pd.DataFrame(columns)


def say(text: str, file: Any = None) -> None:
    lines = (textwrap.fill(line, WIDTH, break_on_hyphens=False) for line in text.split("\n"))
    print(*lines, sep="\n", file=file, flush=True)


def number(value: float, beside: float | None = None) -> str:
    """About three digits. A margin takes the decimals of the value that it stands `beside`."""
    size = abs(value if beside is None else beside)
    if np.isnan(value):
        return ""
    if abs(value) >= 1e7:
        return f"{value:.1e}"
    return f"{value:,.{2 if size < 9.995 else 1 if size < 99.95 else 0}f}"


def _cell(value: Any, margin: float) -> str:
    if not isinstance(value, float):
        return value if isinstance(value, str) else f"{value:,}" if value else ""
    return number(value) + ("" if np.isnan(margin) else f" ± {number(margin, value)}")


class Summary(NamedTuple):
    """A table with a part for each value of the `parts` columns."""

    rows: pd.DataFrame
    parts: Sequence[str]
    headings: Mapping[str, str]  # Of the columns that the tables show. The first names the row.

    def write(self, stem: Path, in_full: pd.DataFrame | None = None) -> None:
        """The CSV has all columns of `rows`, or else of `in_full`."""
        rows = self.rows if in_full is None else in_full
        write_table(stem.with_name(f"{stem.name}-summary.csv"), rows, "%.6g")
        write_text(stem.with_name(f"{stem.name}-summary.tex"), self.tex())

    def publish(self, stem: Path) -> None:
        self.write(stem)
        self.show()
        say(f"\n{LEGEND}\nThe summary is {stem}-summary.csv and .tex")

    def tex(self) -> str:
        count = len(self.headings)
        lines = [
            r"% Needs \usepackage{booktabs}. A margin is half of a 95% interval over seeds.",
            rf"\begin{{tabular}}{{l{'r' * (count - 1)}}}",
            r"\toprule",
            " & ".join(map(_as_tex, self.headings.values())) + r" \\",
        ]
        for title, cells in self._parts():
            lines.append(r"\midrule")
            if title:
                lines.append(rf"\multicolumn{{{count}}}{{l}}{{\emph{{{_as_tex(title)}}}}} \\")
            lines += [" & ".join(map(_as_tex, row)) + r" \\" for row in cells.to_numpy()]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def show(self) -> None:
        for title, cells in self._parts():
            say(f"\n{title}".rstrip())
            numbers = cells.iloc[:, 1:]
            room = max(WIDTH - numbers.to_string(index=False).index("\n") - 4, _LEAST_NAME_ROOM)
            names = [_shortened(name, room) for name in cells.iloc[:, 0]]
            text = numbers.set_axis(names).to_string(line_width=WIDTH)
            print(*map(str.rstrip, text.split("\n")), sep="\n", flush=True)

    def _parts(self) -> Iterator[tuple[str, pd.DataFrame]]:
        titles = self.rows[list(self.parts)].agg(", ".join, axis=1) if self.parts else ""
        for title, rows in self.rows.assign(title=titles).groupby("title", sort=False):
            records = rows.to_dict("records")
            cells = [
                [_cell(row[key], row.get(key + MARGIN, np.nan)) for key in self.headings]
                for row in records
            ]
            yield str(title), pd.DataFrame(cells, columns=list(self.headings.values()))


def summarised(table: pd.DataFrame, parts: list[str], headings: Mapping[str, str]) -> Summary:
    """Of a table with a row for each seed. The first heading is a key, and the rest measures."""
    name, *measures = headings
    keys = [*parts, name]
    rows = over_seeds(table.set_index([*keys, "seed"])[measures].astype(float))
    return Summary(rows.join(origins(table, keys)).reset_index(), parts, headings)


def origins(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each group: its first seed, and the commits and versions that made it."""
    groups = table.groupby(keys, sort=False)
    made = {key: groups[key].unique().map(" / ".join) for key in ("commit", "versions")}
    return pd.DataFrame({"first_seed": groups["seed"].min(), **made})


def _as_tex(text: str) -> str:
    return " ".join(text.split()).translate(_TEX)


def _shortened(name: str, room: int) -> str:
    """Both ends, since that is where two long names tend to differ."""
    half = room // 2 - 1
    return name if len(name) <= room else f"{name[:half]}..{name[-half:]}"
