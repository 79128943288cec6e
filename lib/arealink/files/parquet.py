"""The records of a Parquet file, in runs of row groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from arealink.errors import InputError
from arealink.files.places import Place


@dataclass(frozen=True)
class RowGroups:
    place: Place
    schema: pa.Schema
    groups: range
    batch_rows: int

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if self.groups:
            with _open(self.place) as file:
                for batch in file.iter_batches(self.batch_rows, list(self.groups), list(columns), use_threads=False):
                    yield batch.select(list(columns))


def row_groups(place: Place, rows: int) -> list[tuple[int, RowGroups]]:
    """The file cut into runs of at least `rows` rows, but for the last, each with the number of rows before it."""
    with _open(place) as file:
        schema, metadata = file.schema_arrow.remove_metadata(), file.metadata
    runs = []
    start = before = held = 0
    for group in range(metadata.num_row_groups):
        held += metadata.row_group(group).num_rows
        if held >= rows or group == metadata.num_row_groups - 1:
            even = -(-held // -(-held // rows)) if held else rows  # no small batch at the end
            runs.append((before, RowGroups(place, schema, range(start, group + 1), even)))
            start, before, held = group + 1, before + held, 0
    return runs or [(0, RowGroups(place, schema, range(0), rows))]


@contextmanager
def _open(place: Place) -> Iterator[pq.ParquetFile]:
    with place.open(seekable=True) as stream:
        try:
            yield pq.ParquetFile(stream)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f'{place.name} is not a whole Parquet file. Write it again, or if it is text, set format = "csv"'
            ) from None
