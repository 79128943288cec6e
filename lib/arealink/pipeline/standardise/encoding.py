"""From one source's values to records that the kernel can compare."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.files.columns import check_lengths
from arealink.files.sources import stacked
from arealink.files.unused import Reason, Unused, count_unused
from arealink.method.arrays import Array, Ints
from arealink.method.compare.encode import encode
from arealink.method.compare.layout import Compared, Layout
from arealink.method.grouping import number
from arealink.method.hashing import combine, hash_text
from arealink.method.standardise import Reading, as_text, infer_readings, standardise
from arealink.method.standardise.parts import SECOND_PARTS
from arealink.method.standardise.several import several_values
from arealink.method.standardise.stand_ins import NAME_ROLES, names_nobody, read_suffixes
from arealink.method.standardise.strings import Column, blank, is_list
from arealink.method.tables import take, to_numpy, with_columns
from arealink.pipeline.ids import ids_of
from arealink.pipeline.job import wanted_columns
from arealink.schemas.stages import Chunk, Read
from arealink.spec.linkage import AREA, Spec
from arealink.spec.source import Side

HEAD_ROWS = 100_000
AreaCounts = Counter[tuple[int, str | None, int]]
"""How many records there are of each source, area's name and area's code."""


@dataclass(frozen=True)
class Encoder:
    """All that a task needs to turn one source's rows into records."""

    spec: Spec
    layout: Layout
    side: Side
    readings: Mapping[str, Reading]

    def encode(self, table: pa.Table, rows: Ints, chunk: Chunk) -> tuple[pa.Table, AreaCounts, Ints, list[Unused]]:
        """A part's records, their areas, each field's count of values that are unparsed, and all that goes unused."""
        spec, layout, values, unparsed, future = self.spec, self.layout, {}, {}, {}
        check_lengths(table.select(list(wanted_columns(spec, layout, self.side))), chunk.name, int(rows[0]) - 1)
        ids, cells, surplus = ids_of(spec, self.side, table, rows, chunk), {}, {}
        for compared, columns in layout.read_in(self.side):
            name, (every, surplus[compared.name]) = compared.name, cells_of(compared, columns, self.side, table)
            read = [standardise(compared.field, reading, own) for reading, own in self._readings(compared, every)]
            values[name], cells[name] = [each.values for each in read], every[0] if columns else []
            unparsed[name], future[name] = sum(each.unparsed for each in read), sum(each.future for each in read)
        suffixes, nobody = _without_stand_ins(layout, self.side, cells, values)
        counts: dict[Reason, dict[Any, int]] = {
            "unparsed": unparsed,
            "in the future": future,
            "too many": surplus,
            "stand-in name": {None: nobody},
        }
        unused = [each for reason, own in counts.items() for each in count_unused(self.side, chunk.name, reason, own)]
        records, plain = encode(layout, values, self.side), layout.plain_columns(spec.groups)
        more: dict[str, Any] = {
            f"group_{g}": as_text(table[name]) if name in plain else values[name][0].dictionary_decode()
            for g, name in enumerate(spec.groups)
        }
        if spec.household_columns:
            more["household_key"] = combine(*(hash_text(as_text(table[name])) for name in spec.household_columns))
        areas: AreaCounts = Counter({(chunk.source, None, 0): len(table)})
        if layout.area is not None:
            codes = to_numpy(records["codes"])[:, layout.area]
            example, area = number(codes)
            code, count = codes[example], np.bincount(area)
            found_areas = zip(take(values[AREA][0], example).to_pylist(), code.tolist(), count.tolist(), strict=True)
            areas = Counter({(chunk.source, name, own): records for name, own, records in found_areas})
        source = np.full(len(table), chunk.source, np.int8)
        records = with_columns(records, id=ids, source=source, suffixes=suffixes, **more)
        return records, areas, np.array([unparsed.get(name, 0) for name in layout.names]), unused

    def _readings(self, compared: Compared, every: list[list[Column]]) -> Iterator[tuple[Reading, list[Column]]]:
        """How to read each of a field's values, and from which cells."""
        reading = self.readings.get(compared.name, Reading())
        if len(every) > 1 and reading.part in SECOND_PARTS:
            yield from ((reading, every[0]), (replace(reading, part=SECOND_PARTS[reading.part]), every[0]))
            every = every[1:-1]
        yield from ((reading, own) for own in every)


def cells_of(compared: Compared, columns: Sequence[str], side: Side, table: pa.Table) -> tuple[list[list[Column]], int]:
    """As `several_values`, for a field with these `columns` in one source's rows."""
    own = [table[column] for column in columns] or [pa.nulls(len(table), pa.string())]
    if compared.values == 1 and compared.field.values is None and any(is_list(each.type) for each in own):
        raise InputError(f'"{compared.name}" in {side} holds lists. Give that field values = 3, or however many count')
    return several_values(compared.field, own, [table[name] for name in compared.field.also_in(side)], compared.values)


def _without_stand_ins(
    layout: Layout, side: Side, cells: Mapping[str, list[pa.ChunkedArray]], values: dict[str, list[pa.Array]]
) -> tuple[Array, int]:
    """Blank the standardised `values` that say nothing of who someone is: a newborn's given name before there is one,
    and all but the area and the identifiers of a JOHN DOE. Returns the records' suffixes, and the number of the latter.
    """
    roles = {name: layout.field(name).field.role for name in values if cells[name]}
    rows = len(next(iter(values.values()))[0])
    suffixes, newborn = np.zeros((rows, 3), np.int8), np.zeros(rows, bool)
    for name in (name for name, role in roles.items() if role in NAME_ROLES):
        own, unnamed = read_suffixes(roles[name], cells[name])
        suffixes, newborn = np.maximum(suffixes, own), newborn | unnamed
    first = {role: values[name][0] for name, role in reversed(roles.items())}
    nobody = names_nobody(first.get("given_name"), first.get("surname"), first.get("full_name"), rows)
    for name, role in roles.items():
        unnamed = newborn & (role in ("given_name", "full_name") or layout.field(name).field.part_of(side) == "middle")
        values[name][0] = blank(values[name][0], unnamed)
        values[name] = [blank(own, nobody & (role != "identifier" and name != AREA)) for own in values[name]]
    return suffixes, int(nobody.sum())


def encoders(spec: Spec, layout: Layout, read: Read) -> list[Encoder]:
    """One for each source. How it writes each field, such as the order of a date, is inferred from its first rows."""
    heads = {
        side: _head(read, source, [*wanted_columns(spec, layout, side), *spec.source(side).derive])
        for source, side in enumerate(spec.sides)
    }
    sources, names = {side: spec.source(side) for side in heads}, dict(zip(heads, read.names, strict=True))
    readings = {}
    for compared in (compared for compared in layout.fields if compared.key is None):
        name, field = compared.name, compared.field
        columns = {side: own for side in heads if (own := field.columns_in(name, side))}
        samples = {side: cells_of(compared, own, side, heads[side])[0][0] for side, own in columns.items()}
        readings[name] = infer_readings(name, field, samples, sources, names)
    return [
        Encoder(spec, layout, side, {name: own[side] for name, own in readings.items() if side in own})
        for side in heads
    ]


def _head(read: Read, source: int, wanted: Iterable[str]) -> pa.Table:
    parts = [part for part, chunk in zip(read.values.parts, read.chunks, strict=True) if chunk.source == source]
    needed = np.searchsorted(np.cumsum([part.rows for part in parts]), HEAD_ROWS) + 1
    tables = [read.values.read(part).slice(0, HEAD_ROWS) for part in parts[:needed]]
    return stacked([table.select(list(wanted)) for table in tables]).slice(0, HEAD_ROWS)
