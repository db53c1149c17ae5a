"""Pairs the columns of two tables by their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def names_of(table: Any) -> list[Any] | None:
    """The columns of a pandas or Polars DataFrame, or of an Arrow table."""
    names = getattr(
        table, "column_names" if hasattr(type(table), "column_names") else "columns", None
    )
    return None if names is None else list(names)


def order_by_name(
    first: Sequence[Any] | None, second: Sequence[Any] | None, advice: str
) -> list[int] | None:
    """Where each of the first's columns is in the second. None if their positions pair them."""
    if not first or not second or list(first) == list(second):
        return None
    own, other = ([str(name).strip() for name in names] for names in (first, second))
    if set(own) != set(other):
        own, other = ([name.casefold() for name in names] for names in (own, other))
    if own == other or set(own).isdisjoint(other):
        return None
    if len(set(own)) < len(own) or sorted(own) != sorted(other):
        odd = sorted(set(own) ^ set(other))[:6]
        cause = f"only one has {', '.join(map(repr, odd))}" if odd else "a name is repeated"
        raise ValueError(f"the two inputs' column names agree only in part: {cause}. {advice}")
    positions = {name: position for position, name in enumerate(other)}
    return [positions[name] for name in own]


def paired_by_name(*inputs: Any) -> list[Any]:
    """Each input is a table or a list of them. All get the column order of the first with names."""
    first: list[Any] | None = None

    def ordered(table: Any) -> Any:
        nonlocal first
        names = names_of(table)
        first = first or names
        order = order_by_name(first, names, "To pair them by position, pass `.to_numpy()` of each")
        return np.asarray(table)[..., order] if order else table

    return [
        [ordered(table) for table in each]
        if isinstance(each, (list, tuple)) and len(each) > 0 and names_of(each[0])
        else ordered(each)
        for each in inputs
    ]
