"""The stage "read": every input's wanted columns, as they are written, into the dataset `VALUES`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.engines import Engine, Inputs, Output, Outputs, Step, Stored, Total, listed
from arealink.engines.datasets import Part
from arealink.engines.steps import PARTS
from arealink.errors import InputError
from arealink.files.columns import Wanted as Wanted
from arealink.files.columns import match_columns, select
from arealink.files.parquet import local_instants
from arealink.files.places import Place
from arealink.files.sources import TABLE_ROWS, Opened, Split, count_lines, in_tables, open_places
from arealink.files.storage import Folder
from arealink.files.times import local_times
from arealink.files.unused import Unused, add_up_unused, count_unused
from arealink.method.arrays import Ints
from arealink.method.standardise.derived import with_derived
from arealink.method.tables import take, to_arrow, with_columns
from arealink.pipeline.read.digest import HashSums, digest, hash_sums
from arealink.pipeline.read.filter import passes_filter
from arealink.pipeline.read.history import by_record
from arealink.pipeline.read.inputs import Carried, Input, Tabular
from arealink.schemas import RECORD_NUMBER, VALUES
from arealink.schemas.stages import Chunk, Read
from arealink.spec.source import Side, Source


@dataclass(frozen=True)
class _Note:
    """What a task says of a part that it wrote."""

    task: int
    file: int
    name: str
    rows: int = 0
    """Before the filter. If that leaves none, no part is written."""
    written: bool = False
    sums: HashSums = field(default_factory=HashSums)
    """Of a table. A file is known by its size and times."""


_NOTES: Total[list[_Note]] = Total("notes", listed)
_UNUSED: Total[list[Unused]] = Total("unused", listed)
_WRITES = (VALUES, _NOTES, _UNUSED)


def read(engine: Engine, inputs: Sequence[Input], folder: Folder) -> Read:
    parts, chunks, unused, contents = list[Part](), list[Chunk](), list[Unused](), sha256()
    # All the files that tasks open are read in one step, so that two CSV files are read side by side.
    splits = [(each, split) for each in inputs if isinstance(each.data, Opened) for split in each.data.splits]
    works = [partial(_records, each.side, each.options, split, split.file) for each, split in splits]
    of_files = engine.run([Step("read", len(splits), partial(_read_split, works), writes=_WRITES)], folder)
    unused += of_files.get(_UNUSED, [])
    for source, given in enumerate(inputs):
        own = given.data
        if isinstance(own, Opened):
            found = [(part, note) for part, note in _noted(of_files) if splits[note.task][0] is given]
        else:
            if isinstance(own, Carried):
                outputs = _read_carried(engine, given, own, folder)
            else:
                outputs = (_put_table if isinstance(own.table, pa.Table) else _read_frame)(engine, given, own, folder)
            found = _noted(outputs)
            unused += outputs.get(_UNUSED, [])
        if not found:
            raise InputError(f"{own.name} has no records. Check the path, and that rows follow its header")
        if not any(part for part, _ in found):
            raise InputError(f"the filter leaves no row of {own.name}. Check the values under keep and drop")
        found.sort(key=lambda each: each[1].file)
        several = own.splits[-1].file if isinstance(own, Opened) else isinstance(own, Carried) and own.places[1:]
        offsets = np.cumsum([0, *(note.rows for _, note in found)]) * (own.fingerprint is None)
        placed = [
            (part, Chunk(source, note.file if several else None, note.name, offset))
            for (part, note), offset in zip(found, offsets.tolist(), strict=False)
            if part is not None
        ]
        stored, own_chunks = (
            Stored(VALUES.name, folder, tuple(part for part, _ in placed)),
            [each for _, each in placed],
        )
        if given.history:
            stored, own_chunks = by_record(engine, given.history, stored.one_to_a_task(), own_chunks, folder)
        parts += stored.parts
        chunks += own_chunks
        contents.update(digest([note.sums for _, note in found], ordered=given.numbered or bool(given.history)))
    values, names = Stored(VALUES.name, folder, tuple(parts)).one_to_a_task(), [own.data.name for own in inputs]
    return Read(values, chunks, names, add_up_unused(unused), contents.hexdigest())


def _noted(outputs: Outputs) -> list[tuple[Part | None, _Note]]:
    notes, parts = sorted(outputs.get(_NOTES, []), key=lambda note: note.task), iter(outputs.stored(VALUES).parts)
    return [(next(parts) if note.written else None, note) for note in notes]


def _filtered(side: Side, options: Source, table: pa.Table, rows: Ints, note: _Note) -> Iterator[Output]:
    """A part of `VALUES`, from some rows of an input and their numbers."""
    table = with_derived(options, table, note.name)
    table, passing = table.append_column(RECORD_NUMBER, to_arrow(rows)), passes_filter(options, table)
    yield _UNUSED.of([*count_unused(side, note.name, "filtered out", {None: int((~passing).sum())})])
    if passing.any():
        yield VALUES.part(table if passing.all() else take(table, passing))
    yield _NOTES.of([replace(note, rows=len(table), written=bool(passing.any()))])


def _records(side: Side, options: Source, split: Split, file: int, task: int) -> Iterator[Output]:
    name = split.records.place.name
    for table, rows, passed_over in split.numbered():
        yield _UNUSED.of([*count_unused(side, name, "not a record", {None: passed_over})])
        if len(table):
            yield from _filtered(side, options, table, rows, _Note(task, file, name))


def _table_records(given: Input, table: pa.Table, task: int) -> Iterator[Output]:
    note = _Note(task, 0, given.data.name, sums=hash_sums(table.select(list(given.wanted))))
    return _filtered(given.side, given.options, table, 1 + np.arange(len(table)), note)


def _read_split(works: Sequence[Callable[[int], Iterator[Output]]], task: int, _: Inputs) -> Iterator[Output]:
    return works[task](task)


def _read_carried(spark: Any, given: Input, own: Carried, folder: Folder) -> Outputs:
    from arealink.engines.frames import bytes_of, local_copies, reading

    def work(task: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Output]:
        options = given.options
        for file, copy in local_copies(batches, own.places):
            for split in open_places(options, [copy], given.wanted).splits if count_lines(copy, options) else ():
                yield from _records(given.side, options, split, file, task)

    with reading(own.name):
        frame = bytes_of(spark.session, own.places)
        if len(frame.inputFiles()) < sum(bool(place.stamp[0]) for place in own.places):
            raise InputError(f"Spark passes over files of {own.name} whose names start with _ or a dot. Rename them")
        outputs: Outputs = spark.run([Step(f"read {given.side}", 1, work, writes=_WRITES)], folder, frame)
    return outputs


def _read_frame(spark: Any, given: Input, own: Tabular, folder: Folder) -> Outputs:
    from arealink.engines.frames import in_utc, read_frame, reading, wanted_columns_of

    def work(task: int, batches: Iterable[pa.RecordBatch]) -> Iterator[Output]:
        for table in in_tables(iter(batches), TABLE_ROWS):
            columns = [
                local_instants(Place(name, "", (), {}), title, column, zone)
                if title in bare.wanted and getattr(column.type, "tz", None)
                else column
                for title, column in zip(matched, table.columns, strict=True)
            ]
            yield from _table_records(bare, pa.Table.from_arrays(columns, list(matched)), task)

    name, zone, bare = own.name, given.options.timezone, replace(given, data=Tabular(own.name, None))
    frame = read_frame(spark.session, given.options) if own.table is None else own.table
    # A DataFrame shows its timestamps in the session's zone. For what nobody has seen, UTC is only a default.
    local = zone is None and (own.table is not None or not in_utc(spark.session))
    matched = match_columns(frame.columns, given.wanted, name)
    frame = wanted_columns_of(frame, matched, local_times=local)
    with reading(name):
        outputs: Outputs = spark.run([Step(f"read {name}", 1, work, writes=_WRITES)], folder, frame)
    return outputs


def _put_table(engine: Engine, given: Input, own: Tabular, folder: Folder) -> Outputs:
    table, totals = select(own.table, given.wanted, own.name), defaultdict(list)
    table = with_columns(table, **{title: local_times(table[title], given.options.timezone) for title in given.wanted})
    chunks = (table.slice(start, TABLE_ROWS) for start in range(0, len(table), TABLE_ROWS))
    for output in (output for chunk in chunks for output in _table_records(given, chunk, 0)):
        totals[output.of.name].append(output.value)
    stored = engine.put(VALUES, enumerate(totals.pop(VALUES.name, [])), folder)
    return Outputs(folder, totals | {PARTS.name: [[(VALUES.name, part) for part in stored.parts]]})
