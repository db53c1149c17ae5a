"""Parquet tables, with a list of numbers in each row or a column for each coordinate."""

from pathlib import Path
from typing import Any

import numpy as np

from dynchamfer.files import columns
from dynchamfer.files.arrays import from_columns
from dynchamfer.files.content import check_size
from dynchamfer.files.options import Options, Rows


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def _is_vectors(kind: Any) -> bool:
    from pyarrow import types

    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return is_list and _is_numeric(kind.value_type)


def _numbers(column: Any) -> Any:
    """A missing value becomes NaN."""
    values = column.to_numpy(zero_copy_only=False)
    return values.astype(np.float64) if values.dtype == object else values


def _vectors(column: Any, name: str) -> Any:
    import pyarrow.compute as pc

    lengths = _numbers(pc.list_value_length(column))
    for row in np.flatnonzero(lengths != lengths[:1])[:1]:
        raise ValueError(f"row {row} of {name!r} is missing, or is not as long as the first")
    return _numbers(pc.list_flatten(column)).reshape(len(lengths), int(lengths.max(initial=0)))


def _vector_column(schema: Any, options: Options) -> str | None:
    lists = [field.name for field in schema if _is_vectors(field.type)]
    if options.key is not None and lists:
        if options.key not in lists:
            raise ValueError(f"it has no list column {options.key!r}, but: {', '.join(lists)}")
        return options.key
    if not lists or (options.columns is not None and any(_is_numeric(f.type) for f in schema)):
        return None
    if len(lists) > 1 or columns.names_axes(schema.names):
        raise ValueError(
            f"give the key option (--key) to choose among its list columns, {', '.join(lists)}; "
            "or the columns option (--columns) to read others"
        )
    return lists[0]


def read_parquet(path: Path, options: Options) -> Rows:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        schema = file.schema_arrow
        check_size(file.metadata.num_rows)
        if name := _vector_column(schema, options):
            values = _vectors(file.read([name]).column(0), name)
            if options.columns is not None:
                return Rows(values[:, columns.choose(options.columns, values).columns])
            return Rows(values, left_out=tuple(other for other in schema.names if other != name))
        about = schema.pandas_metadata
        index = about.get("index_columns", []) if isinstance(about, dict) else []
        names = [name for name in schema.names if name not in index or columns.plain(name) in "xyz"]
        if len(set(names)) < len(names):
            raise ValueError("two of its columns have one name")
        numeric = file.read([name for name in names if _is_numeric(schema.field(name).type)])
    if not numeric.num_columns:
        raise ValueError("it has no column of numbers, or of lists of numbers")
    words = np.empty(numeric.num_rows, "U1")
    table = {n: _numbers(numeric[n]) if n in numeric.schema.names else words for n in names}
    return from_columns(table, options)
