"""Reads result files."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd


def read_tables(results: Path, names: Iterable[str]) -> pd.DataFrame | None:
    """Those of the tables that exist, as one."""
    paths = [path for name in names if (path := results / f"{name}.csv").exists()]
    return pd.concat(map(pd.read_csv, paths), ignore_index=True) if paths else None
