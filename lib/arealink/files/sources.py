"""Opening an input: its files, their columns, and the splits that tasks read. All of it can be pickled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.files.columns import Wanted, check_lengths, match_columns, select
from arealink.files.delimited import Delimited
from arealink.files.fixed import Fixed
from arealink.files.header import find_header, lines_of_text
from arealink.files.loaded import JSON_LINES, STATISTICAL, Loaded
from arealink.files.not_records import not_records
from arealink.files.parquet import RowGroups, row_groups
from arealink.files.places import Place, Use, ending, find, fingerprint
from arealink.files.workbooks import WORKBOOKS, sheet_as_csv
from arealink.method.arrays import Ints
from arealink.method.standardise import as_text
from arealink.method.tables import take, texts
from arealink.progress import log
from arealink.spec.source import Source

__all__ = ["Opened", "Split", "match_columns", "open_source", "reads", "select"]

TABLE_ROWS = 250_000
_SMALL = 1 << 15
_TEXT = ("csv", "tsv", "txt", "tab", "psv", "dat")
_PARQUET = ("parquet", "pq", "parq")
_FOR_SPARK = ("avro", "json", "orc", "xml")
_BINARY = (*WORKBOOKS, *STATISTICAL, "zip")
_UNREAD = ("xz", "7z", "tar", "rds", "feather")

Records = Delimited | Fixed | RowGroups | Loaded


@dataclass(frozen=True)
class Split:
    """A part of one file that a task reads alone."""

    file: int
    first_row: int
    """The number of its first row within its file, counted from 0."""
    records: Records
    columns: dict[str, str]
    """The file's own name for each wanted column."""
    wanted: tuple[str, ...] | None
    """The columns that were asked for by name, if any were. Only they have a limit on a cell's length, and only they
    tell a record from a row of totals."""

    def read(self, rows: int = TABLE_ROWS) -> Iterator[pa.Table]:
        """Its records in order, in tables of about `rows` rows. No table is empty."""
        return (table for table, _, _ in self.numbered(rows) if len(table))

    def numbered(self, rows: int = TABLE_ROWS) -> Iterator[tuple[pa.Table, Ints, int]]:
        """As `read`, with each record's number in its file, from 1, and how many rows were passed over as no records.

        Those rows keep their numbers. A table may be empty.
        """
        place, done = self.records.place, self.first_row
        stored, text = self.records.schema.names, isinstance(self.records, Delimited | Fixed)
        # A row of totals has its label in the first column, which costs nothing more to take from text.
        needed = {*(self.columns[name] for name in self.wanted or self.columns), *stored[:text]}
        telling = [column for column in dict.fromkeys(stored) if column in needed] or stored[:1]
        inside = [column for column in dict.fromkeys(stored) if column in {*telling, *self.columns.values()}]
        for table in in_tables(self.records.batches(inside), rows):
            arrays = [
                table.column(inside.index(column))
                if column in inside
                else pa.repeat(texts([place.partition[column]])[0], len(table))
                for column in self.columns.values()
            ]
            named, numbers = pa.Table.from_arrays(arrays, list(self.columns)), done + 1 + np.arange(len(table))
            if self.wanted:
                check_lengths(named.select(list(self.wanted)), place.name, done)
            done += len(table)
            passed = np.zeros(len(table), bool)
            if place.use != "table":
                units = isinstance(self.records, Delimited) and self.records.header.has_units
                passed = not_records(table.select(list(map(inside.index, telling))), telling) | (units & (numbers == 1))
            yield take(named, ~passed) if passed.any() else named, numbers[~passed], int(passed.sum())

    @property
    def schema(self) -> pa.Schema:
        types = {field.name: field.type for field in self.records.schema}
        return pa.schema([(name, types.get(column, pa.string())) for name, column in self.columns.items()])


@dataclass(frozen=True)
class Opened:
    name: str
    columns: list[str]
    splits: list[Split]
    fingerprint: str

    def head(self, rows: int) -> pa.Table:
        """The first rows of the files, `stacked`."""
        tables: list[pa.Table] = []
        for split in self.splits:
            for table in split.read(min(rows, TABLE_ROWS)):
                tables.append(table)
                if sum(map(len, tables)) >= rows:
                    return stacked(tables).slice(0, rows)
        if tables:
            return stacked(tables)
        return pa.Table.from_arrays([pa.nulls(0, field.type) for field in self.splits[0].schema], self.columns)


def reads(source: Source, *, json_lines: bool = True) -> bool:
    """Whether it is files in a format that `open_source` is to read. Anything else is for Spark."""
    for_spark = (*_FOR_SPARK, *JSON_LINES * (not json_lines))
    if source.table is not None:
        return False
    if source.format is not None:
        return source.format.lower() in {*_TEXT, *_PARQUET, *_BINARY, *JSON_LINES, "fixed"} - {*for_spark}
    return source.layout is not None or not any(ending(path) in for_spark for path in source.paths)


def open_source(source: Source, wanted: Wanted | None, use: Use = "link") -> Opened:
    """Check that every file has the wanted columns, from headers and footers alone. None wants the first file's."""
    places = [place for path in source.paths for place in _without_empty_parts(find(path, use), source)]
    return open_places(source, places, wanted)


def check_places(source: Source, places: list[Place]) -> None:
    """Refuse a source that has no files, that has one twice, or that has options which only Spark's readers take."""
    if not places:
        raise InputError("an input has no path. Give --left and --right, or set path under [left] and [right]")
    if source.options:
        raise InputError(f"options are for formats that only Spark reads. For {source.name}, set separator or encoding")
    if len({place.uri for place in places}) < len(places):
        raise InputError(f"the paths of {source.name} hold the same file twice. List each once")


def open_places(source: Source, places: list[Place], wanted: Wanted | None) -> Opened:
    """As `open_source`, for files that have been found."""
    check_places(source, places)
    by_name = None if wanted is None else tuple(wanted)
    if wanted is None:  # a header is known by the records below it
        first = next((place for place in places if count_lines(place, source) > 1), places[0])
        wanted = dict.fromkeys(_columns(first, _parts(first, source, None)[0][1], None), f"as in {first.name}")
    splits = []
    for file, place in enumerate(places):
        parts = _parts(place, source, wanted)
        columns = _columns(place, parts[0][1], wanted)
        others = frozenset(columns.values()) - {columns[name] for name in wanted}
        for first_row, records in parts:
            own = replace(records, as_stored=others) if isinstance(records, RowGroups) else records
            splits.append(Split(file, first_row, own, columns, by_name))
    return Opened(source.name, list(splits[0].columns), splits, fingerprint(places))


def _columns(place: Place, records: Records, wanted: Wanted | None) -> dict[str, str]:
    stored = records.schema.names
    return match_columns([*stored, *(key for key in place.partition if key not in stored)], wanted, place.name)


def _without_empty_parts(places: list[Place], source: Source) -> list[Place]:
    """A task with no rows to write leaves a file with none. If all are so, the first is kept, and refused."""
    kept = [place for place in places if count_lines(place, source)] or places[:1]
    if len(kept) < len(places):
        log.info(
            "Empty files are passed over: %s of the %s beside %s", len(places) - len(kept), len(places), kept[0].name
        )
    return kept


def count_lines(place: Place, source: Source) -> float:
    """How many lines a small text file has. Of any other file, only whether it has no bytes."""
    size, kind = place.stamp[0] or 0, (source.format or ending(place.uri)).lower()
    if not size:
        return 0
    return (
        math.inf
        if size > _SMALL or kind in (*_PARQUET, *_FOR_SPARK, *_UNREAD, *_BINARY)
        else lines_of_text(place, source.encoding)
    )


def _parts(place: Place, source: Source, wanted: Wanted | None) -> list[tuple[int, Records]]:
    if source.layout is not None:
        return [(0, Fixed(place, source.encoding, source.layout))]
    kind = (source.format or ending(place.uri)).lower()
    if kind in _PARQUET:
        return [*row_groups(place, TABLE_ROWS, source.timezone)]
    if kind in (*STATISTICAL, *JSON_LINES):
        return [(0, Loaded(place, kind))]
    if kind in WORKBOOKS:
        with place.open() as stream:
            place = replace(place, text=sheet_as_csv(stream, place.name, source.sheet))
        source = source.model_copy(update={"encoding": "utf-8", "separator": ",", "quoting": "doubled"})
    if kind in _FOR_SPARK:
        raise InputError(
            f"only Spark reads {place.name}. Save it as CSV or Parquet"
            + place.advice("Or, on the Spark engine", f'format = "{kind}"')
        )
    if kind in _UNREAD:
        raise InputError(f"cannot read {place.name}: .{kind} is not a supported format. Save it as CSV or Parquet")
    return [(0, Delimited(place, source.encoding, find_header(place, source, wanted), source.quoting))]


def in_tables(batches: Iterator[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        if count and count + len(batch) > rows:
            yield pa.Table.from_batches(held)
            held, count = [], 0
        held.append(batch)
        count += len(batch)
        if count + len(batch) > rows:  # the next batch is unlikely to fit, so do not wait for it
            yield pa.Table.from_batches(held)
            held, count = [], 0
    if count:
        yield pa.Table.from_batches(held)


def stacked(tables: list[pa.Table]) -> pa.Table:
    """One table from several with the same columns. A column whose type differs between them becomes text."""
    names = tables[0].column_names
    mixed = {name for name in names if len({table[name].type for table in tables}) > 1}
    return pa.concat_tables(
        pa.Table.from_arrays([as_text(table[name]) if name in mixed else table[name] for name in names], names)
        for table in tables
    )
