"""A seeded random sample of a file's rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arealink.errors import InputError
from arealink.files.delimited import Delimited
from arealink.files.sources import Split, open_source, reads
from arealink.method.standardise import as_text
from arealink.method.standardise.strings import is_list
from arealink.method.tables import take, to_numpy
from arealink.spec.source import Source

SAMPLE_ROWS = 100_000
READ_CELLS = 25_000_000
_PACKING = 4  # roughly how much compression shrinks text


@dataclass(frozen=True)
class FileSample:
    source: Source
    table: pa.Table
    """Text, in random order, so that its first rows are a sample too."""
    read: list[pa.Table]
    records: int
    """In the whole file; an estimate unless `whole`."""
    whole: bool
    """Whether every row was read."""
    lists: tuple[str, ...]
    """The columns that hold lists."""

    @property
    def share(self) -> float:
        return len(self.table) / self.records

    def unique(self, column: str) -> bool:
        """Whether every row that was read has a value of its own."""
        values = pa.chunked_array([as_text(table[column]) for table in self.read])
        return not values.null_count and len(pc.unique(values)) == len(values)


def draw(source: Source, seed: int) -> FileSample:
    """Rows from all of a file, since it may be sorted by area; of a very large one, from parts spread through it."""
    if not reads(source):
        raise InputError(f"only Spark reads {source.path}. Save some of it as CSV or Parquet, and give init that")
    opened, rng = open_source(source, None, "init"), np.random.default_rng(seed)
    usable = [
        field.name
        for field in opened.splits[0].schema
        if not pa.types.is_nested(field.type.value_type if is_list(field.type) else field.type)
    ]
    most = max(READ_CELLS // len(opened.columns), 1)
    read: list[pa.Table] = []
    rows, counts, cut = 0, [], False
    for number in rng.permutation(len(opened.splits)):
        split, before = opened.splits[number], rows
        for table in split.read(min(most, SAMPLE_ROWS)):
            if cut := rows >= most:
                break
            read.append(table.select(usable))
            rows += len(table)
        if rows > before or not cut:
            counts.append(max(rows - before, _rows_by_size(split, read[-1]) if cut else 0))
        if cut:
            break
    if not rows or not usable:
        raise InputError(f"{opened.name} has no records. Check the path, and that rows follow its header")
    kept = [take(table, rng.random(len(table)) < SAMPLE_ROWS / rows) for table in read]
    table = pa.concat_tables(pa.table([as_text(column) for column in table.columns], usable) for table in kept)
    records = round(np.mean(counts) * len(opened.splits))
    return FileSample(
        source,
        take(table, rng.permutation(len(table))).combine_chunks(),
        read,
        records,
        not cut,
        tuple(name for name in usable if is_list(read[0][name].type)),
    )


def _rows_by_size(split: Split, some: pa.Table) -> int:
    """A text file's rows, from its size and the length of some of them."""
    place = split.records.place
    if not isinstance(split.records, Delimited):
        return 0
    row = sum(to_numpy(pc.binary_length(column)).mean() + 1 for column in some.columns)
    return int((place.stamp[0] or 0) * (_PACKING if place.compression else 1) / row)
