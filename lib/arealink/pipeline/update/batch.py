"""Reading a batch, and finding what it changes among a run's values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Inputs, Output, Step, Stored, Total, listed
from arealink.errors import InputError
from arealink.files.columns import WithOthers
from arealink.files.sources import stacked
from arealink.files.storage import Folder
from arealink.files.unused import Unused, add_up_unused
from arealink.method.arrays import Ints
from arealink.method.hashing import hash_text
from arealink.method.partitions import ROW_BITS
from arealink.method.standardise import as_text
from arealink.method.tables import among, table_of, take, texts, to_arrow, to_numpy, whole
from arealink.pipeline.ids import check_ids
from arealink.pipeline.job import Job, wanted_columns
from arealink.pipeline.read import read
from arealink.pipeline.read.inputs import History, open_input
from arealink.pipeline.read.updated import part_ids
from arealink.pipeline.standardise.encoding import Encoder
from arealink.schemas import VALUES
from arealink.schemas.stages import Chunk, Index, Read, Standardised
from arealink.spec.linkage import Spec

MAX_BATCH = 500_000


@dataclass(frozen=True)
class Batch:
    """The records that an update adds or corrects, and what it does to the run's values."""

    source: int
    encoded: pa.Table
    origin: Ints
    values: Stored
    """All the run's, with the batch's parts last. The rows that it corrects or removes are emptied."""
    chunks: list[Chunk]
    corrected: pa.Array
    removed: pa.Array
    """Ids that the run had."""
    unchanged: int
    unknown: int
    """How many of the batch's records the run has just as they are, and how many ids to remove it does not have."""
    unused: list[Unused]


@dataclass(frozen=True)
class _Found:
    """The ids of a part that the batch has as they are, or otherwise, or that are to be removed."""

    unchanged: pa.Array
    corrected: pa.Array
    removed: pa.Array


_FOUND: Total[list[_Found]] = Total("found", listed)


def read_batch(
    job: Job, known: Standardised, index: Index, source: int, given: Any, remove: Any, folder: Folder
) -> Batch:
    """`given` and `remove` are each a path, an Arrow table, a Spark DataFrame or None."""
    spec, side, work = job.spec, job.spec.sides[source], index.values.folder
    wanted, parts, unused = wanted_columns(spec, job.layout, side), [], []
    if given is not None:
        rows = _read(job, source, given, WithOthers(wanted), folder)
        chunks, unused = (replace(chunk, source=source, batch=True) for chunk in rows.chunks), rows.unused
        parts = list(zip(chunks, rows.values.tables(), strict=True))
    ids = [part_ids(spec, chunk, table) for chunk, table in parts]
    every = pa.concat_arrays([texts([]), *ids])
    if parts:
        _check_distinct(rows.names[0], parts, every)
    leaving = texts([])
    if remove is not None:
        column = spec.id_column(side) or ""
        listing = _read(job, source, remove, {column: "the ids to remove"}, folder, filtered=False).values
        leaving = pc.unique(as_text(stacked(list(listing.tables()))[column]).drop_null())
    if among(leaving, every).any():
        raise InputError("an id is both in the batch and among those to remove. Take it out of one of the two")

    own = replace(index.values, parts=tuple(p for p in index.values.parts if index.chunks[p.task].source == source))
    hashes = [{name: hash_text(as_text(table[name])) for name in table.column_names[:-1]} for _, table in parts]
    columns = {
        name: np.concatenate([each[name] for each in hashes])
        for name in (hashes[0] if hashes else ())
        if all(name in each for each in hashes)
    }
    work_on = partial(_empty_rows, spec, index.chunks, table_of(**columns), every, leaving)
    outputs = job.engine.run([Step("find known ids", own.tasks, work_on, [own], [VALUES, _FOUND])], folder)
    unchanged, corrected, removed = (
        pa.concat_arrays([texts([]), *(getattr(each, name) for each in outputs.get(_FOUND, []))])
        for name in ("unchanged", "corrected", "removed")
    )
    parts = [(chunk, take(table, ~among(own, unchanged))) for (chunk, table), own in zip(parts, ids, strict=True)]
    parts = [(chunk, table) for chunk, table in parts if len(table)]
    new = job.engine.put(VALUES, enumerate((table for _, table in parts), len(index.chunks)), folder)
    values = index.values.replaced(outputs.stored(VALUES).within(work)).replaced(new.within(work))

    read_columns = [*wanted, *spec.source(side).derive]
    encoder = Encoder(spec, job.layout, side, known.readings[source])
    nothing = (
        Chunk(source, None, ""),
        table_of(**{name: texts([None]) for name in read_columns}, number=np.zeros(1, int)),
    )
    encoded = [encode(encoder, chunk, table.select([*read_columns, table.column_names[-1]])) for chunk, table in parts]
    records = pa.concat_tables([each for each, _ in encoded] or [encode(encoder, *nothing, nameless=True)[0][:0]])
    unused = add_up_unused([*unused, *(each for _, own in encoded for each in own)])
    _check_readable(job, records, unused)
    origin = [((len(index.chunks) + k) << ROW_BITS) + np.arange(len(table)) for k, (_, table) in enumerate(parts)]
    return Batch(
        source=source,
        encoded=records.combine_chunks(),
        origin=np.concatenate([np.zeros(0, np.int64), *origin]),
        values=values,
        chunks=[*index.chunks, *(chunk for chunk, _ in parts)],
        corrected=corrected,
        removed=removed,
        unchanged=len(unchanged),
        unknown=len(leaving) - len(removed),
        unused=unused,
    )


def encode(encoder: Encoder, chunk: Chunk, table: pa.Table, *, nameless: bool = False) -> tuple[pa.Table, list[Unused]]:
    """Rows of `VALUES` as records. `nameless` ones need no id."""
    if nameless and (column := encoder.spec.id_column(encoder.side)):
        table = table.set_column(table.column_names.index(column), column, texts(["?"] * len(table)))
    records, _, _, unused = encoder.encode(table, to_numpy(table.column(-1)) + chunk.offset, chunk)
    return records, unused


def _read(job: Job, source: int, given: Any, wanted: Any, folder: Folder, *, filtered: bool = True) -> Read:
    """As the source's own input is read, but that the file's name says what format it has."""
    side, path = job.spec.sides[source], given if isinstance(given, str) else None
    options = job.spec.source(side)
    changes: dict[str, Any] = {
        "path": path,
        "table": None,
        "query": None,
        "connection": None,
        "options": {},
        "format": "fixed" if options.layout else None,
    }
    options = options.model_copy(update=changes) if filtered else type(options)(path=path)
    opened = open_input(job.engine, side, options, wanted, None if path else given)
    rows = read(
        job.engine, [replace(opened, history=History.of(job.spec, job.layout, side) if filtered else None)], folder
    )
    if rows.values.rows > MAX_BATCH:
        cause = f"{rows.names[0]} has {rows.values.rows:,} records, and an update takes {MAX_BATCH:,} at most"
        raise InputError(f"{cause}. Split it, or add it to the source's paths and link again")
    return rows


def _check_distinct(name: str, parts: Sequence[tuple[Chunk, pa.Table]], ids: pa.Array) -> None:
    file = np.concatenate([np.full(len(table), 0 if own.file is None else own.file + 1) for own, table in parts])
    row = np.concatenate([to_numpy(table.column(-1)) + chunk.offset for chunk, table in parts])
    check_ids([name], table_of(source=np.zeros(len(ids), np.int8), hash=hash_text(ids), id=ids, file=file, row=row))


def _check_readable(job: Job, records: pa.Table, unused: Sequence[Unused]) -> None:
    present = dict(zip(job.layout.names, np.count_nonzero(to_numpy(records["codes"]), axis=0), strict=True))
    for each in unused:
        if each.reason == "unparsed" and each.count > max(present[str(each.field)], 1):
            raise InputError(
                f'most values of "{each.field}" in {each.files[0]} cannot be read as those of {each.side} were. '
                "Write them the same way; a date can always be written as 1985-03-28"
            )


def _empty_rows(
    spec: Spec, chunks: Sequence[Chunk], hashes: pa.Table, ids: pa.Array, leaving: pa.Array, task: int, inputs: Inputs
) -> Iterator[Output]:
    """Empty the rows that the batch corrects or removes. They keep their places, by which records find their values."""
    if VALUES not in inputs:
        return
    table = inputs[VALUES]
    rows = np.flatnonzero(there := to_numpy(table.column(-1).is_valid()))
    named = table.select([str(spec.id_column(spec.sides[chunks[task].source])), table.column_names[-1]])
    own = part_ids(spec, chunks[task], take(named, rows))
    again = np.flatnonzero((place := to_numpy(pc.index_in(own, ids), -1)) >= 0)
    same = np.ones(len(again), bool)
    for name in set(hashes.column_names) & set(table.column_names):
        same &= hash_text(as_text(take(table[name], rows[again]))) == to_numpy(hashes[name])[place[again]]
    removed = np.flatnonzero(among(own, leaving))
    yield _FOUND.of([_Found(*(whole(take(own, each)) for each in (again[same], again[~same], removed)))])
    there[rows[np.append(again[~same], removed)]] = False
    if len(removed) or not same.all():
        kept = to_arrow(np.arange(len(table)), ~there)
        # A dictionary would keep the values of the rows that go.
        plain = (
            each.cast(getattr(each.type, "value_type", None)) if pa.types.is_dictionary(each.type) else each
            for each in table.columns
        )
        yield VALUES.part(pa.Table.from_arrays([column.take(kept) for column in plain], table.column_names))
