"""A row for each person, with the best of their records' values of each field.

The best is the one that most of the records have once they are standardised, so that two spellings of one date vote
together and a placeholder has no vote. Among equals it is the fullest, as JOHN is beside J, and then that of the first
source and the lowest id. It is given as that record wrote it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.method.arrays import Hashes, Ints
from arealink.method.compare.layout import Layout
from arealink.method.grouping import add_up, number, runs
from arealink.method.hashing import combine, hash_text
from arealink.method.standardise import Reading, as_text, standardise
from arealink.method.standardise.strings import present
from arealink.method.tables import table_of, take, to_arrow, to_numpy, whole
from arealink.pipeline.export.columns import free_name
from arealink.pipeline.standardise.encoding import cells_of
from arealink.runs.lookup import as_written
from arealink.spec.source import Side

KEY = "#key"
"""The column of a record's source and id, as one text."""


def candidate_values(layout: Layout, side: Side, readings: Mapping[str, Reading], table: pa.Table) -> pa.Table:
    """For each field: its value as written, a hash of it as standardised or 0 if it is missing, and how full it is."""
    columns: dict[str, Any] = {}
    for compared, names in layout.read_in(side):
        name, field = compared.name, compared.field
        cells, reading = cells_of(compared, names, side, table)[0][0], readings.get(name, Reading())
        values = standardise(field, reading, cells).values
        written = as_written(cells)
        text = written if field.kind == "place" else as_text(values)
        fullness = to_numpy(pc.utf8_length(text)) * (field.kind == "text")
        if field.kind == "date":  # yyyymmdd, with 0 for a part that is unknown
            date = to_numpy(values)
            fullness = np.sum([date // 10_000 > 0, date // 100 % 100 > 0, date % 100 > 0], axis=0)
        columns |= {
            f"value_{name}": as_text(written) if reading.part is None else text,
            f"hash_{name}": hash_text(text) * present(values),
            f"fullness_{name}": fullness.astype(np.int32),
        }
    return table_of(**columns)


def best_values(sides: Sequence[Side], tables: Mapping[Side, pa.Table]) -> pa.Table:
    """From all the `candidate_values` of some clusters, each with its `cluster` and its record's `KEY`."""
    records = pa.concat_tables(tables.values())
    source = np.repeat([sides.index(side) for side in tables], [len(table) for table in tables.values()])
    keys = [(name, "ascending") for name in ("cluster", "source", KEY)]
    order = to_numpy(pc.sort_indices(table_of(cluster=records["cluster"], source=source, **{KEY: records[KEY]}), keys))
    records, source = take(records, order.astype(np.int64)), source[order]
    person = to_numpy(whole(records["cluster"]).dictionary_encode().indices).astype(np.int64)
    first = runs(person)[0]
    columns = {"cluster": take(records["cluster"], first)}
    for k, side in enumerate(sides):
        columns[f"records_{side}"] = add_up(person, source == k, len(first)).astype(np.int64)
    for name in (name.removeprefix("value_") for name in records.column_names if name.startswith("value_")):
        hashes = to_numpy(records[f"hash_{name}"])
        best = _most_voted(person, hashes, to_numpy(records[f"fullness_{name}"]))[first]
        columns[free_name(name, columns)] = records[f"value_{name}"].take(to_arrow(best, hashes[best] == 0))
    return table_of(**columns)


def _most_voted(person: Ints, hashes: Hashes, fullness: Ints) -> Ints:
    """The records in order of person, and each person's from the best value to the worst."""
    value = number(combine(person + 1, hashes))[1]
    return np.lexsort((-fullness, -np.bincount(value)[value] * (hashes != 0), person))
