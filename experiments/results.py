"""Result files. Users' names go in as text, and come back as they were."""

from pathlib import Path

import pandas as pd

from dynchamfer.cli.outputs import as_text
from dynchamfer.core.atomic import replacing

_TEXT = (
    *("dataset", "label", "case", "method", "oracle"),
    *("a_sha256", "b_sha256", "sha256", "source", "commit"),
)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")


def write_table(path: Path, table: pd.DataFrame, float_format: str | None = None) -> None:
    names = {key: table[key].map(as_text, "ignore") for key in _TEXT if key in table}
    write_text(path, table.assign(**names).to_csv(index=False, float_format=float_format))


def _from_text(cell: str) -> str:
    return cell[1:] if as_text(cell[1:]) == cell else cell


def read_table(path: Path) -> pd.DataFrame:
    names = dict.fromkeys(_TEXT, _from_text)
    return pd.read_csv(path, converters=names, keep_default_na=False, na_values=[""])
