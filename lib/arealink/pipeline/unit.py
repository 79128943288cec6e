"""A unit's pairs, pass by pass, and patterns as the outputs show them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from arealink.files.storage import Folder
from arealink.method.arrays import Array, Flags, Levels
from arealink.method.blocking import block_pairs, pass_keys
from arealink.method.compare.comparer import NO_RANK
from arealink.method.compare.layout import Layout
from arealink.method.compare.tile import Pairs
from arealink.method.estimate.table import Columns
from arealink.method.mixture import MISSING
from arealink.method.tables import named, table_of, to_arrow, to_numpy
from arealink.spec.linkage import Spec

_BYTES = to_arrow(np.arange(256).astype(np.uint8))


def unit_passes(
    spec: Spec, layout: Layout, records: pa.Table, left: Flags | None = None, right: Flags | None = None
) -> Iterator[tuple[int, Pairs]]:
    """Each pass, and the pairs that it is the first to propose: all, or those between the flagged records."""
    keys = pass_keys(layout, to_numpy(records["words"]))
    as_left, as_right = to_numpy(records["as_left"]), to_numpy(records["as_right"])
    as_left, as_right = as_left if left is None else as_left * left, as_right if right is None else as_right * right
    rank = to_numpy(records["number"]) if spec.dedupe else NO_RANK
    for p in range(keys.shape[1]):
        bit = np.uint32(1 << p)
        yield p, block_pairs(keys, p, as_left & bit != 0, as_right & bit != 0, rank)


def keep_answers(counted: Folder, unit: int, p: int, answers: Levels) -> None:
    """Save what Python similarities said of a pass's pairs, if there are any: nearly all zeros, which take no room."""
    if len(answers):
        columns = {f"field_{k}": pa.DictionaryArray.from_arrays(to_arrow(row), _BYTES) for k, row in enumerate(answers)}
        (counted / "answers").write(f"{unit}-{p}.parquet", table_of(**columns))


def kept_answers(counted: Folder, unit: int, p: int) -> Levels | None:
    folder, name = counted / "answers", f"{unit}-{p}.parquet"
    return np.array([to_numpy(column) for column in folder.read(name).columns]) if folder.has(name) else None


def level_columns(layout: Layout, pattern: Array, bands: bool = False) -> dict[str, pa.Array]:
    """`level_<field>` for each field and, with `bands`, `frequency_<field>` for each banded one."""
    columns = Columns(layout)
    levels, fields, out = np.ascontiguousarray(columns.levels(pattern).T), len(layout.fields), {}
    for c, names in enumerate(columns.level_names if bands else columns.level_names[:fields]):
        name = f"{'level' if c < fields else 'frequency'}_{layout.names[columns.field(c)]}"
        codes = np.where(levels[c] == MISSING, len(names), levels[c]).astype(np.int8)
        out[name] = named(codes, [*names, "missing" if c < fields else None])
    return out
