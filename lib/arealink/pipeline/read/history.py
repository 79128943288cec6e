"""A source whose rows with one id are one record's history, as rows with one for each record."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.engines import Engine, Inputs, Output, Step, Stored
from arealink.files.storage import Folder
from arealink.method.grouping import number, runs
from arealink.method.hashing import hash_text, share_out
from arealink.method.standardise.strings import LISTED, as_text
from arealink.method.tables import table_of, take, texts, to_arrow, to_numpy, whole
from arealink.pipeline.read.inputs import History
from arealink.schemas import HISTORY_ROWS, RECORD_NUMBER, VALUES
from arealink.schemas.stages import Chunk


def by_record(
    engine: Engine, history: History, values: Stored, chunks: Sequence[Chunk], folder: Folder
) -> tuple[Stored, list[Chunk]]:
    """One source's parts of `VALUES`, with a row for each id."""
    tasks = values.tasks
    send = partial(_send, history, [own.offset for own in chunks], tasks)
    stored = engine.run([
        Step("send histories", tasks, send, [values], [HISTORY_ROWS]),
        Step("join histories", tasks, partial(_join, history), [HISTORY_ROWS], [VALUES]),
    ], folder).stored(VALUES)  # fmt: skip
    return stored, [replace(chunks[0], file=None, offset=0)] * len(stored.parts)


def _send(history: History, offsets: Sequence[int], tasks: int, task: int, inputs: Inputs) -> Iterator[Output]:
    table = inputs[VALUES]
    columns = {name: as_text(table[name]) for name in table.column_names[:-1]}
    table = table_of(**columns, **{RECORD_NUMBER: to_numpy(table.column(-1)) + offsets[task]})
    return HISTORY_ROWS.scatter(table, share_out(hash_text(table[history.id]), tasks))


def _join(history: History, _: int, inputs: Inputs) -> Iterator[Output]:
    """Rows arrive in the input's order. A column keeps its last value or, if it may hold several, all from the last."""
    if HISTORY_ROWS not in inputs:
        return
    table = inputs[HISTORY_ROWS]
    record = number(to_numpy(whole(table[history.id]).dictionary_encode().indices, -1))[1]
    order, records, columns = np.lexsort((-np.arange(len(record)), record)), record.max() + 1, {}
    for name in table.column_names:
        rows = order[to_numpy(table[name].is_valid())[order]]
        values, starts = whole(take(table[name], rows)), runs(record[rows])[0]
        place, held = np.full(records, -1), record[rows[starts]]
        if name in history.several:
            coded = to_numpy(values.dictionary_encode().indices)
            fresh = np.sort(np.unique(record[rows] * np.int64(len(rows)) + coded, return_index=True)[1])
            values, rows = take(values, fresh), rows[fresh]
            starts = runs(record[rows])[0]
            lists = pa.ListArray.from_arrays(to_arrow(np.append(starts, len(rows)).astype(np.int32)), values)
            values, starts = pc.binary_join(lists, texts([LISTED])[0]), np.arange(len(starts))
        place[held] = starts
        columns[name] = values.take(to_arrow(place.clip(0), place < 0))
    yield VALUES.part(table_of(**columns))
