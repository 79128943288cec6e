"""The tables that a Python program gives: pandas's, Spark's, and any that Arrow reads."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.files.columns import Wanted, match_columns
from arealink.method.tables import table_of


def is_spark(table: Any) -> bool:
    return hasattr(type(table), "sparkSession")


def is_pandas(table: Any) -> bool:
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def to_table(table: Any, wanted: Wanted, name: str, zone: str | None = None) -> pa.Table:
    """A pandas DataFrame's wanted columns, a named index among them, or all of anything that Arrow reads."""
    if not is_pandas(table):
        if not hasattr(table, "__arrow_c_stream__"):
            raise InputError(f"{name} is a {type(table).__name__}. Give a DataFrame, an Arrow table or a path")
        table = pa.table(table)
        return table.cast(pa.schema([each.with_type(_without_views(each.type)) for each in table.schema]))
    levels = [level for level in table.index.names if level is not None and level not in table.columns]
    names = [str(column) for column in (*table.columns, *levels)]
    columns = [column for _, column in table.items()] + [table.index.get_level_values(level) for level in levels]
    matched = match_columns(names, wanted, f"the {name} table")
    chosen = {title: columns[names.index(own)] for title, own in matched.items()}
    return table_of(
        **{title: _column(own, zone) if title in wanted else _as_it_is(own) for title, own in chosen.items()}
    )


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Polars gives text as views, which most of Arrow's functions do not take."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_views(kind.value_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_without_views(kind.value_type))
    return pa.string() if kind == pa.string_view() else kind


def _as_it_is(values: Any) -> pa.Array:
    """A column that is not compared keeps its type, if Arrow has one for it."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _column(values, None)


def _column(values: Any, zone: str | None) -> pa.Array:
    """A column of several types, such as 2134 beside "K1A 0B1", becomes text. Every kind of NaN becomes null."""
    import pandas as pd

    if isinstance(values.dtype, pd.DatetimeTZDtype) and zone is None:  # as pandas shows them, by its own zone rules
        values = pd.DatetimeIndex(values).tz_localize(None)
    if isinstance(values.dtype, pd.CategoricalDtype | pd.SparseDtype):
        values = values.astype(object)
    if values.dtype != object:
        return pa.array(values, from_pandas=True)
    absent, objects = pd.isna(values.to_numpy()), values.to_numpy()
    if isinstance(next(iter(objects[~absent]), None), list | tuple | np.ndarray):
        with suppress(pa.ArrowException):
            return pa.array(objects, mask=absent)
    if pd.api.types.infer_dtype(objects[~absent]) in ("string", "bytes", "floating", "mixed-integer-float"):
        return pa.array(objects, mask=absent)
    return pa.array(values.astype(str).to_numpy(), pa.string(), mask=absent)
