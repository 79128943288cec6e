"""Between Arrow columns and NumPy arrays. A matrix travels as a column of fixed-size lists.

pyarrow's own conversions import pandas, which takes longer than linking a small file.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Array, Flags, Ints


def to_arrow(values: Array, missing: Flags | None = None) -> pa.Array:
    """Numbers or flags [rows], or numbers [rows, width]."""
    values = np.ascontiguousarray(values)
    if values.ndim == 2:
        flat = to_arrow(values.reshape(-1))
        return pa.Array.from_buffers(pa.list_(flat.type, values.shape[1]), len(values), [None], children=[flat])
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(data)])


def to_numpy(column: pa.Array | pa.ChunkedArray, missing: Any = 0) -> Array:
    """The inverse of `to_arrow`, with `missing` for null. The result may share Arrow's memory: do not change it."""
    array = whole(column)
    if pa.types.is_fixed_size_list(kind := array.type):
        return to_numpy(array.flatten()).reshape(len(array), kind.list_size)
    data, end = array.buffers()[1] or b"", array.offset + len(array)
    if flags := pa.types.is_boolean(kind):
        values = np.unpackbits(np.frombuffer(data, np.uint8), count=end, bitorder="little")
    else:
        values = np.frombuffer(data, _numpy_type(kind), end)
    values = values[array.offset :]
    if array.null_count:
        values = np.where(to_numpy(array.is_null()), missing, values)
    return values.astype(bool) if flags else values


def _numpy_type(kind: pa.DataType) -> np.dtype[Any]:
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return np.dtype(f"{letter}{kind.byte_width}")


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def table_of(**columns: Any) -> pa.Table:
    """A table of NumPy and Arrow columns."""
    arrays = [to_arrow(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def with_columns(table: pa.Table, /, **columns: Any) -> pa.Table:
    return table_of(**{**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def take(table: Any, rows: Ints | Flags) -> Any:
    """Rows of a table or column, by number or by flag."""
    return table.take(to_arrow(np.flatnonzero(rows) if rows.dtype == bool else rows))


def among(column: pa.Array | pa.ChunkedArray, values: pa.Array | Collection[str]) -> Flags:
    """Whether each item of a column is one of the values."""
    values = values if isinstance(values, pa.Array) else texts(list(values))
    return to_numpy(pc.is_in(column, value_set=values)) if len(values) else np.zeros(len(column), bool)


def texts(values: Sequence[str | None]) -> pa.Array:
    encoded = [(value or "").encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.array([value is not None for value in values], bool), bitorder="little")
    return pa.Array.from_buffers(pa.string(), len(values), list(map(pa.py_buffer, (valid, offsets, b"".join(encoded)))))


def named(codes: Ints, names: Sequence[str | None]) -> pa.Array:
    """A text column that holds `names[code]`; null for a negative code or a name of None."""
    unnamed, dictionary = _dictionary(tuple(names))
    absent = unnamed[np.maximum(codes, -1)]
    indices = to_arrow(np.maximum(codes, 0).astype(np.int32), absent if absent.any() else None)
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


@lru_cache(64)  # every task asks for the same few
def _dictionary(names: tuple[str | None, ...]) -> tuple[Flags, pa.Array]:
    return np.array([name is None for name in names] + [True]), texts([name or "" for name in names])


def text_bytes(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """A text column as offsets [rows + 1] into its bytes."""
    array = whole(column).cast(pa.string())
    if not len(array):
        return np.zeros(1, np.int32), np.zeros(0, np.uint8)
    _, offsets, data = array.buffers()
    return np.frombuffer(offsets, np.int32)[array.offset :][: len(array) + 1], np.frombuffer(data or b"", np.uint8)
