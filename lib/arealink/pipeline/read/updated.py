"""Inputs as updates have left them: without the records that were corrected or removed, and with the batches."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from arealink.engines import Engine, Inputs, Output, Step, Stored, Total, added, by_key
from arealink.files.columns import Wanted, WithOthers, select
from arealink.files.storage import Folder
from arealink.method.arrays import Hashes
from arealink.method.hashing import combine, hash_text
from arealink.method.standardise import as_text
from arealink.method.standardise.derived import with_derived
from arealink.method.tables import take, to_arrow, to_numpy, whole
from arealink.pipeline.ids import ids_of
from arealink.schemas import RECORD_NUMBER, VALUES
from arealink.schemas.stages import Chunk, Index, Read, Updated
from arealink.spec.linkage import Spec
from arealink.spec.source import Side

_DIGESTS: Total[dict[int, Counter[str]]] = Total("digests", by_key(added))


def digests(engine: Engine, spec: Spec, values: Stored, chunks: Sequence[Chunk], source: int) -> dict[str, int]:
    """For each column of a source, a digest of which id has which value."""
    own = tuple(part for part in values.parts if chunks[part.task].source == source)
    step = Step(
        "digest the input", values.tasks, partial(_digest, spec, chunks), [replace(values, parts=own)], [_DIGESTS]
    )
    return {name: total % 2**64 for name, total in engine.run([step])[_DIGESTS][source].items()}


def _digest(spec: Spec, chunks: Sequence[Chunk], task: int, inputs: Inputs) -> Iterator[Output]:
    if VALUES in inputs:
        table = inputs[VALUES]
        ids, names = hash_text(part_ids(spec, chunks[task], table)), table.column_names[:-1]
        sums = {name: int(combine(ids, hash_text(as_text(table[name])) | np.uint64(1)).sum()) for name in names}
        yield _DIGESTS.of({chunks[task].source: Counter(sums)})


def part_ids(spec: Spec, chunk: Chunk, table: pa.Table) -> pa.Array:
    """The ids of some rows of a part of `VALUES`."""
    return ids_of(spec, spec.sides[chunk.source], table, to_numpy(table.column(-1)) + chunk.offset, chunk)


def still_there(table: pa.Table) -> pa.Table:
    """A part of `VALUES` without the rows that an update has emptied."""
    if table.column_names[-1] != RECORD_NUMBER:  # before format 3
        return table.append_column(RECORD_NUMBER, to_arrow(1 + np.arange(len(table))))
    return take(table, to_numpy(table.column(-1).is_valid())) if table.column(-1).null_count else table


def unchanged_since(engine: Engine, spec: Spec, read: Read, index: Index) -> dict[Side, Updated]:
    """Those of a run's updated sources whose inputs are as they were before the updates, and so lack them."""
    return {
        side: own
        for side, own in index.updated.items()
        if side in spec.sides
        for now in [digests(engine, spec, read.values, read.chunks, spec.sides.index(side))]
        if all(now.get(name, before) == before for name, before in own.digests.items()) and now.keys() & own.digests
    }


def with_updates(
    engine: Engine, spec: Spec, wanted: Sequence[Wanted], read: Read, index: Index, updated: Mapping[Side, Updated]
) -> Read:
    """What was `read`, with what a run's updates did to the `updated` sources. `wanted` is by source."""
    if not updated:
        return read
    batches = [
        (part, replace(chunk, source=spec.sides.index(side)))
        for part in index.values.parts
        if (chunk := index.chunks[part.task]).batch and (side := index.sides[chunk.source]) in updated
    ]
    parts = (*read.values.within(index.values.folder).parts, *(part for part, _ in batches))
    chunks, stored = [*read.chunks, *(chunk for _, chunk in batches)], replace(index.values, parts=parts)
    touched = {spec.sides.index(side): own.touched for side, own in updated.items()}
    values, chunks = copied(engine, spec, wanted, stored.one_to_a_task(), chunks, touched, read.values.folder)
    return replace(read, values=values, chunks=chunks, updated=dict(updated))


def copied(
    engine: Engine,
    spec: Spec,
    wanted: Sequence[Wanted],
    values: Stored,
    chunks: Sequence[Chunk],
    touched: Mapping[int, Hashes],
    folder: Folder,
) -> tuple[Stored, list[Chunk]]:
    """The rows that are `still_there`, but for those of an input whose ids an update has `touched`."""
    step = Step("copy the records", values.tasks, partial(_copy, spec, wanted, chunks, touched), [values], [VALUES])
    stored = engine.run([step], folder).stored(VALUES)
    return stored.one_to_a_task(), [chunks[part.task] for part in stored.parts]


def _copy(
    spec: Spec,
    wanted: Sequence[Wanted],
    chunks: Sequence[Chunk],
    touched: Mapping[int, Hashes],
    task: int,
    inputs: Inputs,
) -> Iterator[Output]:
    if VALUES not in inputs:
        return
    table, chunk = still_there(inputs[VALUES]), chunks[task]
    if chunk.batch:  # it keeps all its columns, for exports, but the configuration may now spell some otherwise
        named = select(table.remove_column(table.num_columns - 1), WithOthers(wanted[chunk.source]), chunk.name)
        table = with_derived(spec.source(spec.sides[chunk.source]), named, chunk.name).append_column(
            RECORD_NUMBER, whole(table.column(-1))
        )
    elif chunk.source in touched:
        table = take(table, ~np.isin(hash_text(part_ids(spec, chunk, table)), touched[chunk.source]))
    if len(table):
        yield VALUES.part(table)
