"""Finding a few records of a run by their ids."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Engine, Inputs, Output, Step, Stored, Total
from arealink.method.arrays import Ints
from arealink.method.compare.layout import Layout
from arealink.method.groups import live_rows
from arealink.method.partitions import ROW, ROW_BITS
from arealink.method.standardise import as_text
from arealink.method.standardise.strings import LISTED
from arealink.method.tables import among, take, texts, to_numpy, whole, with_columns
from arealink.runs.names import Key
from arealink.schemas import COMPONENT_RECORDS, MEMBERS, ORIGINS, PARTITIONS, RECORD_NUMBER, VALUES
from arealink.spec.field import Field
from arealink.spec.linkage import Spec
from arealink.spec.source import Side

_OUTCOME = {*COMPONENT_RECORDS.columns} - {*PARTITIONS.columns}
_FOUND: Total[pa.Table] = Total("found", pa.concat_tables)


@dataclass(frozen=True)
class Lookup:
    """A run's records, which `find` gives as rows of `PARTITIONS` with a `value_<field>` for each field: its columns
    as the input wrote them."""

    engine: Engine
    spec: Spec
    layout: Layout
    records: Stored
    values: Stored
    members: Stored | None = None
    """Which of the records still stand, if updates may have set some aside."""

    def find(self, column: str, wanted: pa.Array) -> pa.Table | None:
        """The records that have one of the `wanted` in a column, in order of source and number. None if none has."""
        search, describe = partial(_search, column, wanted), partial(_describe, self.spec, self.layout)
        outputs = self.engine.run([
            Step("find records", self.records.tasks, search,
                 [replace(self.records, name=PARTITIONS.name), *filter(None, [self.members])], [ORIGINS]),
            Step("read their values", self.values.tasks, describe, [ORIGINS, self.values], [_FOUND]),
        ])  # fmt: skip
        found = outputs.get(_FOUND, None)
        return found and take(found, np.lexsort((to_numpy(found["number"]), to_numpy(found["source"]))))


def rows_of(records: pa.Table | None, source: Ints, ids: pa.Array) -> Ints:
    """The row among some records of each of some sources and ids, or -1."""
    rows = np.full(len(ids), -1)
    for number in np.unique(source).tolist() if records is not None else ():
        assert records is not None
        own, wanted = np.flatnonzero(to_numpy(records["source"]) == number), source == number
        rows[wanted] = np.append(own, -1)[to_numpy(pc.index_in(take(ids, wanted), whole(take(records["id"], own))), -1)]
    return rows


def as_arrays(keys: Collection[Key]) -> tuple[Ints, pa.Array]:
    """Records' sources and ids, as `rows_of` takes them."""
    return np.array([source for source, _ in keys], int), texts([own for _, own in keys])


def values_of(records: pa.Table) -> list[dict[str, str]]:
    """The fields' values of records that `Lookup.find` gave. A missing value is empty."""
    names = [name for name in records.column_names if name.startswith("value_")]
    rows: list[dict[str, str]] = records.select(names).rename_columns([name[6:] for name in names]).to_pylist()
    return rows


def field_as_written(field: Field, columns: Sequence[str], side: Side, table: pa.Table) -> pa.Array:
    """A field's own `columns` as one text, and after it the values of its further ones."""
    written = as_written([table[name] for name in columns] or [pa.nulls(len(table), pa.string())])
    for name in field.also_in(side):
        written = pc.coalesce(pc.binary_join_element_wise(written, as_text(table[name]), texts([LISTED])[0]), written)
    return written


def as_written(cells: Sequence[pa.ChunkedArray]) -> pa.Array:
    """A field's columns as one text, with a space between them. A missing value is empty."""
    nothing, space = texts(["", " "])
    padded = (pc.binary_join_element_wise(as_text(cell), nothing, space).fill_null(nothing) for cell in cells)
    return pc.utf8_rtrim(pc.binary_join_element_wise(*padded, nothing), " ")


def _search(column: str, wanted: pa.Array, _: int, inputs: Inputs) -> Iterator[Output]:
    if PARTITIONS in inputs:
        rows = live_rows(records := inputs[PARTITIONS], inputs.get(MEMBERS))
        records = take(records, rows[among(records[column], wanted)[rows]])
        records = records.select([name for name in records.column_names if name not in _OUTCOME])
        yield from ORIGINS.scatter(records, to_numpy(records["origin"]) >> ROW_BITS)


def _describe(spec: Spec, layout: Layout, _: int, inputs: Inputs) -> Iterator[Output]:
    if ORIGINS in inputs:
        records, values = inputs[ORIGINS], {}
        table, side = take(inputs[VALUES], to_numpy(records["origin"]) & ROW), spec.sides[records["source"][0].as_py()]
        for compared, columns in layout.read_in(side):
            values[f"value_{compared.name}"] = field_as_written(compared.field, columns, side, table)
        emptied = to_numpy(table.column(-1).is_null()) & (table.column_names[-1] == RECORD_NUMBER)
        yield _FOUND.of(take(with_columns(records, **values), ~emptied))
