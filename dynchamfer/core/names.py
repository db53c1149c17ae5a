"""Pairs the columns of two tables by their names."""

from collections.abc import Sequence
from typing import Any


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
